"""Results on disk: a CSV file for each table, and a manifest that describes them."""

import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path

from riskstudy.core.errors import InputError
from riskstudy.study.layout import Layout
from riskstudy.study.results import Results
from riskstudy.study.table import Table

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


def write_results(results: Results, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in results.tables.items():
        table.write(folder / f"{name}.csv")
    manifest = {
        "format_version": FORMAT_VERSION,
        **results.manifest,
        "layout": asdict(results.layout),
        "tables": {name: table.types for name, table in results.tables.items()},
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def read_results(folder: str | PathLike[str]) -> Results:
    """The results that a run stored in `folder`."""
    path = Path(folder) / MANIFEST
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
        version = manifest.pop("format_version")
        if version > FORMAT_VERSION:
            raise InputError(f"{path}: format {version} is from a later riskstudy. Upgrade to read it.")
        layout, tables = Layout(**manifest.pop("layout")), {}
        for name, types in manifest.pop("tables").items():
            path = path.with_name(f"{name}.csv")
            tables[name] = Table.read(path, types)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a folder that `riskstudy run` wrote.") from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: it has been changed or damaged ({error}). Run the study again.") from None
    return Results(tables, layout, manifest)
