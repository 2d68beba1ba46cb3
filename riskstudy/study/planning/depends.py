"""The files that users' functions read, as `depends` names them."""

import glob
import os
from pathlib import Path
from typing import Any

from riskstudy.core.errors import InputError
from riskstudy.core.workspace import stamp
from riskstudy.study.folder import MANIFEST, PRIVATE, manifest_in

_NOT_DATA = {"__pycache__", ".git", ".venv", PRIVATE}


def _files_named(depends: Any, folder: Path) -> tuple[Path, ...]:
    """The files that a name or a list of them stands for. Each is a file, a folder, or a pattern such as "*.csv"."""
    names = [depends] if isinstance(depends, str | os.PathLike) else depends
    if not isinstance(names, list | tuple) or not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError(f'depends = {depends!r} should be a list of files, as in ["weights.csv"].')
    folder, files = folder.resolve(), set()
    for name in map(os.fspath, names):
        matches = [name] if (folder / name).exists() else glob.glob(name, root_dir=folder, recursive=True)  # noqa: PTH207
        paths = [Path(os.path.normpath(folder / match)) for match in matches]
        found = [file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file()]
        if not found:
            raise InputError(
                f'depends: there is no file "{folder / name}". Put it beside the config, or correct the name.'
            )
        # Results are rewritten by every run, so they count only if they are asked for by name.
        homes = {file.parent for file in found if file.name == MANIFEST} - ({folder / name} - {folder})
        results = {home / each for home in homes if (own := manifest_in(home)) for each in [*own["files"], MANIFEST]}
        files |= {
            file
            for file in found
            if _NOT_DATA.isdisjoint(set(file.parts) - set(folder.parts))
            and (file not in results or file == folder / name)
        }
    return tuple(sorted(files))


class Depends:
    """Finds files beside a config, and can tell later whether any of them has changed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._found: dict[str, tuple[Any, dict[Path, object]]] = {}

    def files(self, depends: Any) -> tuple[Path, ...]:
        if repr(depends) not in self._found:
            self._found[repr(depends)] = depends, self._stamps(depends)
        return tuple(self._found[repr(depends)][1])

    @property
    def all(self) -> set[Path]:
        return {path for _, stamps in self._found.values() for path in stamps}

    @property
    def changed(self) -> bool:
        return any(self._stamps(depends) != stamps for depends, stamps in self._found.values())

    def _stamps(self, depends: Any) -> dict[Path, object]:
        return {path: stamp(path) for path in _files_named(depends, self._folder)}
