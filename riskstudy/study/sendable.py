"""Results that can be sent to others: with no secret, and no path outside the study's folder."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from riskstudy.core.privacy import Redactor, masked, texts_in, with_texts
from riskstudy.study.layout import Layout
from riskstudy.study.results import Results


def sendable(tables: Mapping[str, pd.DataFrame], layout: Layout, manifest: Mapping[str, Any], folder: Path) -> Results:
    """The results of a study in `folder`, with their config and messages redacted, and paths in names shortened."""
    config = manifest["config"]
    redactor = Redactor(folder, config)
    if paths := _short_forms(filter(_is_path, texts_in(config)), redactor):
        # A path that is a level, or an option of a loss, is part of names all through the tables.
        def shortened(text: str) -> str:
            for path, short in paths.items():
                text = text.replace(path, short)
            return text

        layout, config = Layout(**with_texts(asdict(layout), shortened)), with_texts(config, shortened)
        tables = {name: _changed(table, table.columns, shortened) for name, table in tables.items()}
    messages = [] if "message" in config["grid"] else ["message"]
    tables = {name: _changed(table, messages, redactor) for name, table in tables.items()}
    return Results(tables, layout, {**manifest, "config": with_texts(masked(config), redactor, keys=False)})


def _is_path(text: str) -> bool:
    return len((path := Path(text)).parts) > 2 and path.is_absolute()


def _short_forms(paths: Iterable[str], redactor: Redactor) -> dict[str, str]:
    """Longest first. Files of one name in different folders are numbered, so that levels stay distinct."""
    found: dict[str, str] = {}
    for path in sorted(set(paths), key=lambda path: (-len(path), path)):
        short = redactor(path)
        found[path] = f"{short} ({len(found) + 1})" if short in found.values() else short
    return found


def _changed(table: pd.DataFrame, columns: Iterable[str], change: Callable[[str], str]) -> pd.DataFrame:
    texts = [table[name] for name in columns if len(table) and name in table and table[name].dtype.kind == "O"]
    once = cache(lambda value: change(value) if isinstance(value, str) else value)
    new = {str(column.name): column.map(once).astype(column.dtype) for column in texts}
    return table.assign(**new) if new else table
