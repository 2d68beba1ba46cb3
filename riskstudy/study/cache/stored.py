"""Choosing, from all that is stored of one cell, the results that a run can use."""

import builtins
import re
import signal
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from riskstudy.engine.job import BoundRule
from riskstudy.engine.sums.tree_reducer import Span, TreeReducer, count_in, root_of, widest
from riskstudy.study.cache.codec import decoded
from riskstudy.study.cache.database import Node
from riskstudy.study.cache.names import Name
from riskstudy.study.cache.partial import Known, gathered
from riskstudy.study.workers.recovery import crash_message, timeout_message
from riskstudy.study.workers.tasks import Reason, why_given_up

_ERRORS_OF_THE_MACHINE = (
    name
    for name, kind in vars(builtins).items()
    if isinstance(kind, type) and issubclass(kind, OSError | ImportError | MemoryError)
)
_OF_THE_SURROUNDINGS = re.compile(
    rf"\b({'|'.join(_ERRORS_OF_THE_MACHINE)}|{crash_message(-getattr(signal, 'SIGKILL', 9))})\b"
)
"""Found in the messages of failures that tell of the machine, and not of the estimator."""


class Stored:
    """The nodes of one cell, from runs of any length and with any losses, for a run to `total` replications."""

    def __init__(self, nodes: Sequence[Node], name: Name, bound_rule: BoundRule, block: int, total: int) -> None:
        self._losses, self._bound_rule, self._block, self._total = name.losses, bound_rule, block, total
        self._nodes: dict[Span, list[Node]] = defaultdict(list)
        largest = root_of(block, total).size
        for node in nodes:
            if node.count_ == count_in(span := Span(node.start, node.size), total) and span.size <= largest:
                self._nodes[span].append(node)

    def known(self) -> Known:
        positions = range(len(self._losses))
        spans, scored = self._spans(positions), dict[int, Any]()
        if not self._complete(spans) and len(positions) > 1:
            # Some losses may be known on every replicate. One is left to the run, to bring it the measures.
            for position in positions:
                if len(scored) < len(positions) - 1 and self._complete(own := self._spans([position])):
                    reducer = TreeReducer(self._block, self._total)
                    for span, result in own.items():
                        reducer.add(span, [result])
                    if not why_given_up((running_sums := reducer.finished()[0]).log):
                        scored[position] = running_sums
        return Known(self._spans([at for at in positions if at not in scored]) if scored else spans, scored)

    def _complete(self, spans: Collection[Span]) -> bool:
        return sum(count_in(span, self._total) for span in spans) == self._total

    def _spans(self, positions: Sequence[int]) -> dict[Span, Any]:
        """Results with the losses at `positions`, on the widest spans that have them and do not overlap."""
        found: dict[Span, Any] = {}
        left = set(self._nodes)
        while spans := [span for span in widest(left) if span not in found]:
            for span in spans:
                if result := self._result(span, positions):
                    found[span] = result
                else:
                    left.remove(span)
        return found

    def _result(self, span: Span, positions: Sequence[int]) -> Any:
        sources, lacking = [], set(positions)
        for node in self._nodes[span]:
            if has := {position for position in lacking if self._losses[position] in node.cell.split()}:
                losses, result = decoded(node.data)
                if still_holds(result.log, self._bound_rule):
                    sources.append((result, {now: losses.index(self._losses[now]) for now in sorted(has)}))
                    lacking -= has
        return None if lacking else gathered(sources)


def still_holds(log: Collection[Reason], bound_rule: BoundRule) -> bool:
    """Whether these failures would stand today. Any that came from the surroundings get a new try."""
    if not log:
        return True
    limit = timeout_message(bound_rule.timeout) if bound_rule.timeout else "no limit"
    if any(kind == "timeout" and not message.startswith(limit) for kind, message in log):
        return False
    if (bound_rule.fallback or bound_rule.drop_failures) and why_given_up(log):
        return False
    return not any(_OF_THE_SURROUNDINGS.search(message) for _, message in log)
