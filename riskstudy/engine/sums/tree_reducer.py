"""Putting the results of a job's ranges together, in the one order that `simulate` uses."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.sums.running_sums import RunningSums
from riskstudy.engine.sums.scores import Scores


class Span(NamedTuple):
    """A node of the binary tree over replicates: `size` is a power of two that divides `start`."""

    start: int
    size: int


def root_of(block: int, total: int) -> Span:
    """The smallest span of whole blocks that holds `total` replicates."""
    return Span(0, max(block, 1 << (total - 1).bit_length()))


def count_in(span: Span, total: int) -> int:
    """How many of the span's replicates are below `total`."""
    return min(span.size, total - span.start)


def widest(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Those of `spans` that lie within no other, in order."""
    chosen: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.size)):
        if not chosen or span.start >= sum(chosen[-1]):
            chosen.append(span)
    return tuple(chosen)


class TreeReducer:
    """Takes each span's results in any order, and joins neighbours as they meet, so that it stays small.

    A span that `total` cuts short is joined to no other until the end, since the rest also serve a longer run.
    """

    def __init__(self, block: int, total: int, root: Span | None = None) -> None:
        self.block, self.total = block, total
        self._root = root or root_of(block, total)
        self.held: dict[Span, list[Any]] = {}
        self._missing = count_in(self._root, total)

    def add(self, span: Span, results: list[Any]) -> None:
        self._missing -= count_in(span, self.total)
        while (sibling := Span(span.start ^ span.size, span.size)) in self.held:
            parent = Span(min(span.start, sibling.start), 2 * span.size)
            if sum(parent) > self.total:
                break
            other = self.held.pop(sibling)
            span, results = parent, self._joined(parent, *((results, other) if span < sibling else (other, results)))
        self.held[span] = results

    @property
    def complete(self) -> bool:
        return not self._missing

    def finished(self) -> list[Any]:
        """Each cell's result on all the replicates, once every span is in. That is scores below a block, else sums."""
        return self._of(self._root)

    def _of(self, span: Span) -> list[Any]:
        if span in self.held:
            return self.held[span]
        half = span.size // 2
        halves = [self._of(Span(start, half)) for start in (span.start, span.start + half) if start < self.total]
        return self._joined(span, *halves)

    def _joined(self, parent: Span, *halves: list[Any]) -> list[Any]:
        if parent.size > self.block:
            return halves[0] if len(halves) == 1 else [first + second for first, second in zip(*halves, strict=True)]
        scores = [Scores.join(pieces) for pieces in zip(*halves, strict=True)]
        if parent.size < self.block:
            return scores
        with steady_arithmetic():
            all_running_sums: list[RunningSums] = [each.running_sums() for each in scores]
        return all_running_sums
