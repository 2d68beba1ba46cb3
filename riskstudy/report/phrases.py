"""The phrases that every kind of finding shares: who, where, and by how much."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from riskstudy.report import words
from riskstudy.report.frames import factors_of, fell_back, group_numbers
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
        return f" ({way})" * (matters and (self.has_curves or "given" not in way))

    def values(self, rows: pd.DataFrame, factors: Sequence[str], shown: Callable[[float, float], str]) -> str:
        """The rows' estimates and their places: each one if they are few, and else the least and the greatest."""
        along = varying(rows, factors)
        if len(along) <= 1 and len(rows) <= MOST_LISTED:
            places = [words.each_level(self.layout, name, rows[name].tolist()) for name in along]
            places.append(words.point(self.layout, rows.iloc[0], [name for name in factors if name not in along]))
            where = ", ".join(filter(None, places))
            return words.listed(map(shown, rows["estimate"], rows["mcse"])) + f" for {where}" * bool(where)
        ends = rows.sort_values("estimate", kind="stable").iloc[[0, -1]].to_dict("records")
        low, high = (shown(row["estimate"], row["mcse"]) + self.at(row, factors) for row in ends)
        return f"between {low} and {high}"


def varying(rows: pd.DataFrame, factors: Sequence[str]) -> list[str]:
    """The factors that have more than one level in these rows."""
    return [name for name in factors if name in rows and rows[name].nunique() > 1]


def beside(risks: pd.DataFrame, label: str, rival: str, factors: Sequence[str]) -> pd.DataFrame:
    """One estimator's rows of a table under one loss, with a rival's risks as `rival_estimate` and `rival_mcse`.

    `ratio_to_rival` is the first's risk over the rival's, where both are positive and finite. Exact risks take the
    place of simulated ones. This says how large a difference is; whether it is real is for the paired comparison.
    """
    known = risks["exact"].notna().to_numpy()
    error = risks["mcse"] if "mcse" in risks else (risks["upper"] - risks["lower"]) / 4
    estimate, mcse = np.where(known, risks["exact"], risks["estimate"]), np.where(known, 0, error)
    place = group_numbers(risks, factors).to_numpy()
    own, theirs = (np.flatnonzero(risks["estimator"] == name) for name in (label, rival))
    matched = pd.Index(place[theirs]).get_indexer(pd.Index(place[own]))
    own, theirs = own[matched >= 0], theirs[matched[matched >= 0]]
    usable = np.isfinite([estimate[own], estimate[theirs]]).all(axis=0) & (estimate[own] >= 0) & (estimate[theirs] > 0)
    # The zero of the log score moves with the data's units, so a ratio of such risks means nothing.
    usable &= not words.loss_name(risks["loss"].iloc[0]).startswith("log score")
    return pd.DataFrame(
        {
            **{name: risks[name].array[own] for name in factors},
            "estimate": estimate[own],
            "mcse": mcse[own],
            "rival_estimate": estimate[theirs],
            "rival_mcse": mcse[theirs],
            "ratio_to_rival": np.divide(estimate[own], estimate[theirs], out=np.full(len(own), np.nan), where=usable),
        }
    )


def saving(ratio: float) -> str:
    """How far a ratio of risks falls below 1, as a percentage that is never rounded up to 100%."""
    share = 100 * (1 - ratio)
    if 99 < share < 100:
        return f"{min(share, 99.9):.1f}%"
    return f"{share:.0f}%" if share >= 10 else f"{max(share, 0):.2g}%"


def two_risks(row: Any) -> str:
    """ "2 against 50", from a row of `beside`."""
    own, rival = words.rounded(row["estimate"], row["mcse"]), words.rounded(row["rival_estimate"], row["rival_mcse"])
    return f"{own} against {rival}"
