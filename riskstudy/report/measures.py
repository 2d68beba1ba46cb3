"""Sentences on tests' size and power, intervals' coverage, bias, and the measures under a prior."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from riskstudy.report import words
from riskstudy.report.frames import factors_of, groups, of_whole_target, option_of, rows_at, standings
from riskstudy.report.phrases import MOST_LISTED, Phrases, varying

_NUMERICAL_ERROR = 1e-6
"""The least gap between an exact probability and its nominal value that counts."""


def _measured(say: Phrases, measure: str, table: str = "measures") -> pd.DataFrame:
    """The rows of one measure of the whole target that have an estimate and an error."""
    rows = of_whole_target(say.results, say.results.tables[table])
    rows = rows[(rows["measure"] == measure) & (rows["status"] == "ok")]
    return rows[(rows["estimate"] + rows["mcse"]).abs() < np.inf]


def _reach(rows: pd.DataFrame, chance: float) -> "pd.Series[float]":
    """How far each estimate may stray one way by Monte Carlo error, with this chance that any does (Bonferroni)."""
    return rows["mcse"] * -float(special.ndtri(chance / max(len(rows), 1)))


def _nominal(say: Phrases, label: str, option: str, default: float) -> float:
    """An estimator's own `level` or `alpha`, if it has a number there."""
    value = option_of(say.results, label, option)
    return value if isinstance(value, float) and 0 < value < 1 else default


def _at_null(say: Phrases, rates: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """The rejection rates where the null hypothesis holds, and whether that place is known and not a guess.

    Under 0-1 loss it is where risk and rejection rate are the same number, or where the factor that gives θ has the
    tests' null value. Otherwise the guess is the level at which tests reject least, of a factor that spans the
    parameter space, or of any factor if that level is zero.
    """
    risks = say.results.risk[[*say.factors, "estimator", "loss", "estimate"]].rename(
        columns={"estimate": "risk_estimate"}
    )
    both = rates.merge(risks, on=[*say.factors, "estimator"])
    same, opposite = (
        np.isclose(both["risk_estimate"], x, rtol=1e-9, atol=1e-12) for x in (both["estimate"], 1 - both["estimate"])
    )
    zero_one = both["loss"].map(pd.Series(same | opposite).groupby(both["loss"]).all()).astype(bool)
    if zero_one.any():
        null = both[zero_one & same & ~opposite]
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
    said = []
    for (label,), rows in groups(null, ["estimator"]):
        alpha, reach = _nominal(say, label, "alpha", 1 - say.layout.level), _reach(rows, 0.025) + _NUMERICAL_ERROR
        sides = {
            "too high": rows[rows["estimate"] - reach > alpha],
            "lower than it need be": rows[rows["estimate"] + reach < alpha],
        }
        along = varying(rows, say.factors)
        found = [side + say.where(own, along) * (len(own) < len(rows)) for side, own in sides.items() if len(own)]
        level, values = words.percent(alpha), say.values(rows, say.factors, words.rate)
        lead = f"has size {values}." if known else f"rejects at a rate of {values}. If the null hypothesis holds there,"
        verdict = f"for a level of {level}, that is {', and '.join(found)}"
        verdict = verdict if found else f"that is in line with a level of {level}"
        verdict = verdict[0].upper() + verdict[1:] if known else f"this is its size, and {verdict}"
        said.append((sides["too high"].empty, f"{say.who(label)} {lead} {verdict}."))
    yield from (sentence for _, sentence in sorted(said, key=lambda pair: pair[0]))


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
    for (label,), rows in groups(rates, ["estimator"]):
        verb = "has power" if known else "rejects at a rate of"
        yield f"{say.who(label)} {verb} {say.values(rows, say.factors, words.rate)}."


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
        text += f" at {len(low):,} of {len(rows):,} points" * (len(rows) > 1)
        worst = low.sort_values("estimate", kind="stable").iloc[0]
        if len(rows) <= MOST_LISTED:
            text += f": its coverage is {say.values(rows, say.factors, words.rate)}."
        else:
            text += f", and as little as {words.rate(worst['estimate'], worst['mcse'])}{say.at(worst, say.factors)}."
        short.append((worst["estimate"] - level, text))
    sentences = [text for _, text in sorted(short)]
    yield from sentences[:1]
    for (level,), rows in groups(pd.concat(sound), ["nominal_level"]) if sound else ():
        ends = rows.sort_values("estimate").iloc[[0, -1]]
        seen = " to ".join(dict.fromkeys(map(words.rate, ends["estimate"], ends["mcse"])))
        who = say.who(rows["estimator"], "covers", "cover")
        where = say.where(rows, say.factors)
        yield f"{who} {seen}{where}: nowhere shown to be below the nominal {words.percent(level)}."
    yield from sentences[1:]


def under_priors(say: Phrases) -> Iterator[str]:
    """For each prior: how often tests reject (assurance), intervals' average coverage, and other numbers' means."""
    if "bayes_measures" not in say.results.tables:
        return
    factors, present = factors_of(say.results, "bayes_measures"), say.results.bayes_measures["measure"].unique()
    kinds = {"rejection_rate": "the chance of rejecting (assurance)", "coverage": "coverage"}
    kinds |= {name: f"the {words.measure_name(name, capital=False)}" for name in present if name.startswith("mean ")}
    for measure, what in kinds.items():
        shown = words.rounded if measure.startswith("mean ") else words.rate
        for (prior,), rows in groups(_measured(say, measure, "bayes_measures"), ["prior"]):
            each = [
                f"{say.who(label)}, {say.values(own, factors, shown)}" for (label,), own in groups(rows, ["estimator"])
            ]
            more = "; and more in bayes_measures.csv" * (len(each) > MOST_LISTED)
            yield f"Averaged over the prior {words.named(prior)}, {what} is: {'; '.join(each[:MOST_LISTED])}{more}."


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
    at, clauses = partial(say.at, factors=varying(rows, say.factors)), []
    for row in largest.to_dict("records"):
        errors = f" ({abs(row['estimate']) / row['mcse']:,.0f} Monte Carlo errors)" if row["mcse"] > 1e-12 else ""
        amount = "+" * (row["estimate"] > 0) + words.rounded(row["estimate"], row["mcse"])
        clauses.append(f"{say.who(row['estimator'])}, by {'up to ' * bool(at(row))}{amount}{at(row)}{errors}")
    for start in range(0, len(clauses), 3):
        yield f"{'Also biased' if start else 'Clearly biased'}: {'; '.join(clauses[start : start + 3])}."
