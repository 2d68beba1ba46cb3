"""Arithmetic written in configs, with a fixed list of pure functions and no `eval`."""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import simpleeval

from riskstudy.core.errors import InputError, unknown

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "ceil": np.ceil,
    "cos": np.cos,
    "exp": np.exp,
    "expit": lambda x: np.exp(-np.logaddexp(0, -x)),
    "floor": np.floor,
    "log": lambda x: np.log(x),
    "log10": np.log10,
    "log2": np.log2,
    "logit": lambda x: np.log(x) - np.log1p(-x),
    "max": lambda *values: np.maximum.reduce(np.broadcast_arrays(*values)),
    "min": lambda *values: np.minimum.reduce(np.broadcast_arrays(*values)),
    "round": np.round,
    "sin": np.sin,
    "sqrt": np.sqrt,
}
CONSTANTS = {"pi": np.pi, "inf": np.inf, "true": True, "false": False}

# In floating point, a huge power overflows at once where whole numbers would fill the memory.
_OPERATORS = {
    key: simpleeval.DEFAULT_OPERATORS[key]
    for key in (ast.Sub, ast.Div, ast.FloorDiv, ast.Mod, ast.USub, ast.UAdd, ast.Not, ast.Add, ast.Mult)
} | {
    ast.Pow: np.float_power,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


@lru_cache(maxsize=1024)
def _parse(text: str) -> ast.expr:
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        raise InputError("this is not arithmetic. Check its brackets and signs, as in 2 * (a + b).") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.BitXor):
            raise InputError('"^" is not a power here. Write "**".')
        if isinstance(node, ast.Attribute):
            raise InputError(f'".{node.attr}" is not allowed. The functions are: {", ".join(FUNCTIONS)}.')
    return tree


def evaluate(text: str, names: Mapping[str, Any]) -> Any:
    """The value of the expression `text`, elementwise where `names` holds arrays."""
    evaluator = simpleeval.SimpleEval(_OPERATORS, FUNCTIONS, {**CONSTANTS, **names})
    try:
        with np.errstate(all="ignore"):
            return evaluator.eval(text, _parse(text))
    except InputError:
        raise
    except simpleeval.NameNotDefined as error:
        raise unknown("name", error.name, [*names, *CONSTANTS]) from None
    except simpleeval.FunctionNotDefined as error:
        raise unknown("function", error.func_name, FUNCTIONS) from None
    except (simpleeval.InvalidExpression, ArithmeticError, TypeError, ValueError, LookupError) as error:
        raise InputError(f"this cannot be worked out: {error}.") from None
