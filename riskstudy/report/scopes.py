"""How far a dominance holds, in words. "Dominates" is kept for what it means in the textbook: lower risk at every θ."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskstudy.report import words
from riskstudy.report.phrases import Phrases
from riskstudy.study.columns import heading_for

TEXTBOOK = ("everywhere", "searched")
"""The scopes under which one rule is said to dominate another."""
_BY_WEIGHT = ("inside", "everywhere", "searched", "range", "grid")
_ARGUMENTS = {
    "stein": "Stein's unbiased estimate of the difference in risk is nowhere positive and somewhere negative",
    "baranchik": "setting negative shrinkage factors to zero lowers the risk, by Baranchik's argument",
    "polynomial": "the difference in risk is a polynomial in θ that is nowhere positive",
    "linear": "both rules are linear, and by the formula for their risks the difference is nowhere positive",
}
_REGIONS = {"between": "between the grid's points", "beyond": "beyond the grid", "direction": "in other directions"}
_MOST_RUNS = 10
_BRIEFLY = {
    "everywhere": "dominates for every θ",
    "searched": "dominates wherever we looked",
    "range": "lower risk in this range only",
    "grid": "lower risk on the grid",
}


class Reach(NamedTuple):
    """What wins must have in common to share a sentence."""

    scope: str
    """As in `dominance.csv`, or "inside" for a win at the grid's points that fails between them."""
    strict: bool
    """Whether the winner is shown to be better at every point of the grid, where the sentence speaks of those."""
    regions: str
    """Where the search looked."""


def column_of(table: pd.DataFrame, name: str, factors: Collection[str]) -> "pd.Series[Any]":
    """A column of `dominance`, which is empty in results that were stored before it existed."""
    return table.reindex(columns=[heading_for(name, factors)]).iloc[:, 0].astype(object)


def column(say: Phrases, table: pd.DataFrame, name: str) -> "pd.Series[Any]":
    return column_of(table, name, say.settings)


def wins(say: Phrases) -> pd.DataFrame:
    """The rows of `dominance` whose estimator is nowhere worse than its rival on the grid, and somewhere better."""
    table = say.results.dominance
    overturned = (table["verdict"] == "cross") & column(say, table, "fails_at").notna() & (table["better_at"] > 0)
    return table[(table["verdict"] == "dominates") | overturned]


def reaches(say: Phrases, rows: pd.DataFrame) -> list[Reach | None]:
    """That of each row of `wins`."""
    scope = column(say, rows, "scope").fillna("grid").mask(rows["verdict"] == "cross", "inside")
    strict = (rows["better_at"] == rows["compared_at"]) | scope.isin(TEXTBOOK)
    return list(map(Reach, scope, strict, column(say, rows, "grounds").where(scope == "searched", "")))


def weight(reach: Reach | None) -> int:
    """Its place among the sentences. A win that is overturned within the grid's range comes first, as a warning."""
    return _BY_WEIGHT.index(reach.scope) if reach else 0


def brief(row: Any, factors: Collection[str]) -> str:
    """A row's verdict, with its scope, for a table."""
    scope, place = (row.get(heading_for(name, factors)) for name in ("scope", "fails_at"))
    if row["verdict"] == "dominates":
        return _BRIEFLY[scope if isinstance(scope, str) else "grid"]
    return str(row["verdict"]) + " between the grid's points" * isinstance(place, str)


def sentence(say: Phrases, reach: Reach, rows: pd.DataFrame, compared: pd.DataFrame, direction: str, gains: str) -> str:
    """On some `rows` of `wins`, in which every estimator beats every rival at the points of `compared`."""
    winners, losers, loss = set(rows["estimator"]), say.who(rows["rival"]), words.loss_name(rows["loss"].iloc[0])
    on_the_grid = f" On the grid,{say.where(compared, say.layout.space)}{direction}, {gains}." * bool(gains)
    if reach.scope in TEXTBOOK:
        # A factor of the parameter space that changes the model has no values between its levels.
        sizes = [x for x in say.layout.space if f"${x}" in str(say.results.manifest["config"]["model"])]
        text = f"{say.who(winners, 'dominates', 'dominate')} {losers}"
        where = f"under {loss}{say.where(compared, [*say.settings, *sizes])}"
        if reach.scope == "everywhere":
            return f"{text} for every θ {where}: {_reasons(say, rows)}.{on_the_grid}"
        regions = words.listed(_REGIONS[region] for region in reach.regions.split("; "))
        checked = _checked(say, rows)
        return f"{text} wherever we looked {where}: {regions}{f', for {checked}' * bool(checked)}.{on_the_grid}"
    text = (
        f"{say.who(winners, 'has', 'have')} lower {'' if reach.strict else 'or tied '}risk than {losers} under {loss}"
    )
    if reach.scope == "range":
        text += _over_the_range(say, compared) + direction
    else:
        counts = set(rows["compared_at"])
        points = (
            "every point" if len(counts) > 1 else "both points" if counts == {2} else f"all {counts.pop():,} points"
        )
        text += f" at {points}{say.where(compared, say.factors)}{direction}"
    if reach.scope == "grid":
        return f"{text}: {gains}." if gains else f"{text}."
    text += f", but {'does' if len(winners) == 1 else 'do'} not dominate: {_exception(say, reach, rows)}."
    return text + f" On the grid {gains}." * bool(gains and reach.scope == "range")


def _over_the_range(say: Phrases, compared: pd.DataFrame) -> str:
    """ " for p = 10, norm 0 to 4", however few points the range has."""
    space = say.layout.space
    if len(space) != 1 or compared[space[0]].dtype.kind not in "fi":
        return say.where(compared, say.factors)
    ends = compared.groupby(say.settings or (lambda _: 0), dropna=False)[space[0]].agg(["min", "max"])
    if len(ends.drop_duplicates()) > 1:
        return say.where(compared, say.factors)
    span = f"{words.factor_name(say.layout, space[0])} {' to '.join(map(words.level, ends.iloc[0].tolist()))}"
    return f" for {', '.join(filter(None, [words.region(say.layout, compared, say.settings), span]))}"


def _reasons(say: Phrases, rows: pd.DataFrame) -> str:
    """The arguments behind the rows, each with the rivals or the winners that it serves for, if those differ."""
    grounds = column(say, rows, "grounds").str.split("; ").explode()
    parts = {name: rows.loc[grounds.index[grounds == name]] for name in _ARGUMENTS if (grounds == name).any()}
    reasons = [_ARGUMENTS[name] for name in parts]
    for side, preposition in (("rival", "against"), ("estimator", "for")):
        if len(parts) > 1 and sum(part[side].nunique() for part in parts.values()) == rows[side].nunique():
            reasons = [f"{preposition} {say.who(part[side])}, {_ARGUMENTS[name]}" for name, part in parts.items()]
            text = "; ".join(reasons)
            break
    else:
        text = ", or ".join(reasons)
    checked = _checked(say, rows)
    return f"{text} (checked numerically{f' for {checked}' * bool(checked)})"


def _checked(say: Phrases, rows: pd.DataFrame) -> str:
    """ "θ from -510 to 514": the range that every one of the rows was checked over."""
    ranges = [text.split(" ") for text in column(say, rows, "checked").dropna()]
    if not ranges:
        return ""
    low, high = max(float(each[1]) for each in ranges), min(float(each[3]) for each in ranges)
    return f"{ranges[0][0]} from {words.bound(low)} to {words.bound(high)}" if low < high else ""


def _exception(say: Phrases, reach: Reach, rows: pd.DataFrame) -> str:
    """Where the worst of the rows fails, and by how much."""
    ratios = column(say, rows, "fails_by").astype(float).to_numpy()
    worst = int(np.nan_to_num(ratios).argmax())
    row, ratio = rows.astype(object).iloc[worst], ratios[worst]
    levels = [x for name in say.layout.space for x in say.layout.factors[name] if isinstance(x, int | float)]

    def shortened(number: re.Match[str]) -> str:
        """With as many digits as it takes to tell it from the grid's levels."""
        return words.level_names([*map(float, levels), float(number[0])])[float(number[0])]

    place = re.sub(r"-?\d+\.\d+(e[-+]\d+)?", shortened, _vectors_in_words(column(say, rows, "fails_at").iloc[worst]))
    settings = [name for name in say.settings if rows[name].nunique() > 1]
    place = ", ".join(filter(None, [words.point(say.layout, row, settings), re.sub(r"\btheta =", "θ =", place)]))
    whose = "its risk" if rows["estimator"].nunique() == 1 else f"the risk of {say.who(row['estimator'])}"
    rival = f" that of {say.who(row['rival'])}"
    if not 1 < ratio < np.inf:
        amount = f"higher than{rival}"
    else:
        amount = f"{words.level(ratio, 3)} times{rival}" if ratio >= 2 else f"{100 * (ratio - 1):.2g}% above{rival}"
    lead = "between them, " * (reach.scope == "inside") + "for example, " * (len(rows) > 1)
    return f"{lead}at {place}, {whose} is {amount}"


def _vectors_in_words(place: str) -> str:
    """`fails_at` with "[4 × 250, 0 × 750]" as "(4 repeated 250 times, 0 repeated 750 times)", and long lists cut."""

    def vector(match: re.Match[str]) -> str:
        runs = re.sub(r" × (\d+)", r" repeated \1 times", match[1]).split(", ")
        return f"({', '.join(runs if len(runs) <= _MOST_RUNS else [*runs[:3], '…', runs[-1]])})"

    return re.sub(r"\[([^][]*)\]", vector, place)
