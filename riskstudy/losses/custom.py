"""A user's function as a loss."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from riskstudy.core.errors import InputError
from riskstudy.core.functions import Function
from riskstudy.core.privacy import masked
from riskstudy.core.types import Array, Limit
from riskstudy.distributions.base import Distribution
from riskstudy.losses.base import Loss, asked_for, check_shapes
from riskstudy.losses.search import expected_losses
from riskstudy.models.base import Model
from riskstudy.models.batches import copied, stacked
from riskstudy.models.parameter import params_at
from riskstudy.models.target import Target
from riskstudy.numerics.near_end import each_of


class _Raised(InputError):
    """The user's function raised an error of its own."""


class CustomLoss(Loss):
    """Your own function of (target, action), for one data set or a batch. Other options reach it as keywords.

    It may also name `data`, `decision` and any true value. Its Bayes action is found by a numerical search.
    """

    wraps_function: ClassVar[bool] = True
    nonnegative: ClassVar[bool] = False
    numerical: ClassVar[bool] = True

    function: Function
    options: dict[str, Any]
    vectorized: bool = False
    """It takes a batch of targets and a batch of actions along axis 0, and returns one loss for each."""
    scores: str | tuple[str, ...] = "estimate"
    """The part of a decision that is the action, or a list of parts, which it then gets as a tuple."""
    actions: tuple[Limit, Limit] = (-np.inf, np.inf)
    """The range in which to look for the Bayes action."""

    @model_validator(mode="after")
    def _can_be_called(self) -> Self:
        # Only a study knows which of its other arguments are true values.
        further = list(self.function.signature.parameters.values())[2:] if self.function.signature else []
        keywords = [x.name for x in further if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY)]
        self.function.check_call(2, dict.fromkeys(keywords) | self.options)
        if not self.reads or "predictive" in self.reads:
            raise InputError('scores names the numbers in a decision, such as "estimate" or ["lower", "upper"].')
        if not self.actions[0] < self.actions[1]:
            raise InputError("actions is empty. Give [low, high] with low below high.")
        return self

    @property
    def reads(self) -> tuple[str, ...]:  # type: ignore[override]
        return (self.scores,) if isinstance(self.scores, str) else self.scores

    @property
    def name(self) -> str:
        listed = ", ".join(f"{key}={value}" for key, value in masked(self.spec()["options"]).items())
        name = self.function.name.strip("<>")
        return self.label or (f"{name}({listed})" if listed else name)

    def sees(self, model: Model) -> tuple[str, ...]:
        return tuple(name for name in asked_for(self.function.signature, model) if name not in self.options)

    def check(self, target: Target) -> None:
        """Try it on made-up values, which it may refuse, to see whether it keeps its side of the contract."""
        self.function.check_call(2, self.options, offered=(seen := self.sees(target.model)))
        if seen:  # It is tried with each estimator instead, on drawn data.
            return
        theta = target.examples()
        try:
            self(theta, self._pack([theta[::-1] * (1 + index / 8) for index in range(len(self.reads))]))
        except _Raised:
            return

    @property
    def _action_limits(self) -> tuple[float, float]:
        return self.actions

    def __call__(self, theta: Array, action: Any) -> Array:
        return self._seeing(theta, action, {})

    def _seeing(self, theta: Array, action: Any, seen: Mapping[str, Array]) -> Array:
        parts = [np.asarray(part) for part in (action if len(self.reads) > 1 else [action])]
        for name, part in zip(self.reads, parts, strict=True):
            if name in ("estimate", "lower", "upper"):
                check_shapes(theta, part)
        rows = len(parts[0])
        whole = (rows, *np.shape(theta)) if np.ndim(theta) < parts[0].ndim else np.shape(theta)
        # Views from broadcast_to are read-only.
        thetas, parts = np.broadcast_to(theta, whole), [np.broadcast_to(part, part.shape) for part in parts]
        losses = self._losses(thetas, parts, seen)
        for row in (0, rows - 1)[: rows - 1]:
            one = slice(row, row + 1)
            alone = self._losses(thetas[one], [part[one] for part in parts], params_at(seen, one))[0]
            if not np.isclose(alone, losses[row], rtol=1e-8, atol=0, equal_nan=True):
                cause = "mixes rows or is random. Work along axis 1" if self.vectorized else "is random. Take that out"
                raise InputError(f"the loss {self.function!r} gave two answers for one data set, so it {cause}.")
        # Where an estimator failed there is no loss, whatever the function makes of NaN.
        failed = np.isnan(sum(np.abs(part, dtype=float).reshape(rows, -1).sum(axis=1) for part in parts))
        return np.where(failed, np.nan, losses)

    @np.errstate(all="ignore")
    def _losses(self, thetas: Array, parts: list[Array], seen: Mapping[str, Array] | None = None) -> Array:
        call = partial(self.function.call, **self.options) if self.options else self.function.call
        if seen and self.vectorized:
            call = partial(call, **{name: stacked(batch) for name, batch in seen.items()})
        elif seen:
            call = partial(_with_next, call, tuple(seen), zip(*map(copied, seen.values()), strict=True))
        try:
            if self.vectorized:
                results = call(thetas, self._pack(parts))
            else:
                results = _each(call, each_of(thetas), zip(*parts, strict=True) if len(parts) > 1 else parts[0])
        except Exception as error:
            if "read-only" in str(error):
                raise InputError(f"the loss {self.function!r} changes its arguments. Work on a copy.") from error
            raise _Raised(f"the loss {self.function!r} failed: {type(error).__name__}: {error}") from error
        try:
            losses = np.asarray(results)
        except ValueError:
            losses = np.array(None)
        if losses.dtype.kind not in "biuf" or losses.shape != (len(thetas),):
            shape = losses.shape if self.vectorized else losses.shape[1:]
            got = f"shape {shape}" if losses.dtype.kind in "biuf" else "something that is not a number"
            wanted = f"one number for each of the batch's {len(thetas)} rows" if self.vectorized else "one number"
            raise InputError(f"the loss {self.function!r} returned {got}. Return {wanted}, summed over coordinates.")
        return losses.astype(float, copy=False)

    def expected(self, posterior: Distribution, action: Any) -> Array:
        parts = action if len(self.reads) > 1 else [action]
        return expected_losses(self._losses, posterior)([np.asarray(part, dtype=float) for part in parts], 1e-9)


def _with_next(call: Callable[..., Any], names: tuple[str, ...], rows: Iterator[Any], theta: Any, action: Any) -> Any:
    """One call, with the next of `rows` as keywords."""
    return call(theta, action, **dict(zip(names, next(rows), strict=True)))


def _each(call: Callable[..., Any], thetas: Array, actions: Any) -> list[Any]:
    """The function at each pair. Where Python's own arithmetic overflows, the loss is infinite."""
    losses: list[Any] = []
    results = map(call, thetas, actions)
    while True:
        try:
            losses.extend(results)
            return losses
        except OverflowError:
            losses.append(np.inf)
