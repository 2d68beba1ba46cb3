"""The cache as a run sees it: what is already known of each cell, and saving more as it comes."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from riskstudy.engine.decisions import Decisions
from riskstudy.engine.tree_reducer import count_in
from riskstudy.study.cache.codec import decoded, encoded
from riskstudy.study.cache.database import Database, Node
from riskstudy.study.cache.names import Name, Names, Replay, worth_replaying
from riskstudy.study.cache.stored import Stored, still_holds
from riskstudy.study.running.jobs import Key
from riskstudy.study.running.runner import Known, Work
from riskstudy.study.workers.pool import Pool

_UNSAVED_SECONDS = 2.0
"""How much finished work a worker may have waiting to be saved."""
_UNSAVED_BYTES = 2**24
_SPARE_BYTES = 10**9
"""How much a finished run leaves of what it had no use for."""


class Cache:
    """A context that saves what is waiting when it ends, however it ends."""

    def __init__(self, path: Path, depends: Sequence[Path], pool: Pool) -> None:
        self._database, self._digests, self._pool = Database(path), Names(depends), pool
        self._names: dict[Key, Name] = {}
        self._under_way: dict[Work, None] = {}
        self._waiting: list[tuple[Node, bool]] = []
        self._kept: list[tuple[str, int, int]] = []
        self._seconds = self._bytes = 0.0
        self.bytes_read = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        try:
            self.save()
            if not error:
                self._database.prune(_SPARE_BYTES)
        finally:
            self._database.close()

    def identify(self, keys: Iterable[Key]) -> None:
        """Work out each cell's name, which comes before all else that is asked of a cell."""
        earlier: dict[Key, Replay | None] = {}
        for key in keys:
            name = self._names[key] = self._digests.of(key)
            if not self._digests.with_code.isdisjoint((name.decisions, *name.losses)):
                earlier[key] = self._record(f"replay {name.label()}")
        chosen = set(worth_replaying([key for key, replay in earlier.items() if replay is not None]))
        now = self._replay([key for key, replay in earlier.items() if replay is None or key in chosen], earlier)
        if any(now[key] != earlier[key] for key in chosen):
            now |= self._replay([key for key in earlier if key not in now], earlier)
        for key, replay in (earlier | now).items():
            self._names[key] = self._names[key].after(replay or {})

    def _replay(self, keys: list[Key], earlier: dict[Key, Replay | None]) -> dict[Key, Replay]:
        found: dict[Key, Replay] = {}
        for replays, seconds in self._digests.replays(keys, self._pool):
            found |= replays
            for key, replay in replays.items():
                if replay != earlier[key]:
                    self._keep_record(f"replay {self._names[key].label()}", replay)
            self._spent(seconds)
        return found

    def _record(self, label: str) -> Any:
        return next((decoded(node.data) for node in self._database.read(f"{label}.")), None)

    def _keep_record(self, label: str, value: Any) -> None:
        self._add(Node(f"{label}.", 0, 0, 0, encoded(value)), True)

    def known(self, key: Key, total: int) -> Known:
        """What a run of the cell to `total` replications need not do again."""
        (design_point, bound_rule), name = key, self._names[key]
        if not (nodes := self._database.read(name.decisions)):
            return Known({}, {})
        self.bytes_read += sum(len(node.data) for node in nodes)
        return Stored(nodes, name, bound_rule, bound_rule.block(design_point.scenario), total).known()

    def note(self, work: Work, seconds: float) -> None:
        """Take note that `work` has had `seconds` more done."""
        self._under_way[work] = None
        if work.reducer.complete:
            self._encode(work)
            del self._under_way[work]
        self._spent(seconds)

    def exact(self, key: Key) -> Any:
        """What `keep_exact` was given for this cell, or None."""
        name = self._names[key]
        if record := self._record(name.label()):
            losses, (risks, running_sums) = record
            if still_holds(running_sums.log, key[1]):
                return [risks[losses.index(loss)] for loss in name.losses], running_sums
        return None

    def keep_exact(self, keys: list[Key], results: list[Any], seconds: float) -> None:
        for key, result in zip(keys, results, strict=True):
            self._keep_record(self._names[key].label(), [self._names[key].losses, result])
        self._spent(seconds)

    def decisions(self, key: Key) -> dict[int, Decisions]:
        """What `keep_decisions` was given for this cell's rule, by the first count of each run."""
        runs = {node.start: decoded(node.data) for node in self._database.read(self._counts_label(key))}
        return {
            start: decisions
            for start, decisions in runs.items()
            if decisions and still_holds([(kind, message) for kind, message, _ in decisions.notes], key[1])
        }

    def keep_decisions(self, key: Key, start: int, decisions: Decisions, seconds: float) -> None:
        if "predictive" not in decisions.parts:
            self._add(Node(self._counts_label(key), start, 1, 1, encoded(decisions)), False)
        self._spent(seconds)

    def forget_decisions(self, key: Key) -> None:
        self._database.write([(Node(self._counts_label(key), 0, 2**62, 0, encoded(None)), False)])  # It displaces all.

    def _counts_label(self, key: Key) -> str:
        return f"counts {self._digests.of_rule(key[1], key[0].scenario).digest.hex()}"

    def _encode(self, work: Work) -> None:
        final = work.reducer.complete
        for position, key in enumerate(work.keys):
            name = self._names[key]
            label = name.label(work.scored[position])
            for span, results in work.reducer.held.items():
                if span not in work.saved:
                    data = encoded([name.losses, results[position]])
                    self._add(Node(label, *span, count_in(span, work.total), data), final)
                elif final:
                    self._kept.append((label, *span))
        work.saved = set(work.reducer.held)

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
