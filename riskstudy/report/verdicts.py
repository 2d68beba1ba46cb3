"""The table of verdicts, in sentences that name the range they hold over."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from riskstudy.report import words
from riskstudy.report.rows import Key, Row, factors_of, grouped, key_of, rows_of
from riskstudy.study.results import Results

_FEW = 5
_VERBS = {
    "dominates": ("dominates", "dominate"),
    "better": ("has lower risk than", "have lower risk than"),
    "equivalent": ("is tied with", "are tied with"),
    "cross": ("crosses", "cross"),
    "undecided": ("is undecided against", "are undecided against"),
}


class Verdicts:
    def __init__(self, results: Results) -> None:
        self.layout = results.layout
        self.rows = rows_of(results, "dominance")
        self.factors = factors_of(results, "dominance")
        self.curves = grouped(rows_of(results, "risk"), [*self.factors, "loss", "estimator"])
        self._ranges: dict[tuple[Key, ...], str] = {}

    def sentences(self, *verdicts: str) -> Iterator[str]:
        """One for each set of pairs that share a verdict and its range. Pairs with the reference come first."""
        rank = {label: place for place, label in enumerate(self.layout.families)} | {self.layout.reference: -1}
        rows = [
            row
            for row in self.rows
            if row["verdict"] in verdicts
            and (row["verdict"] in ("dominates", "better") or rank[row["estimator"]] > rank[row["rival"]])
        ]
        claims: dict[Key, dict[tuple[str, str], list[Row]]] = defaultdict(dict)
        for (first, second, loss, verdict), own in grouped(rows, ["estimator", "rival", "loss", "verdict"]).items():
            for reach, part in self._by_range(own).items():
                place = 0 if second == self.layout.reference else 1 if first == self.layout.reference else 2
                # With few estimators, each winner gets one sentence for all that it beats.
                place *= verdict not in ("dominates", "better") or len(rank) > _FEW
                settings = tuple(key_of(row, self.factors) for row in part)
                way = {first, second}.isdisjoint(self.layout.directional.get(loss, ()))
                claims[place, loss, verdict, settings, reach, way][first, second] = part
        aside = {key: all(self.layout.reference != second for _, second in pairs) for key, pairs in claims.items()}
        for key in sorted(claims, key=lambda key: (key[0], aside[key], -len(key[3]))):
            blocks = _blocks(list(claims[key]))
            blocks.sort(key=lambda block: -len(block[1]) if key[0] else self.layout.reference not in block[1])
            for firsts, seconds in blocks:
                own = [row for first in firsts for second in seconds for row in claims[key][first, second]]
                yield self._sentence(firsts, seconds, own, key[4])

    def _by_range(self, rows: list[Row]) -> dict[str, list[Row]]:
        """One pair's verdicts, by the part of the parameter space that both estimators have."""
        found, space = defaultdict(list), self.layout.space
        for row in rows:
            first, second = (
                self.curves[*key_of(row, self.factors), row["loss"], row[side]] for side in ("estimator", "rival")
            )
            if not len(first) == len(second) == row["compared_at"]:
                shared = {key_of(other, space) for other in second}
                first = [own for own in first if key_of(own, space) in shared]
            points = tuple(key_of(own, space) for own in first)
            if points not in self._ranges:
                self._ranges[points] = words.region(self.layout, first, space)
            found[self._ranges[points]].append(row)
        return found

    def _sentence(self, firsts: list[str], seconds: list[str], rows: list[Row], reach: str) -> str:
        layout, verdict, loss = self.layout, rows[0]["verdict"], rows[0]["loss"]
        text = f"{words.estimators(layout, firsts)} {_VERBS[verdict][len(firsts) > 1]} "
        text += words.estimators(layout, seconds)
        if len(layout.losses) > 1:
            text += f" under {words.loss_name(loss)}"
        if where := ", ".join(filter(None, [words.region(layout, rows, self.factors), reach])):
            text += f" for {where}"
        if not {*firsts, *seconds}.isdisjoint(layout.directional.get(loss, ())):
            text += f" ({layout.direction})"
        if verdict == "cross":
            text += self._crossings(rows)
        needed = [row["replications_needed"] for row in rows]
        if verdict == "undecided" and all(map(math.isfinite, needed)):
            count = f"{max(needed):,.0f}" if max(needed) < 1e9 else f"{max(needed):.0e}"
            text += f"; about {count} replications might settle it"
        return text + "."

    def _crossings(self, rows: list[Row]) -> str:
        found = [crossing_points(row) for row in rows]
        if len({len(points) for points in found}) > 1 or not 0 < len(found[0]) < 3:
            return ""
        ends = [(f"{min(same):.3g}", f"{max(same):.3g}") for same in zip(*found, strict=True)]
        widest = max(max(same) - min(same) for same in zip(*found, strict=True))
        if len(grouped(rows, ["estimator", "rival"])) > 1 and widest > 0.1 * max(abs(x) for x in found[0]):
            return ""
        places = (low if low == high else f"{low} to {high}" for low, high in ends)
        return f", at {self.layout.space[0]} ≈ {words.listed(places)}"


def crossing_points(row: Row) -> list[float]:
    """Where the curves of a row of the dominance table cross."""
    return [float(x) for x in row["crossings"].split(";")] if row["crossings"] else []


def _blocks(pairs: Sequence[tuple[str, str]]) -> list[tuple[list[str], list[str]]]:
    """The pairs as blocks, in each of which every first goes with every second."""
    seconds, firsts = defaultdict(list), defaultdict(list)
    for first, second in pairs:
        seconds[first].append(second)
    for first, own in seconds.items():
        firsts[tuple(own)].append(first)
    return [(same, list(own)) for own, same in firsts.items()]
