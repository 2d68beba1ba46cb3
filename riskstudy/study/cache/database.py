"""The cache on disk: in SQLite, what is known of each cell on each span of its replicates."""

import sqlite3
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from riskstudy.core.errors import InputError

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS nodes (cell, start, size, count, final, checksum, data, UNIQUE (cell, start, size, count));
"""
_LARGEST = 900 * 2**20
"""SQLite takes no value past 10^9 bytes."""


class Node(NamedTuple):
    cell: bytes
    start: int
    size: int
    count_: int
    """How many of the span's replicates it covers."""
    data: bytes

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.data, zlib.crc32(repr(self[:4]).encode()))


class Database:
    """Whatever cannot be read is as good as absent. Only one process may have it open."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None

    def _open(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = sqlite3.connect(self._path)
            self._connection.executescript(_SCHEMA)
        return self._connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def read(self, cell: bytes) -> list[Node]:
        try:
            rows = self._open().execute("SELECT start, size, count, data, checksum FROM nodes WHERE cell = ?", (cell,))
            nodes = [(Node(cell, *row[:4]), row[4]) for row in rows if isinstance(row[3], bytes)]
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            return []
        return [node for node, checksum in nodes if node.checksum == checksum]

    def write(self, nodes: Iterable[tuple[Node, bool]], kept: Iterable[tuple[bytes, int, int]] = ()) -> None:
        """Store all or none of `nodes`, each in place of those within it.

        A node that is marked final, or is named in `kept`, is one that a run ended with, and is never displaced.
        """
        rows = [(*node[:4], final, node.checksum, node.data) for node, final in nodes if len(node.data) < _LARGEST]
        kept = list(kept)
        for last_try in (False, True):
            try:
                with self._open() as connection:
                    connection.executemany(
                        "DELETE FROM nodes WHERE cell = ?1 AND start >= ?2 AND start + size <= ?2 + ?3 AND NOT final",
                        [row[:3] for row in rows],
                    )
                    connection.executemany("INSERT OR REPLACE INTO nodes VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
                    connection.executemany(
                        "UPDATE nodes SET final = 1 WHERE cell = ? AND start = ? AND size = ? AND NOT final", kept
                    )
                return
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                self.close()
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if last_try or code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN):
                    raise InputError(
                        f"{self._path}: cannot save the work: {error}. If the disk is full, make room. "
                        "Then run the same again, and it will go on from the last save."
                    ) from None
                self._salvage()

    def _salvage(self) -> None:
        """Start a sound file, with the rows of the damaged one that can still be read."""
        damaged = self._path.replace(self._path.with_suffix(".damaged"))
        old = sqlite3.connect(damaged)
        with self._open() as connection:
            try:
                for row in old.execute("SELECT * FROM nodes"):
                    connection.execute("INSERT OR REPLACE INTO nodes VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            except (sqlite3.DatabaseError, UnicodeDecodeError):
                pass
        old.close()
        damaged.unlink()
