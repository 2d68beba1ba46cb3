"""Arithmetic written in configs, with a fixed list of pure functions and no `eval`."""

import ast
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

import numpy as np
import simpleeval

from riskstudy.core.errors import InputError, unknown


def _of_one(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, refusing a second argument, which NumPy would write to."""
    return lambda x: function(x)


def _across(reduce: Callable[..., Any]) -> Callable[..., Any]:
    """`reduce` over several arguments, or over the coordinates (axis 0) of a single one."""
    return lambda *values: reduce(np.broadcast_arrays(*values) if len(values) > 1 else values[0], axis=0)


def _in_decimal(exact: Callable[[Decimal, Decimal], Decimal], otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """An operation that treats two short decimals as written, so that 0.1 + 0.2 is 0.3 and 100 * 0.07 is 7."""

    def operate(a: Any, b: Any) -> Any:
        if (isinstance(a, float) or isinstance(b, float)) and _is_short(a) and _is_short(b):
            return np.float64(exact(Decimal(repr(float(a))), Decimal(repr(float(b)))))
        return otherwise(a, b)

    return operate


def _power(a: Any, b: Any) -> Any:
    """`**` is quick on arrays, but its last digit depends on the processor, which a stream's key must not."""
    return a.astype(float, copy=False) ** b if isinstance(a, np.ndarray) else np.float_power(a, b)


def _is_short(value: Any) -> bool:
    return isinstance(value, int | float) and 0 < abs(value) < 1e100 and float(f"{value:.14g}") == value


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _of_one(getattr(np, name)) for name in ("abs", "ceil", "cos", "exp", "floor", "sin", "sqrt")},
    **{name: _of_one(getattr(np, name)) for name in ("log", "log10", "log2")},
    **{name: _across(getattr(np, name)) for name in ("max", "mean", "min", "sum")},
    "expit": lambda x: np.exp(-np.logaddexp(0, -x)),
    "logit": lambda x: np.log(x) - np.log1p(-x),
    "round": np.round,
}
CONSTANTS = {"pi": np.pi, "inf": np.inf, "true": True, "false": False}

# Sums, products and powers are in floating point: a huge one overflows, where whole numbers would fill the memory.
_OPERATORS = {
    ast.Add: _in_decimal(operator.add, partial(np.add, dtype=float)),
    ast.Sub: _in_decimal(operator.sub, operator.sub),
    ast.Mult: _in_decimal(operator.mul, partial(np.multiply, dtype=float)),
    ast.Div: _in_decimal(operator.truediv, operator.truediv),
    ast.FloorDiv: operator.floordiv,
    ast.Mod: np.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


class _Memberships(ast.NodeTransformer):
    """Spells out `a in [b, c]` as `a == b or a == c`."""

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        (test, *more), among = node.ops, node.comparators[0]
        if more or not isinstance(test, ast.In | ast.NotIn) or not isinstance(among, ast.List | ast.Tuple):
            return node
        tests = [ast.Compare(node.left, [ast.Eq()], [item]) for item in among.elts]
        found = ast.BoolOp(ast.Or(), [ast.Constant(False), *tests])
        return found if isinstance(test, ast.In) else ast.UnaryOp(ast.Not(), found)


@lru_cache(maxsize=1024)
def parse(text: str) -> ast.expr:
    """The tree of the expression `text`. It is shared, so leave it unchanged."""
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        raise InputError("this is not arithmetic. Check its brackets and signs, as in 2 * (a + b).") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.BitXor):
            raise InputError('"^" is not a power here. Write "**".')
        if isinstance(node, ast.Attribute):
            raise InputError(f'".{node.attr}" is not allowed. The functions are: {", ".join(FUNCTIONS)}.')
    spelt_out: ast.expr = _Memberships().visit(tree)
    return spelt_out


def names_in(tree: ast.AST) -> set[str]:
    """The names in an expression that are neither functions nor constants."""
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in called} - CONSTANTS.keys()


def as_number(value: Any) -> Any:
    """What text such as "1 / sqrt(20)" comes to, in a list too. Anything else is returned as it is."""
    if isinstance(value, list | tuple):
        return tuple(map(as_number, value))
    if isinstance(value, str):
        with suppress(InputError):
            if not isinstance(parse(value), ast.Constant) and isinstance(number := evaluate(value, {}), float):
                return float(number)
    return value


def evaluate(text: str, names: Mapping[str, Any]) -> Any:
    """The value of the expression `text`, elementwise where `names` holds arrays."""
    evaluator = simpleeval.SimpleEval(_OPERATORS, FUNCTIONS, {**CONSTANTS, **names})
    try:
        with np.errstate(all="ignore"):
            return evaluator.eval(text, parse(text))
    except InputError:
        raise
    except simpleeval.NameNotDefined as error:
        raise unknown("name", error.name, [*names, *CONSTANTS]) from None
    except simpleeval.FunctionNotDefined as error:
        raise unknown("function", error.func_name, FUNCTIONS) from None
    except (simpleeval.InvalidExpression, ArithmeticError, TypeError, ValueError, LookupError) as error:
        raise InputError(f"this cannot be worked out: {error}.") from None
    finally:
        evaluator.names = {}  # It refers to itself, so it would hold the arrays until the collector came by.
