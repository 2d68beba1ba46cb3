"""The cache on disk: in SQLite, what is known of each cell on each span of its replicates."""

import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from riskstudy.core.errors import InputError

T = TypeVar("T")

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA synchronous = {};
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS nodes (cell, start, size, count, final, checksum, data, UNIQUE (cell, start, size, count));
"""
_INSERT = "INSERT OR REPLACE INTO nodes VALUES (?, ?, ?, ?, ?, ?, ?)"
_DISK_TROUBLE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_BUSY)
_LARGEST = 900 * 2**20
"""SQLite takes no value past 10^9 bytes."""


class Node(NamedTuple):
    cell: str
    start: int
    size: int
    count_: int
    """How many of the span's replicates it covers."""
    data: bytes

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.data, zlib.crc32(repr(self[:4]).encode()))


class Database:
    """A damaged node is as good as absent. Only one process may have it open."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._used: set[str] = set()
        self._connection: sqlite3.Connection | None = None

    def _open(self) -> sqlite3.Connection:
        if self._connection is None:
            # In a new file a power cut has nothing to spoil, so its first save need not wait for the disk.
            schema = _SCHEMA.format("NORMAL" if self._path.exists() else "OFF")
            self._connection = sqlite3.connect(self._path)
            self._connection.executescript(schema)
        return self._connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _using(self, use: Callable[[sqlite3.Connection], T]) -> T:
        """`use` of the connection, tried again on a mended file if this one is damaged."""
        try:
            try:
                return use(self._open())
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DISK_TROUBLE:
                    raise
                self._salvage()
                return use(self._open())
        except sqlite3.DatabaseError as error:
            self.close()
            raise InputError(
                f"{self._path}: cannot save the work: {error}. If the disk is full, make room. "
                "Then run the same again, and it will go on from the last save."
            ) from None

    def read(self, start: str) -> list[Node]:
        """The nodes of the cells whose names begin with `start`."""

        def select(connection: sqlite3.Connection) -> list[Node]:
            rows = connection.execute("SELECT * FROM nodes WHERE cell BETWEEN ?1 AND ?1 || '~'", (start,)).fetchall()
            if not all(_sound(row) and row[0].startswith(start) for row in rows):
                raise sqlite3.DatabaseError("an entry is damaged")
            self._used.update(row[0] for row in rows)
            return [Node._make((*row[:4], row[6])) for row in rows]

        return self._using(select)

    def write(self, nodes: Iterable[tuple[Node, bool]], kept: Sequence[tuple[str, int, int]] = ()) -> None:
        """Store all or none of `nodes`, each in place of those within it.

        A node that is marked final, or is named in `kept`, is one that a run ended with, and is never displaced.
        """
        rows = [(*node[:4], final, node.checksum, node.data) for node, final in nodes if len(node.data) < _LARGEST]
        self._used.update(row[0] for row in rows)

        def transaction(connection: sqlite3.Connection) -> None:
            with connection:
                connection.executemany(
                    "DELETE FROM nodes WHERE cell = ?1 AND start >= ?2 AND start + size <= ?2 + ?3 AND NOT final",
                    [row[:3] for row in rows],
                )
                connection.executemany(_INSERT, rows)
                connection.executemany(
                    "UPDATE nodes SET final = 1 WHERE cell = ? AND start = ? AND size = ? AND NOT final", kept
                )
            connection.execute("PRAGMA synchronous = NORMAL")

        self._using(transaction)

    def prune(self, spare: int) -> None:
        """Keep the cells that have been read or written here, and of the others the latest `spare` bytes."""

        def transaction(connection: sqlite3.Connection) -> None:
            sizes = connection.execute("SELECT cell, sum(length(data)) FROM nodes GROUP BY 1 ORDER BY max(rowid) DESC")
            others = {cell: size for cell, size in sizes if cell not in self._used}
            old = [(cell,) for cell, total in zip(others, accumulate(others.values()), strict=True) if total > spare]
            with connection:
                connection.executemany("DELETE FROM nodes WHERE cell = ?", old)

        if self._path.exists() and self._path.stat().st_size > spare:
            self._using(transaction)

    def _salvage(self) -> None:
        """Start a sound file, with the rows of the damaged one that can still be read."""
        self.close()
        damaged = self._path.replace(self._path.with_suffix(".damaged"))
        with closing(sqlite3.connect(damaged)) as old, self._open() as connection:
            connection.executemany(_INSERT, _readable(old))
        damaged.unlink()


def _sound(row: Sequence[Any]) -> bool:
    return len(row) == 7 and isinstance(row[6], bytes) and Node._make((*row[:4], row[6])).checksum == row[5]


def _readable(damaged: sqlite3.Connection) -> Iterator[tuple[Any, ...]]:
    """Its rows, with ever longer leaps past those that cannot be read."""
    number, leap = 1, 1
    while leap < 2**40:
        try:
            row = damaged.execute("SELECT rowid, * FROM nodes WHERE rowid >= ? LIMIT 1", (number,)).fetchone()
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            row = ()
        if row is None:
            return
        if row and _sound(row[1:]) and number <= row[0] < 2**62:
            yield row[1:]
            number, leap = row[0] + 1, 1
        else:
            number, leap = number + 1 + leap // 64, leap + 1 + leap // 8
