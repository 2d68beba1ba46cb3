"""Results on disk: a CSV file for each table, a manifest that describes them, and perhaps a report."""

import json
from collections.abc import Callable
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from riskstudy.core.errors import InputError
from riskstudy.study.folder import MANIFEST, Folder
from riskstudy.study.layout import Layout
from riskstudy.study.results import Results
from riskstudy.study.table import Table

FORMAT_VERSION = 1

Reporter: TypeAlias = Callable[[Results, Path], object]
"""Writes the files of a report into a folder."""


def store(results: Results, folder: Folder, report: Reporter | None = None) -> None:
    """Replace the results in `folder`, and any report of them. If the report fails, the tables go without it."""

    def publish(report: Reporter | None) -> None:
        staging = folder.stage()
        if report:
            report(results, staging)
        for name, table in results.tables.items():
            table.write(staging / f"{name}.csv")
        folder.publish(_manifest(results))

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
        report(results, held.stage())
        held.publish(_manifest(results), keeping=[f"{name}.csv" for name in results.tables])
    return results


def _manifest(results: Results) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        **results.manifest,
        "layout": asdict(results.layout),
        "tables": {name: table.types for name, table in results.tables.items()},
    }


def read_results(folder: str | PathLike[str]) -> Results:
    """The results that a run stored in `folder`."""
    if (stopped := Folder(Path(folder))).unsettled:
        with stopped:
            pass
    path = manifest_path = Path(folder) / MANIFEST
    try:
        text = path.read_text(encoding="utf-8")
        manifest = json.loads(text)
        version = manifest.pop("format_version")
        if version > FORMAT_VERSION:
            raise InputError(f"{path}: format {version} is from a later riskstudy. Upgrade to read it.")
        manifest.pop("files", None)
        layout, tables = Layout(**manifest.pop("layout")), {}
        for name, types in manifest.pop("tables").items():
            path = path.with_name(f"{name}.csv")
            tables[name] = Table.read(path, types)
        if manifest_path.read_text(encoding="utf-8") != text:
            return read_results(folder)  # A run replaced them meanwhile.
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a folder that `riskstudy run` wrote.") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: it has been changed or damaged ({error}). Run the study again.") from None
    return Results(tables, layout, manifest)
