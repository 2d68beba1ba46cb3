"""Filling in "$factor", and arithmetic on factors, anywhere in a config value."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from riskstudy.core.arithmetic import evaluate
from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.validated import plain

_FACTOR = re.compile(r"\$([^\W\d]\w*)((?:\.[^\W\d]\w*)*)")
_TEXT = ("label",)
"""Keys whose values are only ever text."""


def factors_in(value: Any) -> set[str]:
    """The names of the factors that `value` uses, at any depth."""
    if isinstance(value, str):
        return {name for name, _ in _FACTOR.findall(value)}
    if isinstance(value, Mapping):
        return {name for key, item in value.items() if key not in _TEXT for name in factors_in(item)}
    if isinstance(value, list | tuple):
        return {name for item in value for name in factors_in(item)}
    return set()


def filled(value: Any, factors: Mapping[str, Any]) -> Any:
    """`value` with each piece of text that holds a factor replaced by what it comes to."""
    if isinstance(value, str):
        return worked_out(value, factors) if _FACTOR.search(value) else value
    if isinstance(value, Mapping):
        return {key: item if key in _TEXT else _filled_at(key, item, factors) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [filled(item, factors) for item in value]
    return value


def _filled_at(key: str, value: Any, factors: Mapping[str, Any]) -> Any:
    try:
        return filled(value, factors)
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


@lru_cache(maxsize=1024)
def _references(text: str) -> tuple[str, dict[str, tuple[str, ...]]]:
    """`text` with a plain name for each factor, and the path that each name stands for."""
    paths: dict[str, tuple[str, ...]] = {}

    def rename(match: re.Match[str]) -> str:
        name = f"factor{len(paths)}"
        paths[name] = tuple(match[0][1:].split("."))
        return name

    return _FACTOR.sub(rename, text).strip(), paths


def worked_out(text: str, factors: Mapping[str, Any]) -> Any:
    """The value of a factor, or of arithmetic on factors."""
    expression, paths = _references(text)
    values = {name: _look_up(path, factors) for name, path in paths.items()}
    if expression in values:
        return values[expression]
    with located(f'"{text}"'):
        for word in re.findall(r"""(?<![\w$."'])[^\W\d]\w*(?![\w("'])""", text):
            if word in factors:
                raise InputError(f'a factor needs its dollar sign. Write "${word}".')
        result = plain(evaluate(expression, values))
        if result != result:
            raise InputError("this comes to NaN. Check the arithmetic, or leave the cell out with `when`.")
        return result


def _look_up(path: tuple[str, ...], factors: Mapping[str, Any]) -> Any:
    value: Any = factors
    for depth, key in enumerate(path):
        if not isinstance(value, Mapping) or key not in value:
            what = f'key in "${".".join(path[:depth])}" named' if depth else "factor"
            raise unknown(what, key, value if isinstance(value, Mapping) else ())
        value = value[key]
    return value
