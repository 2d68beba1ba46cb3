"""Filling in "$factor", and arithmetic on factors, anywhere in a config value."""

import ast
import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations
from typing import Any

from riskstudy.core.arithmetic import evaluate, names_in, parse
from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.validated import only_numbers, plain

_FACTOR = re.compile(r"\$([^\W\d]\w*)((?:\.[^\W\d]\w*)*)")
_TEXT = ("label",)
"""Keys whose values are only ever text."""
_FORMULAS = ("weight",)
"""Keys whose values may be formulas in the parameters."""


@dataclass(frozen=True)
class NamedValue:
    """The value of a level that has a name. Compared with text, it stands for its name too."""

    name: str
    value: Any

    def __eq__(self, other: object) -> bool:
        return other in (self.name, self.value)


def factors_in(value: Any) -> set[str]:
    """The names of the factors that `value` uses, at any depth."""
    if isinstance(value, str):
        return {name for name, _ in _FACTOR.findall(value)}
    if isinstance(value, Mapping):
        return {name for key, item in value.items() if key not in _TEXT for name in factors_in(item)}
    if isinstance(value, list | tuple) and not only_numbers(value):
        return {name for item in value for name in factors_in(item)}
    return set()


def filled(value: Any, factors: Mapping[str, Any]) -> Any:
    """`value` with each piece of text that holds a factor replaced by what it comes to."""
    if isinstance(value, str):
        return worked_out(value, factors) if _FACTOR.search(value) else value
    if isinstance(value, Mapping):
        return {key: item if key in _TEXT else _filled_at(key, item, factors) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(value) if only_numbers(value) else [filled(item, factors) for item in value]
    return value


def _filled_at(key: str, value: Any, factors: Mapping[str, Any]) -> Any:
    try:
        return (formula if key in _FORMULAS else filled)(value, factors)
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def formula(value: Any, factors: Mapping[str, Any]) -> Any:
    """As `filled`, but text that also names parameters stays a formula in them: "theta[$k]" becomes "theta[1]"."""
    if not isinstance(value, str) or not _FACTOR.search(value):
        return filled(value, factors)
    expression, paths = _references(value)
    values = _values(value, factors)
    if names_in(tree := parse(expression)) <= paths.keys():
        return worked_out(value, factors)
    with located(f'"{value}"'):
        return ast.unparse(_Numbers(values).visit(deepcopy(tree)))


class _Numbers(ast.NodeTransformer):
    """Replaces each part of an expression that holds factors alone with the number that it comes to."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, ast.expr) or not set() < names_in(node) <= self._values.keys():
            return self.generic_visit(node)
        number = plain(evaluate(ast.unparse(node), self._values))
        if not isinstance(number, int | float) or number != number:
            raise InputError(f"{number!r} cannot stand in a formula. Use a factor whose levels are numbers.")
        return parse(repr(number))


@lru_cache(maxsize=1024)
def _references(text: str) -> tuple[str, dict[str, tuple[str, ...]]]:
    """`text` with a plain name for each factor, and the path that each name stands for."""
    paths: dict[str, tuple[str, ...]] = {}

    def rename(match: re.Match[str]) -> str:
        name = f"factor{len(paths)}"
        paths[name] = tuple(match[0][1:].split("."))
        return name

    return _FACTOR.sub(rename, text).strip(), paths


@lru_cache(maxsize=1024)
def _compared(text: str) -> tuple[tuple[str, str], ...]:
    """Each factor in `text` that is tested for equality with some text: its plain name, and that text."""
    expression, paths = _references(text)
    with located(f'"{text}"'):
        tests = [node for node in ast.walk(parse(expression)) if isinstance(node, ast.Compare)]
    return tuple(
        (factor.id, other.value)
        for test in tests
        for factor, other in permutations([test.left, *test.comparators], 2)
        if isinstance(test.ops[0], ast.Eq | ast.NotEq)
        and (isinstance(factor, ast.Name) and len(paths.get(factor.id, ())) == 1)
        and (isinstance(other, ast.Constant) and isinstance(other.value, str))
    )


def levels_named(text: str) -> list[tuple[str, str]]:
    """The factors that `text` compares with some text, each with that text."""
    return [(_references(text)[1][name][0], level) for name, level in _compared(text)]


def _values(text: str, factors: Mapping[str, Any]) -> dict[str, Any]:
    paths = _references(text)[1]
    values = {name: _look_up(path, factors) for name, path in paths.items()}
    return values | {name: factors[paths[name][0]] for name, _ in _compared(text)}


def worked_out(text: str, factors: Mapping[str, Any]) -> Any:
    """The value of a factor, or of arithmetic on factors."""
    expression, values = _references(text)[0], _values(text, factors)
    if expression in values:
        return values[expression]
    with located(f'"{text}"'):
        for word in re.findall(r"""(?<![\w$."'])[^\W\d]\w*(?![\w("'])""", text):
            if word in factors:
                raise InputError(f'a factor needs its dollar sign. Write "${word}".')
        for name in sorted(names_in(parse(expression)) - values.keys()):
            if name.endswith(tuple(values)):
                raise InputError("a factor cannot be joined to other text. Put the whole text in its levels.")
            raise InputError(f'"{name}" is not a factor. Add it under [grid] and write "${name}".')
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
        value = value.value if isinstance(value, NamedValue) else value
    return value
