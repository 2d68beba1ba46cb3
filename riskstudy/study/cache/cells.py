"""The cache as a run sees it: what is already known of each cell, and saving more as it comes."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from riskstudy.core.reads import Reads
from riskstudy.engine.decisions.batch import Decisions
from riskstudy.engine.sums.tree_reducer import count_in
from riskstudy.study.cache.codec import decoded, encoded
from riskstudy.study.cache.database import Database, Node
from riskstudy.study.cache.names import Names, Replay
from riskstudy.study.cache.partial import Known, PartialResults
from riskstudy.study.cache.stored import Stored, still_holds
from riskstudy.study.cache.surroundings import STAMP_BYTES, Surroundings
from riskstudy.study.planning.plan import Key

_UNSAVED_SECONDS = 2.0
"""How much finished work a worker may have waiting to be saved."""
_UNSAVED_BYTES = 2**24
_SPARE_BYTES = 10**9
"""How much a finished run leaves of what it had no use for."""


class Cache:
    """A context that saves what is waiting when it ends, however it ends.

    `reads` is what the plan's functions have read so far. With `prune`, a run that finishes also drops the oldest of
    what it had no use for.
    """

    def __init__(self, path: Path, depends: Sequence[Path], reads: Reads, prune: bool = True) -> None:
        self._database, self.names, self._prune = Database(path), Names(depends), prune
        self.surroundings, self._depends = Surroundings(self._database, reads), depends
        self._unsaved: dict[PartialResults, None] = {}
        self._waiting: list[tuple[Node, bool]] = []
        """The nodes to be written, and whether each is one that a run ended with."""
        self._now_final: list[tuple[str, int, int]] = []
        self._seconds = self._bytes = 0.0
        self.bytes_read = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        with closing(self._database):
            self.save()
            if self._prune and not error:
                self._database.prune(_SPARE_BYTES)

    @property
    def passed_over(self) -> set[str]:
        """Why work that was stored, or would have been, cannot be used."""
        words = {"program": 'a function runs a program or uses the network, and has no "depends"'}
        return {
            *(
                words.get(kind, f"the {kind} {name}".strip() + " has changed")
                for kind, name in self.surroundings.changed
            ),
            *(f"a function uses a {kind}, whose state cannot be seen" for kind in self.names.fingerprints.closed),
        }

    def known(self, key: Key, total: int) -> Known:
        """What a run of the cell to `total` replications need not do again."""
        (design_point, bound_rule), name = key, self.names.of(key)
        if not (nodes := self._read(key, name.decisions)):
            return Known({}, {})
        self.bytes_read += sum(len(node.data) for node in nodes)
        return Stored(nodes, name, bound_rule, bound_rule.block(design_point.scenario), total).known()

    def keep(self, results: PartialResults) -> None:
        """Take note that `results` have grown. Until they are complete, they are encoded only when they are saved."""
        self._unsaved[results] = None
        if results.reducer.complete:
            self._encode(results)
            del self._unsaved[results]

    def replay(self, key: Key) -> Replay | None:
        """What `keep_replay` was last given for this cell."""
        replay: Replay | None = self.record(key, f"replay {self.names.of(key).label()}")
        return replay

    def keep_replay(self, key: Key, replay: Replay) -> None:
        self.keep_record(key, f"replay {self.names.of(key).label()}", replay)

    def exact(self, key: Key) -> Any:
        """What `keep_exact` was given for this cell, or None."""
        name = self.names.of(key)
        if record := self.record(key, name.label()):
            losses, (risks, running_sums) = record
            if still_holds(running_sums.log, key.bound_rule):
                return [risks[losses.index(loss)] for loss in name.losses], running_sums
        return None

    def keep_exact(self, key: Key, result: Any) -> None:
        name = self.names.of(key)
        self.keep_record(key, name.label(), [name.losses, result])

    def decisions(self, key: Key) -> dict[int, Decisions]:
        """What `keep_decisions` was given for this cell's rule, by the first count of each run."""
        runs = {node.start: decoded(node.data) for node in self._read(key, self._counts_label(key))}
        return {
            start: decisions
            for start, decisions in runs.items()
            if decisions and still_holds([(kind, message) for kind, message, _ in decisions.notes], key.bound_rule)
        }

    def keep_decisions(self, key: Key, start: int, decisions: Decisions) -> None:
        if "predictive" not in decisions.parts:
            self._add(key, Node(self._counts_label(key), start, 1, 1, encoded(decisions)), final=False)

    def forget_decisions(self, key: Key) -> None:
        self._add(key, Node(self._counts_label(key), 0, 2**62, 0, encoded(None)), final=False)  # It displaces all.
        self.save()

    def _counts_label(self, key: Key) -> str:
        return f"counts {self.names.of_rule(key.bound_rule, key.scenario).digest.hex()}"

    def record(self, key: Key, label: str) -> Any:
        """What `keep_record` was given under `label`, or None if that has lapsed with what the cell's code reads."""
        return next((decoded(node.data) for node in self._read(key, f"{label}.")), None)

    def keep_record(self, key: Key, label: str, value: Any) -> None:
        self._add(key, Node(f"{label}.", 0, 0, 0, encoded(value)), final=True)

    def _encode(self, results: PartialResults) -> None:
        final = results.reducer.complete
        for position, key in enumerate(results.keys):
            name = self.names.of(key)
            label = name.label(results.scored[position])
            for span, cells in results.reducer.held.items():
                if span not in results.saved:
                    data = encoded([name.losses, cells[position]])
                    self._add(key, Node(label, *span, count_in(span, results.total), data), final)
                elif final:
                    self._now_final.append((label, *span))
        results.saved = set(results.reducer.held)

    def _read(self, key: Key, start: str) -> list[Node]:
        """The cell's nodes whose labels begin with `start`, if all that was read for them is unchanged."""
        return [
            node._replace(data=node.data[STAMP_BYTES:])
            for node in self._database.read(start)
            if self.surroundings.holds(node.data[:STAMP_BYTES], self.names.readers(key))
        ]

    def _add(self, key: Key, node: Node, final: bool) -> None:
        stamp = self.surroundings.stamp(self.names.readers(key), self._depends or key.bound_rule.depends)
        self._waiting.append((node._replace(data=stamp + node.data), final))
        self._bytes += len(node.data)

    def spent(self, seconds: float, workers: int) -> None:
        """Take note that one of `workers` has done `seconds` of work, and save if enough is waiting."""
        self._seconds += seconds
        if self._seconds > _UNSAVED_SECONDS * workers or self._bytes > _UNSAVED_BYTES:
            self.save()

    def save(self) -> None:
        self.names.check_files()
        for results in self._unsaved:
            self._encode(results)
        self._waiting += [(node, True) for node in self.surroundings.unsaved]
        self.surroundings.unsaved.clear()
        if self._waiting or self._now_final:
            self._database.write(self._waiting, self._now_final)
        self._unsaved, self._waiting, self._now_final = {}, [], []
        self._seconds = self._bytes = 0
