"""Results on disk: a CSV file for each table, a manifest that describes them, and perhaps a report."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from riskstudy.core.errors import InputError
from riskstudy.study.csv_files import read_csv, write_csv
from riskstudy.study.folder import MANIFEST, Folder
from riskstudy.study.frames import types_in
from riskstudy.study.layout import Layout
from riskstudy.study.results import Results

FORMAT_VERSION = 2
"""Format 1 wrote flags as True and False, and a bare Infinity in its manifest. It is read by the same code."""
_NOT_FINITE = "$number"
"""JSON has no infinity, so the manifest holds {"$number": "inf"}, which no level that is text can be taken for."""

Reporter: TypeAlias = Callable[[Results, Path], object]
"""Writes the files of a report into a folder."""


def store(results: Results, folder: Folder, report: Reporter | None = None) -> None:
    """Replace the results in `folder`, and any report of them. If the report fails, the tables go without it."""

    def publish(report: Reporter | None) -> None:
        staging = folder.stage()
        if report:
            report(results, staging)
        for name, table in results.tables.items():
            write_csv(table, staging / f"{name}.csv")
        folder.publish(_as_json(_manifest(results)))

    try:
        if not report:
            return publish(None)
        try:
            return publish(report)
        except Exception as error:
            publish(None)
            why = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            raise InputError(f"The tables are in {folder.path}, but the report could not be made. {why}") from error
    except OSError as error:
        raise InputError(
            f"{folder.path}: cannot store the results: {error.strerror}. Mend that, and run the same again."
        ) from None


def replace_report(folder: str | PathLike[str], report: Reporter) -> Results:
    """Write the report of the results in `folder` again, leaving their tables as they are."""
    if not (Path(folder) / MANIFEST).exists():
        read_results(folder)
    with Folder(Path(folder)) as held:
        results = read_results(folder)
        manifest = json.loads((held.path / MANIFEST).read_text(encoding="utf-8"))
        report(results, held.stage())
        held.publish(_as_json(manifest), keeping=[f"{name}.csv" for name in results.tables])
    return results


def _manifest(results: Results) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        **results.manifest,
        "layout": asdict(results.layout),
        "tables": {name: types_in(table) for name, table in results.tables.items()},
    }


def _as_json(value: Any) -> Any:
    """`value`, with a stand-in for each number that JSON lacks."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return {_NOT_FINITE: str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _from_json(table: dict[str, Any]) -> Any:
    return float(table[_NOT_FINITE]) if table.keys() == {_NOT_FINITE} else table


def read_results(folder: str | PathLike[str]) -> Results:
    """Open the results that a run stored.

    Parameters
    ----------
    folder : str or path
        The `out` of `Study.run`, or the folder that `riskstudy run` wrote, in this release or an earlier one.

    Returns
    -------
    Results
        The same tables as the run returned, to the last digit.

    Examples
    --------
    >>> import riskstudy as rs
    >>> rs.read_results("results/stein").risk  # doctest: +SKIP
    """
    if (stopped := Folder(Path(folder))).unsettled:
        with stopped:
            pass
    path = manifest_path = Path(folder) / MANIFEST
    try:
        text = path.read_text(encoding="utf-8")
        manifest = json.loads(text, object_hook=_from_json)
        version = manifest.pop("format_version")
        if version > FORMAT_VERSION:
            raise InputError(f"{path}: format {version} is from a later riskstudy. Upgrade to read it.")
        for key in ("files", "study"):
            manifest.pop(key, None)
        layout, tables = Layout(**manifest.pop("layout")), {}
        for name, types in manifest.pop("tables").items():
            path = path.with_name(f"{name}.csv")
            tables[name] = read_csv(path, types)
        if manifest_path.read_text(encoding="utf-8") != text:
            return read_results(folder)  # A run replaced them meanwhile.
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a folder that `riskstudy run` wrote.") from None
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        mend = "Run the study again" + ", with --replace" * (path == manifest_path)
        raise InputError(f"{path}: it has been changed or damaged ({error}). {mend}.") from None
    return Results(tables, layout, manifest)
