"""Putting the results of a job's ranges together, in the one order that `simulate` uses."""

from typing import Any

from riskstudy.engine.scores import Scores
from riskstudy.engine.simulate import Span, steady_arithmetic
from riskstudy.engine.tally import Tally


class Ledger:
    """Takes each span's results in any order, and joins neighbours as they meet, so that it stays small."""

    def __init__(self, block: int, total: int) -> None:
        self.block, self.total = block, total
        self._root = Span(0, max(block, 1 << (total - 1).bit_length()))
        self._held: dict[Span, list[Any]] = {}

    def add(self, span: Span, results: list[Any]) -> None:
        while span != self._root:
            sibling = Span(span.start ^ span.size, span.size)
            if sibling.start < self.total and sibling not in self._held:
                break
            parent = Span(min(span.start, sibling.start), 2 * span.size)
            if sibling.start < self.total:
                other = self._held.pop(sibling)
                pairs = zip(*((results, other) if span < sibling else (other, results)), strict=True)
                results = [Scores.join(pair) if span.size < self.block else pair[0] + pair[1] for pair in pairs]
            if parent.size == self.block:
                with steady_arithmetic():
                    results = [scores.tally() for scores in results]
            span = parent
        self._held[span] = results

    def finished(self) -> list[Tally] | None:
        """Hands over each cell's tally of all the replicates, once every span is in."""
        return self._held.pop(self._root, None)
