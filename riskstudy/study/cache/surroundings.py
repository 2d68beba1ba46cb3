"""Stamping stored work with what its users' code had read, and telling later whether all that is unchanged."""

import hashlib
import sys
from collections.abc import Collection
from functools import cache

from riskstudy.core.reads import ANYONE, Reads, Source, changed, merge
from riskstudy.study.cache.codec import decoded, encoded
from riskstudy.study.cache.database import Database, Node

STAMP_BYTES = 24
NOTHING_READ = b"-" * STAMP_BYTES


class Surroundings:
    """`reads` grows as the run goes on. Each distinct set of reads is stored once, under its stamp."""

    def __init__(self, database: Database, reads: Reads) -> None:
        self._database, self._reads = database, reads
        self._now, self._holding = cache(Source.state), cache(self._states_if_unchanged)
        self._inherited: dict[frozenset[str], dict[Source, str]] = {}
        """What was read for the stored work of these readers, which new work is added to."""
        self._stamps: dict[frozenset[str], tuple[dict[Source, str], bytes]] = {}
        self._modules = 0
        self.unsaved: list[Node] = []
        self.changed: set[Source] = set()
        """The sources for whose sake stored work was passed over."""

    def stamp(self, readers: frozenset[str], declared: Collection[object]) -> bytes:
        """The stamp of work done so far by these functions. Programs that they run are trusted to read `declared`."""
        if not readers:
            return NOTHING_READ
        if self._modules != len(sys.modules):
            self._modules = len(sys.modules)
            self._reads.add_packages()
        states = self._reads.of(readers | {ANYONE})
        merge(states, self._inherited.get(readers, {}))
        if declared:
            states.pop(Source("program", ""), None)
        if readers not in self._stamps or self._stamps[readers][0] != states:
            data = encoded([[*source, state] for source, state in sorted(states.items())])
            self._stamps[readers] = states, hashlib.sha256(data).hexdigest()[:STAMP_BYTES].encode()
            self.unsaved.append(Node(f"reads {self._stamps[readers][1].decode()}", 0, 0, 0, data))
        return self._stamps[readers][1]

    def holds(self, stamp: bytes, readers: frozenset[str]) -> bool:
        """Whether work with this stamp may be used."""
        if stamp == NOTHING_READ:
            return True
        if (states := self._holding(stamp)) is not None:
            self._inherited.setdefault(readers, {}).update(states)
        return states is not None

    def _states_if_unchanged(self, stamp: bytes) -> dict[Source, str] | None:
        for node in self._database.read(f"reads {stamp.decode()}"):
            states = {Source(kind, name): state for kind, name, state in decoded(node.data)}
            self.changed.update(moved := changed(states, self._now))
            return None if moved else states
        return None
