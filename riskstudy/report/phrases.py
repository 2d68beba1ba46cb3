"""The phrases that every kind of finding shares: who, where, and by how much."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from riskstudy.report import words
from riskstudy.report.frames import factors_of, fell_back, group_numbers, varying
from riskstudy.study.results import Results

MOST_LISTED = 7
"""The most numbers that a sentence lists one by one."""


class Phrases:
    """A study's results, with ways to name their parts in a sentence."""

    def __init__(self, results: Results) -> None:
        self.results, self.layout = results, results.layout
        self.factors = sorted(factors_of(results, "risk"), key=self.layout.space.__contains__)
        """The factors of the risk table, with those of the parameter space last."""
        self.settings = [name for name in self.factors if name not in self.layout.space]

    @cached_property
    def has_curves(self) -> bool:
        """Whether the parameter space has more than one point."""
        return bool(varying(self.results.risk, self.layout.space))

    @cached_property
    def with_fallback(self) -> set[str]:
        """The estimators that a fallback stood in for somewhere."""
        used = (rows[fell_back(rows, self.results)] for rows in (self.results.risk, self.results.bayes_risk))
        return {label for rows in used for label in rows["estimator"]}

    def who(self, labels: str | Iterable[str], one: str = "", many: str = "") -> str:
        """Estimators' names, then any verb in the form for `one` or for `many` of them."""
        chosen = {labels} if isinstance(labels, str) else set(labels)
        verb = one if len(chosen) == 1 else many
        return words.estimators(self.layout, chosen, self.with_fallback) + f" {verb}" * bool(verb)

    def where(self, rows: pd.DataFrame, factors: Sequence[str]) -> str:
        """ " for p = 3 and 5, signal 0 to 4", or nothing where there are no factors."""
        region = words.region(self.layout, rows, factors)
        return f" for {region}" if region else ""

    def at(self, row: Any, factors: Sequence[str]) -> str:
        """ " at p = 3, signal = 0", or nothing where there are no factors."""
        point = words.point(self.layout, row, factors)
        return f" at {point}" if point else ""

    def direction(self, loss: str, labels: Iterable[str]) -> str:
        """Which way a vector θ points, in brackets, if the risk of any of these estimators depends on it."""
        matters = not set(labels).isdisjoint(self.layout.directional.get(loss, ()))
        way = words.direction(self.layout)
        return f" ({way})" * bool(matters and way)

    def values(self, rows: pd.DataFrame, factors: Sequence[str], shown: Callable[[float, float], str]) -> str:
        """The rows' estimates and their places: each one if they are few, and else the least and the greatest."""
        along = varying(rows, factors)
        if len(along) <= 1 and len(rows) <= MOST_LISTED:
            places = "".join(f" for {words.each_level(self.layout, name, rows[name].tolist())}" for name in along)
            fixed = self.at(rows.iloc[0], [name for name in factors if name not in along])
            return (
                words.listed(map(shown, rows["estimate"], rows["mcse"])) + places + "," * bool(places and fixed) + fixed
            )
        ends = rows.sort_values("estimate", kind="stable").iloc[[0, -1]].to_dict("records")
        low, high = (shown(row["estimate"], row["mcse"]) + self.at(row, factors) for row in ends)
        return f"between {low} and {high}"

    def side_by_side(self, rows: pd.DataFrame, shown: Callable[[float, float], str]) -> str:
        """ "52% for A and 42% for B", from rows that have one estimate for each estimator."""
        each = (f"{shown(row['estimate'], row['mcse'])} for {self.who(row['estimator'])}" for _, row in rows.iterrows())
        return words.listed(each, MOST_LISTED)


def beside(risks: pd.DataFrame, label: str, rival: str, factors: Sequence[str]) -> pd.DataFrame:
    """One estimator's rows of a table under one loss, with a rival's risks as `rival_estimate` and `rival_mcse`.

    `ratio_to_rival` is the first's risk over the rival's, where both are positive and finite. Exact risks are used
    only where both have them, since two simulated risks share most of their error. This says how large a difference
    is; whether it is real is for the paired comparison.
    """
    error = (risks["mcse"] if "mcse" in risks else (risks["upper"] - risks["lower"]) / 4).to_numpy()
    place = group_numbers(risks, factors).to_numpy()
    own, theirs = (np.flatnonzero(risks["estimator"] == name) for name in (label, rival))
    matched = pd.Index(place[theirs]).get_indexer(pd.Index(place[own]))
    own, theirs = own[matched >= 0], theirs[matched[matched >= 0]]
    pair, exact = np.array([own, theirs]), risks["exact"].to_numpy()
    known = ~np.isnan(exact[pair]).any(axis=0)
    first, second = np.where(known, exact[pair], risks["estimate"].to_numpy()[pair])
    mcse, rival_mcse = np.where(known, 0, error[pair])
    usable = np.isfinite(first + second) & (first >= 0) & (second > 0)
    # The zero of the log score moves with the data's units, so a ratio of such risks means nothing.
    usable &= not words.loss_name(risks["loss"].iloc[0]).startswith("log score")
    return pd.DataFrame(
        {
            **{name: risks[name].array[own] for name in factors},
            "estimate": first,
            "mcse": mcse,
            "rival_estimate": second,
            "rival_mcse": rival_mcse,
            "ratio_to_rival": np.divide(first, second, out=np.full(len(own), np.nan), where=usable),
        }
    )


def saving(ratio: float) -> str:
    """How far a ratio of risks falls below 1, as a percentage that is never rounded up to 100%."""
    share = 100 * (1 - ratio)
    if 99 < share < 100:
        return f"{min(share, 99.9):.1f}%"
    return f"{share:.0f}%" if share >= 10 else f"{max(share, 0):.2g}%"


def excess(ratio: float, most: bool) -> str:
    """How far a ratio of risks is above 1: "by 19%", or "by a factor of up to 4.25" if it is the `most` of several."""
    return (
        f"by {'up to ' * most}{100 * (ratio - 1):.2g}%"
        if ratio < 1.995
        else f"by a factor of {'up to ' * most}{ratio:.3g}"
    )


def risk_pair(row: Any) -> tuple[str, str]:
    """The two risks in a row of `beside`, with a digit or two more if that is what it takes to tell them apart."""
    risks = row["estimate"], row["rival_estimate"]
    usual = words.rounded(risks[0], row["mcse"]), words.rounded(risks[1], row["rival_mcse"])
    finer = ((words.level(float(risks[0]), digits), words.level(float(risks[1]), digits)) for digits in (3, 4))
    return next((pair for pair in (usual, *finer) if pair[0] != pair[1]), usual)


def two_risks(row: Any) -> str:
    """ "2 against 50", from a row of `beside`."""
    return " against ".join(risk_pair(row))
