"""Values that a config takes from a file, as in `{ file = "data.csv", column = "sd" }`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from riskstudy.core.errors import InputError, unknown
from riskstudy.study.datafile.formats import read_table

_SELECTORS = ("column", "columns", "variance")
_KEYS = ("file", *_SELECTORS, "decimal", "sheet")


def names_column(value: object) -> bool:
    """Whether a config value stands for numbers in a file."""
    return isinstance(value, Mapping) and "file" in value and "use" not in value


def column_value(spec: Mapping[str, Any], folder: Path, is_sd: bool = False) -> tuple[Any, ...]:
    """A `column` of a file in `folder`, the rows of several `columns`, or the roots of a `variance` column."""
    for key in spec:
        if key not in _KEYS:
            raise unknown("key", key, _KEYS)
    names = spec.get("columns", [spec.get("column", spec.get("variance"))])
    texts = isinstance(names, list | tuple) and names and all(isinstance(name, str) for name in names)
    if len(spec.keys() & _SELECTORS) != 1 or not texts or not isinstance(spec.get("file"), str | Path):
        raise InputError('write { file = "data.csv", column = "name" }, or columns = ["a", "b"] for a matrix.')
    table = read_table(folder / spec["file"], names, spec.get("decimal"), names, spec.get("sheet"))
    if "columns" in spec:
        return tuple(zip(*(table.numbers(name).tolist() for name in names), strict=True))
    if is_sd or "variance" in spec:
        return tuple(table.sds(names[0], "variance" in spec, ('column = "{}"', 'variance = "{}"')).tolist())
    return tuple(table.numbers(names[0]).tolist())
