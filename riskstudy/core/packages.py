"""Installed packages, and the versions that their distributions record."""

import csv
import hashlib
import importlib.metadata
import importlib.util
import re
import sys
import sysconfig
from collections.abc import Collection, Iterable
from functools import lru_cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path, PurePosixPath

_HOMES = Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[1]
_TOP_NAME = re.compile(r"^\w+(?=/|\.py,|\..*(?:so|pyd),)", re.MULTILINE)
_RECORDED_SOURCE = re.compile(r"^\w.*\.py,sha.*", re.MULTILINE)
_first_seen: dict[str, tuple[object, str]] = {}


@lru_cache(maxsize=4096)
def is_installed(path: str) -> bool:
    """Whether this file or folder is part of Python, of riskstudy or of an installed package."""
    place = Path(path).resolve()
    if {"site-packages", "dist-packages"} & set(place.parts) or any(map(place.is_relative_to, _HOMES)):
        return True
    return any(place.relative_to(folder).as_posix() in _recorded_in(folder) for folder in place.parents)


@lru_cache(maxsize=256)
def _recorded_in(folder: Path) -> set[str]:
    """The files that were installed in `folder`, as by `pip install --target`, and the folders that hold them.

    Whatever else is there may be the user's own.
    """
    distributions = map(importlib.metadata.Distribution.at, folder.glob("*.dist-info"))
    rows = (row for each in distributions for row in csv.reader((each.read_text("RECORD") or "").splitlines()))
    files = {row[0] for row in rows if row}
    return files | {str(parent) for file in files for parent in PurePosixPath(file).parents[:-1]}


def package_version(name: str) -> str:
    """The version of a top-level package, then "+" and a digest of its code. Python's and users' own have none.

    One that is imported keeps the version that it was first seen with, since an upgrade does not reach its code.
    """
    if name in sys.stdlib_module_names or name == "riskstudy" or name.startswith("_sysconfigdata"):
        return ""
    if (module := sys.modules.get(name)) is None:
        return _on_disk(name)
    if name not in _first_seen or _first_seen[name][0] is not module:
        _first_seen[name] = module, _on_disk(name)
    return _first_seen[name][1]


def release(version: str) -> str:
    """The part of a `package_version` that is the same on every platform."""
    return version.rpartition("+")[0] or version


def imported_packages(but: Collection[str] = ()) -> dict[str, str]:
    """The version of each package that this process has imported."""
    names = [name for name in list(sys.modules) if "." not in name and name not in but]
    return {name: version for name in names if (version := package_version(name))}


def installations(folders: Iterable[str | Path] | None = None) -> str:
    """A digest that changes when anything is installed in `folders`, which are by default the search path."""
    found = [
        (path.name, path.stat().st_mtime_ns)
        for folder in (sys.path if folders is None else folders)
        for path in sorted(Path(folder).glob("*.*-info"))
    ]
    return hashlib.sha256(repr(found).encode()).hexdigest()


def _on_disk(name: str) -> str:
    try:
        spec = importlib.util.find_spec(name)
    except (ValueError, ImportError, AttributeError):  # Libraries put all sorts of things in `sys.modules`.
        return ""
    if spec is None or spec.name != name:
        return ""
    file = Path(spec.origin) if spec.origin and spec.has_location else None
    place = next(map(Path, spec.submodule_search_locations or ()), file)
    if not place or "_vendor" in place.parts:
        return ""
    if not is_installed(str(place)) and not place.name.endswith(tuple(EXTENSION_SUFFIXES)):
        return ""
    owners = _distributions(place.parent, installations([place.parent])).get(name, [])
    # With no record of its files, a package counts by all of them.
    files = [file] if owners or place is file else sorted(place.rglob("*"))
    digest = hashlib.sha256()
    for path in files:
        if path and path.is_file() and path.suffix != ".pyc":
            digest.update(path.read_bytes().replace(b"\r", b""))
    for owner in owners:  # People reinstall their own packages without changing the version.
        digest.update(repr(sorted(_RECORDED_SOURCE.findall(owner.read_text("RECORD") or ""))).encode())
    return f"{','.join(sorted(str(owner.version) for owner in owners))}+{digest.hexdigest()[:12]}"


@lru_cache(maxsize=8)
def _distributions(folder: Path, state: str) -> dict[str, list[importlib.metadata.Distribution]]:
    """By top-level name, the distributions in `folder`. `packages_distributions` takes ten times as long."""
    found: dict[str, list[importlib.metadata.Distribution]] = {}
    for distribution in map(importlib.metadata.Distribution.at, sorted(folder.glob("*.dist-info"))):
        for name in set(_TOP_NAME.findall(distribution.read_text("RECORD") or "")):
            found.setdefault(name, []).append(distribution)
    return found
