"""Sentences on tests' size and power, intervals' coverage, bias, and the measures under a prior."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from riskstudy.report import words
from riskstudy.report.frames import factors_of, groups, of_whole_target, option_of, rows_at, standings, varying
from riskstudy.report.nulls import null_sides
from riskstudy.report.phrases import MOST_LISTED, Phrases

_NUMERICAL_ERROR = 1e-6
"""The least gap between an exact probability and its nominal value that counts."""
_PLAIN = 100
"""A bias of more Monte Carlo errors than this needs no word on chance."""


def _measured(say: Phrases, measure: str, table: str = "measures") -> pd.DataFrame:
    """The rows of one measure of the whole target that have an estimate and an error."""
    rows = of_whole_target(say.results, say.results.tables[table])
    rows = rows[(rows["measure"] == measure) & rows["status"].isin(["ok", "conditional"])]
    return rows[(rows["estimate"] + rows["mcse"]).abs() < np.inf]


def _dropped(say: Phrases, rows: pd.DataFrame) -> str:
    """A sentence to add if any of these measures is conditional on its estimator's success."""
    labels = rows.loc[rows["status"] == "conditional", "estimator"]
    return f" Data sets on which {say.who(labels)} failed are left out." if len(labels) else ""


def _reach(rows: pd.DataFrame, chance: float) -> "pd.Series[float]":
    """How far each estimate may stray one way by Monte Carlo error, with this chance that any does (Bonferroni)."""
    return rows["mcse"] * -float(special.ndtri(chance / max(len(rows), 1)))


def _nominal(say: Phrases, label: str, option: str, default: float) -> float:
    """An estimator's own `level` or `alpha`, if it has a number there."""
    value = option_of(say.results, label, option)
    return value if isinstance(value, float) and 0 < value < 1 else default


def _at_null(say: Phrases, rates: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """The rejection rates where the null hypothesis holds, and whether that place is known and not a guess.

    It is known from the risks under a test's loss, or else as the level at which the factor that gives θ has the
    tests' null value. Otherwise the guess is the level at which tests reject least, of a factor that spans the
    parameter space, or of any factor if that level is zero.
    """
    if (sides := null_sides(say.results)).notna().any():
        null = say.results.risk[sides > 0]
        return (rows_at(rates, null, say.factors) if len(null) else rates.iloc[:0]), True
    config = say.results.manifest["config"]
    theta = (config["truth"] or {}).get("theta") if config["target"] == "theta" else None
    of_loss = config["loss"].get("null") if isinstance(config["loss"], dict) else None
    null, *others = (option_of(say.results, label, "null", of_loss) for label in rates["estimator"].unique())
    if (
        isinstance(null, int | float)
        and all(other == null for other in others)
        and theta in [f"${name}" for name in say.factors]
    ):
        return rates[rates[str(theta)[1:]] == null], True
    for name in varying(rates, say.factors)[::-1]:
        least = rates.groupby(name)["estimate"].mean().idxmin()
        if name in say.layout.space or least == 0:
            return rates[rates[name] == least], False
    return rates if theta == 0 else rates.iloc[:0], False


def size(say: Phrases) -> Iterator[str]:
    """Each test's size against its level, with the tests that exceed it first."""
    if (rates := _measured(say, "rejection_rate")).empty:
        return
    null, known = _at_null(say, rates)
    too_high, too_low, sound = list[str](), list[str](), defaultdict(list)

    def sentence(rows: pd.DataFrame, rate: str, verdict: str) -> str:
        who, end = say.who(rows["estimator"], "has", "have"), f"{verdict}.{_dropped(say, rows)}"
        if known:  # Under a composite null, the size is only the greatest of these.
            return f"{who} {'type I error' if varying(rows, say.layout.space) else 'size'} {rate}. That is {end}"
        return f"{who} a rejection rate of {rate}. If the null hypothesis holds there, the size is {end}"

    for (label,), rows in groups(null, ["estimator"]):
        alpha, reach = _nominal(say, label, "alpha", 1 - say.layout.level), _reach(rows, 0.025) + _NUMERICAL_ERROR
        sides = {"above": rows[rows["estimate"] - reach > alpha], "below": rows[rows["estimate"] + reach < alpha]}
        level, clauses = f"the level of {words.percent(alpha)}", list[str]()
        for side, own in sides.items():
            if len(own):
                where = say.where(own, varying(rows, say.factors)) * (len(own) < len(rows))
                clauses.append(f"{side} {'it' if clauses else level}{where}")
        if clauses:
            text = sentence(rows, say.values(rows, say.factors, words.rate), ", and ".join(clauses))
            (too_high if len(sides["above"]) else too_low).append(text)
        else:
            sound[level].append(rows)
    yield from too_high
    for level, parts in sound.items():
        rows = pd.concat(parts)
        together = _range(rows) + say.where(rows, say.factors)
        rate = together if len(parts) > 1 else say.values(rows, say.factors, words.rate)
        yield sentence(rows, rate, f"in line with {level}")
    yield from too_low


def _range(rates: pd.DataFrame) -> str:
    """ "94.8% to 95.2%": the least and the greatest."""
    ends = rates.sort_values("estimate").iloc[[0, -1]]
    return " to ".join(dict.fromkeys(map(words.rate, ends["estimate"], ends["mcse"])))


def power(say: Phrases) -> Iterator[str]:
    """Each test's rejection rate away from the null hypothesis, at the point where the tests differ most."""
    if (rates := _measured(say, "rejection_rate")).empty:
        return
    null, known = _at_null(say, rates)
    rates = pd.concat([rates, null]).drop_duplicates([*say.factors, "estimator"], keep=False)
    if space := varying(rates, say.layout.space):
        by_point = rates.groupby(space)["estimate"]
        interest = by_point.transform("std" if rates["estimator"].nunique() > 1 else "mean")
        rates = rates[interest == interest.max()]
    if len(rates) > 1 and not varying(rates, say.factors):
        what = "power" if known else "rejection rate"
        where = say.at(rates.iloc[0], say.factors)
        yield f"The {what}{where} is {say.side_by_side(rates, words.rate)}.{_dropped(say, rates)}"
        return
    for (label,), rows in groups(rates, ["estimator"]):
        verb = "has power" if known else "rejects at a rate of"
        yield f"{say.who(label)} {verb} {say.values(rows, say.factors, words.rate)}.{_dropped(say, rows)}"


def coverage(say: Phrases) -> Iterator[str]:
    """Who is shown to cover less than the nominal level, worst first. Those who are not come second."""
    short, sound = [], []
    for (label,), rows in groups(_measured(say, "coverage"), ["estimator"]):
        level = _nominal(say, label, "level", say.layout.level)
        low = rows[rows["estimate"] + _reach(rows, 0.05) + _NUMERICAL_ERROR < level]
        if low.empty:
            sound.append(rows.assign(nominal_level=level))
            continue
        text = f"{say.who(label)} covers less than its nominal {words.percent(level)}"
        text += f" at {len(low):,} of {len(rows):,} points" if len(low) < len(rows) else " throughout" * (len(rows) > 1)
        worst = low.sort_values("estimate", kind="stable").iloc[0]
        if len(rows) <= MOST_LISTED:
            text += f": its coverage is {say.values(rows, say.factors, words.rate)}."
        else:
            text += f", and as little as {words.rate(worst['estimate'], worst['mcse'])}{say.at(worst, say.factors)}."
        short.append((worst["estimate"] - level, text + _dropped(say, rows)))
    sentences = [text for _, text in sorted(short)]
    yield from sentences[:1]
    for (level,), rows in groups(pd.concat(sound), ["nominal_level"]) if sound else ():
        who = say.who(rows["estimator"], "covers", "cover")
        text = f"{who} {_range(rows)}{say.where(rows, say.factors)}"
        yield f"{text}: nowhere shown to be below the nominal {words.percent(level)}.{_dropped(say, rows)}"
    yield from sentences[1:]


def under_priors(say: Phrases) -> Iterator[str]:
    """For each prior: how often tests reject (assurance), intervals' average coverage, and other numbers' means."""
    if "bayes_measures" not in say.results.tables:
        return
    factors, present = factors_of(say.results, "bayes_measures"), say.results.bayes_measures["measure"].unique()
    kinds = {"rejection_rate": "the chance of rejecting (assurance)", "coverage": "the coverage"}
    kinds |= {name: f"the {words.measure_name(name, capital=False)}" for name in present if name.startswith("mean ")}
    for measure, what in kinds.items():
        shown = words.rounded if measure.startswith("mean ") else words.rate
        for (prior,), rows in groups(_measured(say, measure, "bayes_measures"), ["prior"]):
            lead = f"Averaged over the prior {words.named(prior)}, {what}"
            if varying(rows, factors):
                for (label,), own in groups(rows, ["estimator"]):
                    yield f"{lead} of {say.who(label)} is {say.values(own, factors, shown)}.{_dropped(say, own)}"
            else:
                yield f"{lead}{say.at(rows.iloc[0], factors)} is {say.side_by_side(rows, shown)}.{_dropped(say, rows)}"


def bias(say: Phrases) -> Iterator[str]:
    """The largest bias of each estimator whose bias is clearly not zero. Those that most often lead come first."""
    if (rows := _measured(say, "bias")).empty:
        return
    cell = [*say.factors, "estimator"]
    scale = rows[cell].merge(_measured(say, "rmse"), how="left", on=cell)["estimate"].fillna(0).to_numpy()
    clear = rows[rows["estimate"].abs() > _reach(rows, 0.0005) + 1e-4 * scale + 1e-12]
    largest = clear.sort_values("estimate", key=np.abs, ascending=False, kind="stable").drop_duplicates("estimator")
    wins = standings(say.results, "risk").dropna(subset="standing")["estimator"].value_counts()
    largest = largest.sort_values("estimator", key=lambda x: -x.map(wins).fillna(0).astype(int), kind="stable")
    for start in range(0, len(largest), 3):
        worst = largest.iloc[start : start + 3].sort_values("estimate", key=np.abs, ascending=False, kind="stable")
        first, *rest = ((say.who(row["estimator"]), _amount_of_bias(say, row, rows)) for _, row in worst.iterrows())
        others = "".join(f" So is {who}, by {amount}." for who, amount in rest)
        yield f"{first[0]} is clearly biased, by {first[1]}.{others}{_dropped(say, worst)}"


def _amount_of_bias(say: Phrases, worst: Any, biases: pd.DataFrame) -> str:
    """ "as much as +0.62 at n = 15 (15 Monte Carlo errors)", from an estimator's `worst` row of `biases`."""
    own = biases[biases["estimator"] == worst["estimator"]]
    amount: str = "+" * (worst["estimate"] > 0) + words.rounded(worst["estimate"], worst["mcse"])
    if len(own) > 1 and np.ptp(own["estimate"]) <= 1e-6 * abs(worst["estimate"]):
        amount += " throughout"
    elif len(own) > 1:
        amount = f"as much as {amount}{say.at(worst, varying(biases, say.factors))}"
    errors = abs(worst["estimate"]) / worst["mcse"] if worst["mcse"] > 1e-12 else np.inf
    return f"{amount} ({errors:,.0f} Monte Carlo errors)" if errors < _PLAIN else amount
