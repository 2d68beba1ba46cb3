"""A results folder: held by one run at a time, and replaced whole or not at all.

The manifest lists the files that belong to the results, with their checksums. No other file is touched. New
results are written to a staging folder, and renaming that to `ready` commits them: from then on, whoever next holds
the folder finishes moving them in. A spare copy of the manifest stands in for one that is damaged.
"""

import hashlib
import json
import os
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
    """A context that holds the folder at `path`, making it if need be.

    With `replace`, other results give way, and files that are in the way are set aside.
    """

    def __init__(self, path: Path, replace: bool = False) -> None:
        self._replace = replace
        self._study: dict[str, str | None] = {}
        self.path, self.private = path.absolute(), path.absolute() / PRIVATE
        self.cache = self.private / "cache.sqlite"
        self._shown = path
        self._staging, self._ready = self.private / "staging", self.private / "ready"
        self._retired = self.private / "retired"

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

    def claim(self, config: Path | None) -> None:
        """Take the folder for the study in this file, or for one made in Python. Another config's results stay."""
        study, present = None, self._manifest()
        if config:
            place = config.parent.resolve() / config.name
            with suppress(ValueError):  # On Windows it may be on another drive.
                place = Path(os.path.relpath(place, self.path.resolve()))
            study = hashlib.sha256(os.fsencode(place.as_posix())).hexdigest()[:16]
        if present.get("study") not in (None, study) and not self._replace:
            raise InputError(
                f"{self._shown}: it holds the results of another study, which was run as {present.get('source')}. "
                "Choose another folder with --out, or add --replace to put this study's in their place."
            )
        self._study = {"study": study}

    def files(self) -> dict[str, str]:
        """The checksum of each file of the present results, by its path in the folder."""
        return dict(self._manifest().get("files", {}))

    def _manifest(self) -> dict[str, Any]:
        if found := manifest_in(self.path) or manifest_in(self.private):
            return found
        if (self.path / MANIFEST).exists() and not self._replace:
            raise self._in_the_way(MANIFEST)
        return {}

    def check_free(self, names: Iterable[str]) -> None:
        """Refuse if writing any of `names` would overwrite something that is no part of the results."""
        own = self.files()
        for name in names:
            path = self.path / name
            if path.is_dir() or (name not in own and os.path.lexists(path) and not self._replace):
                raise self._in_the_way(name)
            for parent in PurePosixPath(name).parents:
                if (self.path / parent).is_file():
                    raise self._in_the_way(str(parent))

    def _in_the_way(self, name: str) -> InputError:
        return InputError(
            f"{self._shown / name}: this is not among the files that riskstudy is known to have written, "
            "so it will not be overwritten. Choose another folder, or add --replace to have such files set aside."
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
        manifest = manifest | self._study | {"files": dict(sorted(files.items()))}
        # Results that are under version control should not show as changed just because the clock differed.
        if (present := manifest_in(self.path)) | {"timings": None} == manifest | {"timings": None}:
            manifest = present
        text = json.dumps(manifest, indent=1, ensure_ascii=False)
        (self._staging / MANIFEST).write_text(text + "\n", encoding="utf-8")
        self._staging.rename(self._ready)
        try:
            self._move_in()
        except InputError:  # The old results are whole, and the work is in the cache.
            shutil.rmtree(self._ready)
            raise

    def _move_in(self) -> None:
        """Old files go before any new one comes, so the two never mix. It can be stopped and begun again."""
        if new := manifest_in(self._ready).get("files"):
            old = (manifest_in(self.path) or manifest_in(self.private)).get("files", {})
            coming = [name for name in new if (self._ready / name).exists()]
            leaving = {name: old.get(name) for name in [*coming, *(old.keys() - new.keys())]}
            if (self.path / MANIFEST).exists():
                leaving[MANIFEST] = _checksum(self.path / MANIFEST) if manifest_in(self.path) else None
            self._retire(leaving)
            shutil.copyfile(self._ready / MANIFEST, self.private / MANIFEST)
            for name in [*coming, MANIFEST]:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (self._ready / name).replace(self.path / name)
        for folder in (self._ready, self._retired):
            shutil.rmtree(folder, ignore_errors=True)

    def _retire(self, checksums: dict[str, str | None]) -> None:
        """Take out all of these files or none. One that has another checksum, as if edited, is set aside."""
        self._retired.mkdir(exist_ok=True)
        moved: list[tuple[Path, Path]] = []
        for path, checksum in ((self.path / name, checksum) for name, checksum in checksums.items()):
            try:
                if path.is_file() or path.is_symlink():
                    aside = (path.with_stem(f"{path.stem}.edited{number or ''}") for number in count())
                    same = path.is_file() and _checksum(path) == checksum
                    to = self._retired / str(len(moved)) if same else next(p for p in aside if not p.exists())
                    moved.append((path.replace(to), path))
            except OSError as error:
                for now, before in moved:
                    now.replace(before)
                raise InputError(
                    f"{self._shown / path.relative_to(self.path)} cannot be replaced: {error.strerror}. If it is open "
                    "in Excel or another program, close it. Then run the same again: no results or work are lost."
                ) from None
        for parent in sorted({parent for name in checksums for parent in PurePosixPath(name).parents[:-1]})[::-1]:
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


def manifest_in(folder: Path) -> dict[str, Any]:
    """The manifest in `folder`, or an empty one if it is absent, damaged or someone else's."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        manifest = dict(json.loads((folder / MANIFEST).read_text(encoding="utf-8")))
        names = map(Path, dict(manifest["files"]))
        if "format_version" in manifest and not any(name.anchor or ".." in name.parts for name in names):
            return manifest
    return {}


def _checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            # Git may change the line ends of a checkout, which is no edit.
            digest.update(chunk.replace(b"\r", b""))
    return digest.hexdigest()[:16]
