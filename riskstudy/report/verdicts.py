"""The table of verdicts, in sentences that name the loss and the range that they hold over."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import pandas as pd

from riskstudy.report import scopes, words
from riskstudy.report.frames import groups, rows_at, varying
from riskstudy.report.phrases import Phrases, beside, saving, two_risks
from riskstudy.study.columns import heading_for
from riskstudy.study.results import Results

_VERBS = {
    "better": ("has lower risk than", "have lower risk than"),
    "equivalent": ("is tied with", "are tied with"),
    "cross": ("is better in places and worse in others than", "are better in places and worse in others than"),
    "undecided": ("cannot yet be ranked against", "cannot yet be ranked against"),
}
_FEW = 6
_WINS = ("dominates", "better")


class _Claim(NamedTuple):
    """What pairs of estimators must have in common to share a sentence."""

    loss: str
    settings: tuple[tuple[Any, ...], ...]
    compared_at: tuple[int, ...]
    direction: str
    with_reference: tuple[bool, ...]
    """Which of the two is the reference, unless estimators are so few that each winner can have one sentence."""
    apart: tuple[str, str] | None
    """The pair itself, if `when` keeps either of them from some points, so that its range is its own."""
    reach: scopes.Reach | None


def each_pair_once(results: Results) -> pd.DataFrame:
    """The rows of `dominance` that name the winner first, or else the later estimator, and the reference last."""
    table, layout = results.dominance, results.layout
    rank = {label: place for place, label in enumerate(layout.estimators)} | {layout.reference: -1}
    later = table["estimator"].map(rank) > table["rival"].map(rank)
    return table[table["verdict"].isin(_WINS) | (later & ~table["verdict"].isin(["dominated", "worse"]))]


def sentences(say: Phrases, verdict: str) -> Iterator[str]:
    """One for each set of pairs that share this verdict and its range. Those with the reference come first."""
    table, reference = each_pair_once(say.results), say.layout.reference
    if verdict == "dominates":
        table = scopes.wins(say)
    else:
        table = table[(table["verdict"] == verdict) & scopes.column(say, table, "fails_at").isna()]
    if table.empty:
        return
    reaches = scopes.reaches(say, table) if verdict == "dominates" else [None] * len(table)
    sizes = say.results.risk["estimator"].value_counts()
    partial = set(sizes.index[sizes < sizes.max()])
    places: dict[tuple[str, str, str, scopes.Reach | None], list[Any]] = defaultdict(list)
    fields = table[["loss", "estimator", "rival", "compared_at", *say.settings]].values
    for (loss, first, second, points, *setting), reach in zip(fields, reaches, strict=True):
        places[loss, first, second, reach].append((tuple(setting), points))
    claims: dict[_Claim, list[tuple[str, str]]] = defaultdict(list)
    for (loss, first, second, reach), found in places.items():
        pair, (settings, points) = (first, second), zip(*found, strict=True)
        apart = pair if partial.intersection(pair) else None
        sides = tuple(
            label == reference and (len(sizes) - len(say.layout.oracles) > _FEW or verdict not in _WINS)
            for label in pair
        )
        claims[_Claim(loss, settings, points, say.direction(loss, pair), sides, apart, reach)].append(pair)
    blocks = [(claim, *block) for claim, pairs in claims.items() for block in _blocks(pairs)]
    blocks.sort(key=lambda block: (scopes.weight(block[0].reach), -len(block[0].settings)))
    blocks.sort(key=lambda block: (reference not in block[2], reference not in block[1]))
    for claim, firsts, seconds in blocks:
        rows = table[[reach == claim.reach for reach in reaches]]
        rows = rows[(rows["loss"] == claim.loss) & rows["estimator"].isin(firsts) & rows["rival"].isin(seconds)]
        yield _sentence(say, verdict, claim, firsts, seconds, rows)


def _blocks(pairs: Sequence[tuple[str, str]]) -> list[tuple[list[str], list[str]]]:
    """The pairs as blocks, in each of which every first goes with every second."""
    seconds, firsts = defaultdict(list), defaultdict(list)
    for first, second in pairs:
        seconds[first].append(second)
    for first, own in seconds.items():
        firsts[tuple(own)].append(first)
    return [(same, list(own)) for own, same in firsts.items()]


def _sentence(
    say: Phrases, verdict: str, claim: _Claim, firsts: list[str], seconds: list[str], rows: pd.DataFrame
) -> str:
    risks = rows_at(say.results.risk, rows, ["loss", *say.settings])
    compared = beside(risks, firsts[0], seconds[0], say.factors)
    if claim.reach:
        gains = _gains(say, risks, firsts, seconds)
        return scopes.sentence(say, claim.reach, rows, compared, claim.direction, gains)
    text = f"{say.who(firsts, *_VERBS[verdict])} {say.who(seconds)} under {words.loss_name(claim.loss)}"
    text += say.where(compared, say.factors) + claim.direction
    if verdict == "better" and (gains := _gains(say, risks, firsts, seconds)):
        text += f": {gains}"
    elif verdict == "cross" and len(firsts) == len(seconds) == 1 and (places := crossings(say, rows)):
        text += f"; {places}"
    elif verdict == "undecided" and math.isfinite(needed := rows["replications_needed"].max(skipna=False)):
        text += f"; about {f'{needed:,.0f}' if needed < 1e9 else f'{needed:.0e}'} replications might settle it"
    return text + "."


def _gains(say: Phrases, risks: pd.DataFrame, firsts: list[str], seconds: list[str]) -> str:
    """By how much the winners' risk is lower, where the pairs are few enough to say."""
    if len(firsts) * len(seconds) > 3:
        return ""
    pairs = {(a, b): beside(risks, a, b, say.factors).dropna(subset="ratio_to_rival") for a in firsts for b in seconds}
    if any(both.empty for both in pairs.values()):
        return ""
    gains = [saving(both["ratio_to_rival"].min()) for both in pairs.values()]
    if len(set(gains)) == 1:
        both, whose = next(iter(pairs.values())), "its" if len(firsts) == 1 else "their"
        most = both.sort_values("ratio_to_rival", kind="stable").astype(object).iloc[0]
        seen = {two_risks(row) for each in pairs.values() for row in each.to_dict("records")}
        if len(seen) == 1:
            return f"{whose} risk is {gains[0]} lower ({two_risks(most)})"
        example = f" ({two_risks(most)}{say.at(most, varying(both, say.factors))})" * (len(pairs) == 1)
        return f"{whose} risk is up to {gains[0]} lower{example}"
    if len(firsts) == 1:
        each = (f"up to {gain} below that of {say.who(label)}" for label, gain in zip(seconds, gains, strict=True))
        return f"its risk is {words.listed(each)}"
    each = (f"{gain} lower for {say.who(label)}" for label, gain in zip(firsts, gains, strict=True))
    return f"the risk is up to {words.listed(each)}"


class OrderChanges(NamedTuple):
    """Where along the parameter space the better of two estimators becomes the worse."""

    crossings: list[float]
    jumps: list[float]
    unlocated: list[str]
    """The steps of the grid, such as "0 to 2", that hold a change which was not located."""

    @classmethod
    def of(cls, row: Any, factors: Collection[str]) -> Self:
        """Those in a row of `dominance`. Results in format 1 have crossings only."""
        cells = (row.get(heading_for(name, factors)) for name in ("crossings", "jumps", "changes_between"))
        crossings, jumps, steps = (cell.split("; ") if isinstance(cell, str) else [] for cell in cells)
        located = list(map(float, crossings + jumps))
        ends = {step: list(map(float, step.split(" to "))) for step in steps}
        unlocated = [step for step, (low, high) in ends.items() if not any(low <= x <= high for x in located)]
        return cls(located[: len(crossings)], located[len(crossings) :], unlocated)

    def brief(self) -> str:
        """ "at 1.73, by a jump at 0, within 4 to 6", for a table."""
        kinds = {"at": map("{:.3g}".format, self.crossings), "by a jump at": map("{:.3g}".format, self.jumps)}
        listed = {how: words.listed(places, 4) for how, places in (*kinds.items(), ("within", self.unlocated))}
        return ", ".join(f"{how} {places}" for how, places in listed.items() if places)


def crossings(say: Phrases, rows: pd.DataFrame) -> str:
    """ "the curves cross at θ ≈ 0.2 and 0.8", from one pair's rows of `dominance`, if they agree on a few changes."""
    found = [OrderChanges.of(row, say.settings) for row in rows.to_dict("records")]
    counts = {(len(crossed), len(jumped), len(unlocated)) for crossed, jumped, unlocated in found}
    if len(counts) != 1 or not 0 < sum(*counts) < 3 or len({tuple(changes.unlocated) for changes in found}) > 1:
        return ""

    def places(each: Iterable[list[float]]) -> str:
        ends = (dict.fromkeys((f"{min(same):.3g}", f"{max(same):.3g}")) for same in zip(*each, strict=True))
        return words.listed(" to ".join(pair) for pair in ends)

    name = words.factor_name(say.layout, say.layout.space[0])
    parts = {
        f"the curves cross at {name} ≈": places(changes.crossings for changes in found),
        f"the order changes by a jump at {name} ≈": places(changes.jumps for changes in found),
        f"the order changes somewhere in {name}": words.listed(found[0].unlocated),
    }
    text = ", and ".join(f"{how} {where}" for how, where in parts.items() if where)
    settings = words.listed(words.factor_name(say.layout, name) for name in varying(rows, say.settings))
    return text + f", depending on {settings}" * (len({changes.brief() for changes in found}) > 1)


def unbeaten(say: Phrases) -> Iterator[str]:
    """The estimators that no rival dominates, and any that could not be judged."""
    table = say.results.maximum_risk
    table = table[~table["estimator"].isin(say.layout.oracles) & (table["status"] != "skipped")]
    alike = defaultdict(list)
    for (loss, *_), rows in groups(table, ["loss", *say.settings]) if say.has_curves else ():
        left, beaten = (tuple(rows.loc[rows["unbeaten"].eq(x).fillna(False), "estimator"]) for x in (True, False))
        if len(left) + len(beaten) > 1:
            alike[loss, left if beaten else (), tuple(rows.loc[rows["unbeaten"].isna(), "estimator"])].append(rows)
    for (loss, left, unjudged), parts in alike.items():
        rows = pd.concat(parts)
        text = f"Only {say.who(left, 'is', 'are')} unbeaten" if left else "No estimator is shown to dominate another"
        text += f" under {words.loss_name(loss)}{say.where(rows_at(say.results.risk, rows, say.settings), say.factors)}"
        text += say.direction(loss, rows["estimator"])
        yield text + (f"; {say.who(unjudged)} could not be judged." if unjudged else ".")
