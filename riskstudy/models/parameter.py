"""The range and shape of a model's parameter."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params


def params_at(params: Params, rows: int | slice | Array) -> dict[str, Any]:
    """Those of some `rows`, out of parameters drawn for each data set. One that the prior fixes stays as it is."""
    return {name: value[rows] if np.ndim(value) else value for name, value in params.items()}


@dataclass(frozen=True)
class Parameter:
    low: float = -np.inf
    high: float = np.inf
    closed: bool = False
    """Whether the truth may sit on a finite end of the range."""
    size: int | None = None
    """The number of coordinates of a vector, or None for a number."""

    @property
    def rank(self) -> int:
        """The number of axes of one value."""
        return int(self.size is not None)

    def check(self, value: Any) -> Any:
        """`value` as a float or a vector of floats, refused if it is not a possible true value."""
        values = np.asarray(value, dtype=object)
        if not all(isinstance(item, int | float) and not isinstance(item, bool) for item in values.flat):
            raise InputError(f'{value!r} is not a number. Give a number, or a factor as in "$name".')
        if values.shape not in ((), (self.size,)):
            wanted = "one number" if self.size is None else f"one number or a list of {self.size}"
            raise InputError(f"a list of {values.size} does not fit. Give {wanted}; a range goes in [grid].")
        for item in values.flat:
            inside = self.low < item < self.high or (self.closed and item in (self.low, self.high))
            if not inside or abs(item) == np.inf:
                raise InputError(f"{item:g} is outside the model's range. Keep it in {self.interval}.")
        return float(value) if self.size is None else np.full(self.size, values, dtype=float)

    @property
    def interval(self) -> str:
        left = "[" if self.closed and self.low > -np.inf else "("
        right = "]" if self.closed and self.high < np.inf else ")"
        return f"{left}{self.low:g}, {self.high:g}{right}"
