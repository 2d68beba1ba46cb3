"""The range and shape of a model's parameter."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.models.structures import as_matrix
from riskstudy.numerics.matrices import is_covariance

N_EXAMPLES = 5


def params_at(params: Params, rows: int | slice | Array) -> dict[str, Any]:
    """Those of some `rows`, out of parameters drawn for each data set. One that the prior fixes stays as it is."""
    return {name: x[rows] if isinstance(x, np.ndarray) and x.ndim else x for name, x in params.items()}


def in_words(shape: tuple[int, ...]) -> str:
    """A shape as a message gives it: "one number", "3 numbers" or "2 × 2 numbers"."""
    return f"{' × '.join(map(str, shape))} numbers" if shape else "one number"


@dataclass(frozen=True)
class Parameter:
    """The range and shape of one of a model's parameters.

    Parameters
    ----------
    low, high : float
        The range of each coordinate.
    closed : bool
        Whether the truth may sit on a finite end of the range.
    shape : tuple of int
        () for a number, (p,) for a vector, (p, p) for a square matrix, and so on.
    example : array_like, optional
        A value that the model allows, for trial draws. Give one if the coordinates are tied together, as
        probabilities that add to 1 are. The default for a square matrix is positive definite where the range allows.
    positive_definite : bool
        Whether it is a covariance matrix. `[truth]` can then name a structure, and `target = "precision"` is the
        inverse of such a θ.
    default : float, optional
        Its true value, if `[truth]` may leave it out.

    Examples
    --------
    >>> import riskstudy as rs
    >>> rs.Parameter(low=0, shape=(2, 3)).size
    6
    """

    low: float = -np.inf
    high: float = np.inf
    closed: bool = False
    shape: tuple[int, ...] = ()
    example: Any = field(default=None, compare=False)
    positive_definite: bool = False
    default: float | None = None

    def __post_init__(self) -> None:
        lengths = self.shape if isinstance(self.shape, Iterable) else [self.shape]
        object.__setattr__(self, "shape", tuple(map(int, lengths)))
        if not self.low < self.high:
            raise InputError(f"a Parameter's low = {self.low:g} is not below its high = {self.high:g}. Swap them.")
        if self.positive_definite and (len(self.shape) != 2 or self.shape[0] != self.shape[1]):
            raise InputError(f"a positive definite Parameter cannot have the shape {self.shape}. Give it (p, p).")

    @property
    def size(self) -> int | None:
        """The number of coordinates of an array, or None for a number."""
        return math.prod(self.shape) if self.shape else None

    def examples(self) -> Array:
        """A small batch of values inside the range, which are distinct unless `example` is given."""
        shape = (N_EXAMPLES, *self.shape)
        if self.example is not None:
            return np.full(shape, self.example, dtype=float)
        steps = np.linspace(0.3, 0.7, math.prod(shape)).reshape(shape)
        if len(self.shape) == 2 and (p := self.shape[0]) == self.shape[1]:
            steps = (steps + steps.swapaxes(1, 2)) / 2 * np.where(np.eye(p), 1, 0.25 / p)
        if np.isfinite(self.low):
            return self.low + steps * (self.high - self.low if np.isfinite(self.high) else 1)
        return self.high - steps if np.isfinite(self.high) else steps

    def check(self, value: Any) -> Any:
        """`value` as a float or an array of floats, refused if it is not a possible true value."""
        values = np.asarray(as_matrix(value, self.shape[0]) if self.positive_definite else value, dtype=object)
        if len(self.shape) > 1 and values.shape not in ((), self.shape):
            raise InputError(f"this does not have the model's shape. Give {in_words(self.shape)}, as a list of rows.")
        if not all(issubclass(kind, int | float) and kind is not bool for kind in set(map(type, values.flat))):
            raise InputError(f'{value!r} is not a number. Give a number, or a factor as in "$name".')
        if values.shape not in ((), self.shape):
            wanted = "one number" if self.size is None else f"one number or a list of {self.size}"
            raise InputError(f"a list of {values.size} does not fit. Give {wanted}; a range goes in [grid].")
        values = values.astype(float)
        on_end = self.closed & np.isfinite(values) & ((values == self.low) | (values == self.high))
        if (outside := values[~(((self.low < values) & (values < self.high)) | on_end)]).size:
            raise InputError(f"{outside[0]:g} is outside the model's range. Keep it in {self.interval}.")
        if self.positive_definite and not is_covariance(values):
            raise InputError("this matrix is not symmetric and positive definite. Give a covariance matrix.")
        return np.full(self.shape, values, dtype=float) if self.shape else float(value)

    @property
    def interval(self) -> str:
        left = "[" if self.closed and self.low > -np.inf else "("
        right = "]" if self.closed and self.high < np.inf else ")"
        return f"{left}{self.low:g}, {self.high:g}{right}"
