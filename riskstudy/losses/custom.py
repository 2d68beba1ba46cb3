"""A user's function as a loss."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from riskstudy.core.errors import InputError
from riskstudy.core.functions import Function
from riskstudy.core.types import Array, Limit
from riskstudy.distributions.adaptive import integrator
from riskstudy.distributions.base import Distribution
from riskstudy.losses.base import Loss, check_shapes
from riskstudy.losses.search import candidates, least
from riskstudy.models.target import Target

_SEARCHABLE = {("estimate",), ("reject",), ("lower", "upper")}
_MOST_SWEEPS = 50


class _Raised(InputError):
    """The user's function raised an error of its own."""


class CustomLoss(Loss):
    """Your own function of (target, action), for one data set or a batch. Other options reach it as keywords.

    Its Bayes action is found by a numerical search.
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
        self.function.check_call(2, self.options)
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
        listed = ", ".join(f"{key}={value}" for key, value in self.spec()["options"].items())
        name = self.function.name.strip("<>")
        return self.label or (f"{name}({listed})" if listed else name)

    def check(self, target: Target) -> None:
        """Try it on made-up values, which it may refuse, to see whether it keeps its side of the contract."""
        theta = target.examples()
        try:
            self(theta, self._pack([theta[::-1] * (1 + index / 8) for index in range(len(self.reads))]))
        except _Raised:
            return

    def _pack(self, parts: list[Any]) -> Any:
        return tuple(parts) if len(self.reads) > 1 else parts[0]

    def __call__(self, theta: Array, action: Any) -> Array:
        parts = [np.asarray(part) for part in (action if len(self.reads) > 1 else [action])]
        for name, part in zip(self.reads, parts, strict=True):
            if name in ("estimate", "lower", "upper"):
                check_shapes(theta, part)
        rows = len(parts[0])
        whole = (rows, *np.shape(theta)) if np.ndim(theta) < parts[0].ndim else np.shape(theta)
        # Views from broadcast_to are read-only.
        thetas, parts = np.broadcast_to(theta, whole), [np.broadcast_to(part, part.shape) for part in parts]
        losses = self._losses(thetas, parts)
        for row in (0, rows - 1)[: rows - 1]:
            alone = self._losses(thetas[row : row + 1], [part[row : row + 1] for part in parts])[0]
            if not np.isclose(alone, losses[row], rtol=1e-8, atol=0, equal_nan=True):
                cause = "mixes rows or is random. Work along axis 1" if self.vectorized else "is random. Take that out"
                raise InputError(f"the loss {self.function!r} gave two answers for one data set, so it {cause}.")
        # Where an estimator failed there is no loss, whatever the function makes of NaN.
        failed = np.isnan(sum(np.abs(part, dtype=float).reshape(rows, -1).sum(axis=1) for part in parts))
        return np.where(failed, np.nan, losses)

    @np.errstate(all="ignore")
    def _losses(self, thetas: Array, parts: list[Array]) -> Array:
        call = partial(self.function.call, **self.options) if self.options else self.function.call
        try:
            if self.vectorized:
                results = call(thetas, self._pack(parts))
            else:
                results = _each(call, thetas, zip(*parts, strict=True) if len(parts) > 1 else parts[0])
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

    def check_searchable(self) -> None:
        if self.reads not in _SEARCHABLE:
            raise InputError(
                f'a Bayes action can be found for "estimate", "reject" or ["lower", "upper"], but the loss '
                f"{self.function!r} scores {list(self.reads)}. Change scores, or choose another estimator."
            )

    def _at_nodes(self, values: Array, parts: list[Array]) -> Array:
        """The loss at (nodes, batch) values of the target, of one action a row."""
        values = np.broadcast_to(values, (len(values), len(parts[0]), *values.shape[2:]))
        tiled = [np.broadcast_to(part, (len(values), *part.shape)).reshape(-1, *part.shape[1:]) for part in parts]
        thetas = values.reshape(-1, *values.shape[2:]).view()
        thetas.flags.writeable = False
        return self._losses(thetas, tiled).reshape(values.shape[:2])

    def _objective(self, posterior: Distribution) -> Callable[[list[Array], float], Array]:
        """Maps the parts of an action, and a relative tolerance, to the expected loss."""
        if len(posterior.shape) > 1:
            points = posterior.points()
            return lambda parts, tolerance: points.average(self._at_nodes(points.values, parts))
        integrate = integrator(posterior)
        return lambda parts, tolerance: integrate(partial(self._at_nodes, parts=parts), parts[0], tolerance)

    def expected(self, posterior: Distribution, action: Any) -> Array:
        parts = action if len(self.reads) > 1 else [action]
        return self._objective(posterior)([np.asarray(part, dtype=float) for part in parts], 1e-9)

    @np.errstate(all="ignore")
    def bayes_action(self, posterior: Distribution) -> Any:
        self.check_searchable()
        objective, rows = self._objective(posterior), len(posterior)
        if self.reads == ("reject",):
            return np.heaviside(objective([np.zeros(rows)], 1e-9) - objective([np.ones(rows)], 1e-9), 1.0)

        # The numbers that make up the action are improved one at a time, until a sweep moves none of them.
        starts = [posterior.median()] if len(self.reads) == 1 else posterior.interval(0.5)
        action = np.clip(np.stack(starts), *self.actions).reshape(len(starts), rows, -1)
        others = candidates(posterior, self.actions).reshape(-1, *action.shape[1:])
        low, high = posterior.interval(0.9999)
        settled, moving = 1e-5 * (high - low).reshape(rows, -1), np.ones(rows, dtype=bool)

        def moved_to(points: Array, part: int, coordinate: int, tolerance: float) -> Array:
            trial = action.copy()
            trial[part, :, coordinate] = points
            return objective(list(trial.reshape(-1, *posterior.shape)), tolerance)

        for _ in range(_MOST_SWEEPS):
            before = action.copy()
            for part, coordinate in np.ndindex(len(action), action.shape[2]):
                along = partial(moved_to, part=part, coordinate=coordinate)
                tried = others[..., coordinate]
                found = least(partial(along, tolerance=1e-9), tried, self.actions, partial(along, tolerance=1e-3))
                action[part, moving, coordinate] = found[moving]
            moving &= (abs(action - before) > settled).any(axis=(0, 2)) & (action[:, 0].size > 1)
            if not moving.any():
                break
        action[:, moving] = np.nan
        return self._pack(list(action.reshape(-1, *posterior.shape)))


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
