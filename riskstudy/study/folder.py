"""A results folder: held by one run at a time, and replaced whole or not at all.

The manifest lists the files that belong to the results, with their checksums. No other file is touched. New
results are written to a staging folder, and renaming that to `ready` commits them: from then on, whoever next holds
the folder finishes moving them in.
"""

import hashlib
import json
import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, Self

from riskstudy.core.errors import InputError

MANIFEST = "manifest.json"
PRIVATE = ".riskstudy"
"""The subfolder for the cache, the lock and files on their way in."""


class Folder:
    """A context that holds the folder at `path`, making it if need be."""

    def __init__(self, path: Path) -> None:
        self.path, self.private = path.absolute(), path.absolute() / PRIVATE
        self._shown = path
        self._staging, self._ready = self.private / "staging", self.private / "ready"

    def __enter__(self) -> Self:
        try:
            self.private.mkdir(parents=True, exist_ok=True)
            (self.private / ".gitignore").write_text("*\n")
        except OSError as error:
            raise InputError(
                f"{self._shown}: cannot write there: {error.strerror}. Mend that, or choose another folder."
            ) from None
        self._lock = self._locked()
        try:
            self._move_in()
        except BaseException:
            self._lock.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._move_in()
            shutil.rmtree(self._staging, ignore_errors=True)
        finally:
            self._lock.close()

    def _locked(self) -> sqlite3.Connection:
        """SQLite's lock works on every platform and between threads, and ends with the process however that ends."""
        path = self.private / "lock"
        if path.exists() and path.stat().st_size:
            path.write_bytes(b"")
        try:
            return _lock(path)
        except sqlite3.OperationalError as error:
            why = "another run is using this folder. Wait for it, or choose another folder."
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not _has_locks(self.private):
                why = (
                    "files on this disk cannot be locked, as on some NFS and Lustre mounts, so the work could not be "
                    "saved safely. Choose a folder on a local disk with --out, or have this one mounted with locks."
                )
            raise InputError(f"{self._shown}: {why}") from None

    @property
    def unsettled(self) -> bool:
        """Whether committed results have yet to be moved in."""
        return (self._ready / MANIFEST).exists()

    def files(self) -> dict[str, str]:
        """The checksum of each file of the present results, by its path in the folder."""
        if not (self.path / MANIFEST).exists():
            return {}
        try:
            return _listed(self.path)
        except (ValueError, KeyError, TypeError):
            raise self._in_the_way(MANIFEST) from None

    def check_free(self, names: Iterable[str]) -> None:
        """Refuse if writing any of `names` would overwrite something that is no part of the results."""
        own = self.files()
        for name in names:
            path = self.path / name
            if path.is_dir() or (name not in own and (path.exists() or path.is_symlink())):
                raise self._in_the_way(name)
            for parent in PurePosixPath(name).parents:
                if (self.path / parent).is_file():
                    raise self._in_the_way(str(parent))

    def _in_the_way(self, name: str) -> InputError:
        return InputError(
            f"{self._shown / name}: this is not among the files that riskstudy is known to have written, "
            "so it will not be overwritten. Move it away, or choose another folder."
        )

    def stage(self) -> Path:
        """An empty folder to write the next results in."""
        shutil.rmtree(self._staging, ignore_errors=True)
        self._staging.mkdir()
        return self._staging

    def publish(self, manifest: dict[str, Any], keeping: Iterable[str] = ()) -> None:
        """Replace the results with the staged files, `manifest`, and those of the present files named in `keeping`."""
        paths = sorted(path for path in self._staging.rglob("*") if path.is_file())
        files = {path.relative_to(self._staging).as_posix(): _checksum(path) for path in paths}
        self.check_free(files)
        own = self.files()
        files = {name: own[name] for name in keeping if name in own} | files
        text = json.dumps(manifest | {"files": dict(sorted(files.items()))}, indent=1, ensure_ascii=False)
        (self._staging / MANIFEST).write_text(text + "\n", encoding="utf-8")
        self._staging.rename(self._ready)
        self._move_in()

    def _move_in(self) -> None:
        """Old files go before any new one comes, so the two never mix. It can be stopped and begun again."""
        if self.unsettled:
            new = _listed(self._ready)
            for name, checksum in self.files().items():
                if name not in new or (self._ready / name).exists():
                    self._retire(name, checksum)
            (self.path / MANIFEST).unlink(missing_ok=True)
            for name in [*new, MANIFEST]:
                if (self._ready / name).exists():
                    (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                    (self._ready / name).replace(self.path / name)
        shutil.rmtree(self._ready, ignore_errors=True)

    def _retire(self, name: str, checksum: str) -> None:
        """Remove a file of the old results, or set it aside if someone has changed it."""
        path = self.path / name
        if path.is_file() and _checksum(path) != checksum:
            names = (path.with_stem(f"{path.stem}.edited{number or ''}") for number in count())
            path.rename(next(aside for aside in names if not aside.exists()))
        elif path.is_file():
            path.unlink()
        for parent in PurePosixPath(name).parents[:-1]:
            with suppress(OSError):
                (self.path / parent).rmdir()


def _lock(path: Path) -> sqlite3.Connection:
    lock = sqlite3.connect(path, timeout=0.2, isolation_level=None)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        lock.close()
        raise
    return lock


def _has_locks(folder: Path) -> bool:
    """Whether a file that nobody else knows of can be locked. SQLite calls a disk with no locks busy."""
    with TemporaryDirectory(dir=folder) as own, suppress(sqlite3.OperationalError):
        _lock(Path(own, "lock")).close()
        return True
    return False


def _listed(folder: Path) -> dict[str, str]:
    manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    files = dict(manifest["files"])
    if "format_version" not in manifest or any(Path(name).anchor or ".." in Path(name).parts for name in files):
        raise ValueError
    return files


def _checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            # Git may change the line ends of a checkout, which is no edit.
            digest.update(chunk.replace(b"\r", b""))
    return digest.hexdigest()[:16]
