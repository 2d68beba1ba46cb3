"""The cache as a run sees it: what is already known of each cell, and saving more as it comes."""

import builtins
import signal
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from riskstudy.engine.job import Contender
from riskstudy.engine.ledger import count_in, root_of, widest
from riskstudy.engine.simulate import Span
from riskstudy.engine.tally import Log, Tally
from riskstudy.study.cache.codec import decoded, encoded
from riskstudy.study.cache.database import Database, Node
from riskstudy.study.cache.names import Names, replays, worth_replaying
from riskstudy.study.jobs import Key
from riskstudy.study.runner import Work
from riskstudy.study.workers.actions import why_given_up
from riskstudy.study.workers.pool import Pool
from riskstudy.study.workers.process import crash_message, timeout_message

_UNSAVED_SECONDS = 2.0
"""How much finished work a worker may have waiting to be saved."""
_UNSAVED_BYTES = 2**24
_CIRCUMSTANCES = (
    *(
        name
        for name, kind in vars(builtins).items()
        if isinstance(kind, type) and issubclass(kind, OSError | ImportError | MemoryError)
    ),
    crash_message(-getattr(signal, "SIGKILL", 9)),
)
"""How the messages start of failures that tell of the machine, not of the estimator."""


class Cache:
    """A context that saves what is waiting when it ends, however it ends."""

    def __init__(self, path: Path, depends: Sequence[Path], pool: Pool) -> None:
        self._database, self._digests, self._pool = Database(path), Names(depends), pool
        self._names: dict[Key, bytes] = {}
        self._under_way: dict[Work, None] = {}
        self._waiting: list[tuple[Node, bool]] = []
        self._kept: list[tuple[bytes, int, int]] = []
        self._seconds = self._bytes = 0.0
        self.bytes_read = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.save()
        finally:
            self._database.close()

    def identify(self, keys: Iterable[Key]) -> None:
        """Work out each cell's name, which comes before all else."""
        earlier: dict[Key, bytes | None] = {}
        for key in keys:
            self._names[key], has_code = self._digests.of(key)
            if has_code:
                earlier[key] = next((node.data for node in self._database.read(self._names[key])), None)
        chosen = set(worth_replaying([key for key, replay in earlier.items() if replay]))
        now = self._replay([key for key, replay in earlier.items() if not replay or key in chosen], earlier)
        if any(now[key] != earlier[key] for key in chosen):
            now |= self._replay([key for key in earlier if key not in now], earlier)
        for key, replay in earlier.items():
            self._names[key] += now.get(key) or replay or b""

    def _replay(self, keys: list[Key], earlier: dict[Key, bytes | None]) -> dict[Key, bytes]:
        found: dict[Key, bytes] = {}
        for digests, seconds in replays(keys, self._digests, self._pool):
            found |= digests
            for key, digest in digests.items():
                if digest != earlier[key]:
                    self._add(Node(self._names[key], 0, 0, 0, digest), True)
            self._spent(seconds)
        return found

    def known(self, key: Key, total: int) -> dict[Span, Any]:
        """Results on spans that do not overlap, and that a run to `total` replications can use."""
        site, contender = key
        root = root_of(contender.block(site.scenario), total)
        nodes = {
            span: node
            for node in self._database.read(self._names[key])
            if 0 < node.count_ == count_in(span := Span(node.start, node.size), total) and span.size <= root.size
        }
        found = {}
        while spans := [span for span in widest(nodes) if span not in found]:
            for span in spans:
                self.bytes_read += len(nodes[span].data)
                order, result = decoded(nodes[span].data)
                result = _reordered(result, order, self._digests.loss_order(site.scenario))
                if result is None or not _still_holds(result.log, contender):
                    del nodes[span]
                else:
                    found[span] = result
        return found

    def note(self, work: Work, seconds: float) -> None:
        """Take note that `work` has had `seconds` more done."""
        self._under_way[work] = None
        if work.ledger.complete:
            self._encode(work)
            del self._under_way[work]
        self._spent(seconds)

    def exact(self, key: Key) -> Any:
        """What `keep_exact` was given for this cell, or None."""
        for node in self._database.read(self._names[key]):
            order, (risks, tally) = decoded(node.data)
            if _still_holds(tally.log, key[1]):
                positions = dict(zip(self._digests.loss_order(key[0].scenario), order, strict=True))
                return [risks[positions[loss]] for loss in range(len(risks))], tally
        return None

    def keep_exact(self, keys: list[Key], results: list[Any], seconds: float) -> None:
        order = self._digests.loss_order(keys[0][0].scenario)
        for key, result in zip(keys, results, strict=True):
            self._add(Node(self._names[key], 0, 0, 0, encoded([order, result])), True)
        self._spent(seconds)

    def _encode(self, work: Work) -> None:
        order, final = self._digests.loss_order(work.job.scenario), work.ledger.complete
        names = [self._names[key] for key in work.keys]
        for span, results in work.ledger.held.items():
            if span not in work.saved:
                count = count_in(span, work.total)
                for name, result in zip(names, results, strict=True):
                    self._add(Node(name, *span, count, encoded([order, result])), final)
            elif final:
                self._kept += [(name, *span) for name in names]
        work.saved = set(work.ledger.held)

    def _add(self, node: Node, final: bool) -> None:
        self._waiting.append((node, final))
        self._bytes += len(node.data)

    def _spent(self, seconds: float) -> None:
        self._seconds += seconds
        if self._seconds > _UNSAVED_SECONDS * self._pool.size or self._bytes > _UNSAVED_BYTES:
            self.save()

    def save(self) -> None:
        self._digests.check_files()
        for work in self._under_way:
            self._encode(work)
        if self._waiting or self._kept:
            self._database.write(self._waiting, self._kept)
        self._under_way, self._waiting, self._kept = {}, [], []
        self._seconds = self._bytes = 0


def _reordered(result: Any, then: list[int], now: list[int]) -> Any:
    """`result` with its losses at their present positions. Part of a block is not worth the trouble."""
    if then == now:
        return result
    if not isinstance(result, Tally):
        return None
    moved: dict[Any, int] = dict(zip(then, now, strict=True))
    sums = {moved.get(channel, channel): each for channel, each in result.sums.items()}
    return replace(result, sums=sums, known={moved[loss]: each for loss, each in result.known.items()})


def _still_holds(log: Log, contender: Contender) -> bool:
    """Whether these failures would stand today. If they fail the cell, any that were the machine's get a new try."""
    if not log:
        return True
    limit = timeout_message(contender.timeout) if contender.timeout else "no limit"
    if any(kind == "timeout" and not message.startswith(limit) for kind, message in log):
        return False
    if contender.fallback or contender.drop_failures:
        return why_given_up(log) is None
    return not any(kind != "warning" and message.startswith(_CIRCUMSTANCES) for kind, message in log)
