"""Numbers that keep their distance from 0 and from 1 where floating point would round it away.

Under Beta(0.01, 0.01), a third of the draws round to 1, where the logit is infinite and not about 100. `NearEnd` is
an ordinary array of those rounded values that also knows log x and log(1 − x). Formulas such as `log(x / (1 - x))`
then come out right as they are written, in users' functions too.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from riskstudy.core.types import Array

Lazy: TypeAlias = Callable[[], Array]

_REARRANGING = (np.broadcast_to, np.moveaxis, np.reshape, np.ravel)
_POWERS: dict[np.ufunc, float] = {np.sqrt: 0.5, np.square: 2, np.reciprocal: -1, np.absolute: 1}
_LOG_BASES: dict[np.ufunc, float] = {np.log: 1, np.log2: np.log(2), np.log10: np.log(10)}


class NearEnd(np.ndarray):
    """Products, ratios, powers, 1 − x and indexing keep the logs, and logarithms use them.

    Any other operation sees only the rounded values. The logs are worked out only if they are asked for.
    """

    _log: Lazy | None = None
    """log |x|."""
    _rest: Callable[[], "NearEnd"] | None = None
    """1 − |x|."""
    _negated = False

    @classmethod
    def of(cls, values: Array, log: Lazy, rest: Lazy | None = None, log_rest: Lazy | None = None) -> "NearEnd":
        """`values`, with functions that give their logs, and perhaps 1 − values and the logs of that."""
        result = np.asarray(values).view(cls)
        result._log = log
        if rest and log_rest:
            result._rest = lambda: cls.of(rest(), log_rest, lambda: values, log)
        return result

    @classmethod
    @np.errstate(all="ignore")
    def from_line(cls, u: Array, odds: bool) -> "NearEnd":
        """The numbers whose log is u, or whose log odds is."""
        if not odds:
            return cls.of(np.exp(u), lambda: u)
        return cls.of(
            special.expit(u), lambda: special.log_expit(u), lambda: special.expit(-u), lambda: special.log_expit(-u)
        )

    def _rearranged(self, how: Callable[[Any], Any]) -> Any:
        values, log, rest = how(np.asarray(self)), self._log, self._rest
        if log is None or not isinstance(values, np.ndarray):
            return values
        result = NearEnd.of(values, lambda: how(np.broadcast_to(log(), self.shape)))
        result._rest, result._negated = rest and (lambda: rest()._rearranged(how)), self._negated
        return result

    def __getitem__(self, index: Any) -> Any:
        return self._rearranged(lambda part: part[index])

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return self._rearranged(lambda part: part.reshape(*shape, **options))

    def ravel(self, order: Any = "C") -> Any:
        return self._rearranged(lambda part: part.ravel())

    def transpose(self, *axes: Any) -> Any:
        return self._rearranged(lambda part: part.transpose(*axes))

    def __setitem__(self, index: Any, value: Any) -> None:
        self._log = self._rest = None
        super().__setitem__(index, value)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function in _REARRANGING and arguments and arguments[0] is self:
            return self._rearranged(lambda part: function(part, *arguments[1:], **options))
        return super().__array_function__(function, types, arguments, options)

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and options in ({}, {"dtype": float}):
            with np.errstate(all="ignore"):
                if (result := _with_logs(ufunc, *inputs)) is not None:
                    return result
        for changed in (*options.get("out", ()), *inputs[: method == "at"]):
            if isinstance(changed, NearEnd):
                changed._log = changed._rest = None
        if "out" in options:
            options["out"] = tuple(map(_plain, options["out"]))
        return getattr(ufunc, method)(*map(_plain, inputs), **options)


def each_of(values: Array) -> Any:
    """The rows of `values`, for a function of one at a time. Numbers are floats, but for any that rounding has hurt."""
    if not isinstance(values, NearEnd) or values.ndim > 1:
        return values
    plain = np.asarray(values)
    rows: list[Any] = list(plain)
    for row in np.flatnonzero((abs(plain) < 1e-190) | (abs(1 - plain) < 1e-9)):
        rows[row] = values[row, ...]
    return rows


def _plain(x: Any) -> Any:
    return np.asarray(x) if isinstance(x, NearEnd) else x


@np.errstate(all="ignore")
def _log_size(x: Any) -> Array:
    return x._log() if isinstance(x, NearEnd) and x._log else np.log(np.abs(_plain(x)))


def _rest_of(x: Any, negated: bool = False) -> NearEnd | None:
    """1 − x, or with `negated` 1 + x, if that is known better than subtraction would give it."""
    return x._rest() if isinstance(x, NearEnd) and x._rest and x._negated == negated else None


def _with_logs(ufunc: np.ufunc, x: Any, y: Any = None, *more: Any) -> Any:
    """The result of an operation that the logs bear on, or None for any other."""
    if more:
        return None
    if ufunc in _LOG_BASES:
        return np.where(np.less(_plain(x), 0), np.nan, _log_size(x) / _LOG_BASES[ufunc])
    if ufunc in _POWERS:
        return NearEnd.of(ufunc(_plain(x)), lambda: _POWERS[ufunc] * _log_size(x))
    if ufunc is np.power and isinstance(y, int | float) and y:
        return NearEnd.of(_plain(x) ** y, lambda: y * _log_size(x))
    if ufunc in (np.multiply, np.divide):
        sign = 1 if ufunc is np.multiply else -1
        return NearEnd.of(ufunc(_plain(x), _plain(y)), lambda: _log_size(x) + sign * _log_size(y))
    if ufunc is np.negative:
        result = NearEnd.of(-_plain(x), lambda: _log_size(x))
        result._rest, result._negated = x._rest, not x._negated
        return result
    if ufunc is np.log1p and (rest := _rest_of(x, negated=True)) is not None:
        return np.log(rest)
    if ufunc is special.logit and (rest := _rest_of(x)) is not None:
        return np.log(x) - np.log(rest)
    if ufunc is np.subtract and np.equal(_plain(x), 1).any() and (rest := _rest_of(y)) is not None:
        return rest if not np.ndim(x) and x == 1 else np.where(np.equal(x, 1), _plain(rest), _plain(x) - _plain(y))
    if ufunc is np.subtract and not np.ndim(y) and y == 1 and (rest := _rest_of(x)) is not None:
        return -rest
    return None
