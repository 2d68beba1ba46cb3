"""Data sets far beyond any that will be drawn: along fixed paths through the noise, the same for every seed.

An *axis* takes one variate into one of its tails and holds the others still, which shows how fast a loss grows there.
*Rays* leave the middle in all directions, where the parameters, the statistic and the target are made from at most
three numbers. They show what the losses beyond the largest one drawn could add to the risk.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, NoReturn

import numpy as np
from scipy import special

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.streams import any_noise
from riskstudy.engine.scenario import Scenario
from riskstudy.models.noise import Noise, Variate, normal_quantile
from riskstudy.models.protocols import noise_sds_of

SHALLOW = 2.0**-48
"""The least probability at which a user's code is tried. Just beyond it, 1 − p rounds to 1."""
SHELLS = 2.0 ** -np.array([*range(1, 25), *range(27, 49, 3)])
"""The probability beyond each point of a ray."""
_LIGHT = 2.0 ** -np.array([6, 12, 24, 36, 48, 96, 192, 330])
_ANY = 2.0 ** -np.array([2, 4, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64, 80])
_TOWARD_ZERO = 2.0 ** -np.array([0, 1, 2, 3, 4, 6, 8, 10, 13, 16, 20, 26, 33, 40])
_POINTS = len(_ANY)
_HIGHEST_ORDER = 1000
"""A tail that falls faster than this power is taken to be light."""
_MOST_TOGETHER = 3
"""Up to this many observations go out together, and then a majority, which a median needs before it follows."""


class ChosenNoise(Noise):
    """Noise whose variates are looked up. A model or prior that asks for a generator is refused."""

    def __init__(self, size: int, look_up: Callable[[Variate], Array], prefix: str = "") -> None:
        super().__init__(size)
        self._look_up, self._prefix = look_up, prefix

    def _values(self, variate: Variate) -> Array:
        if variate.quantile is None:
            self.rng(variate.name)
        return self._look_up(replace(variate, name=self._prefix + variate.name))

    def rng(self, name: str) -> NoReturn:
        raise InputError(
            "the model or the prior can only be drawn from, and not integrated over. "
            'Use method = "monte_carlo" or "sobol".'
        )

    each_rng = rng

    def independent(self, name: str) -> Noise:
        return ChosenNoise(self.size, self._look_up, f"{self._prefix}{name}/")


class Effort(NamedTuple):
    """How far to go, which depends on what a call of the rule costs and how far its arithmetic can be trusted."""

    deep: bool
    """Whether to go on to probabilities of 1e-99 or to stop at `SHALLOW`."""
    iterative: bool
    """Whether the rule searches or integrates, which can take very long on extreme data. It then meets only tails that
    fall like a power, and rays through normal noise."""
    normal_axes: bool
    most_for_rays: int
    """The most numbers for which rays are followed."""
    light_tails_only: bool = False
    """Whether to follow only the normal and gamma tails, and those far beyond any probability that a float holds."""

    @property
    def farthest(self) -> float:
        """The largest value of a variate, in interquartile ranges."""
        return 1e12 if self.deep else 1e8


class Paths(NamedTuple):
    """The noise of the data sets on all the axes, and then on all the rays."""

    noise: Noise
    log_probability: Array
    """(points, axes): of lying beyond each point, or NaN where an axis has no such point and so no data set."""
    on_rays: Array
    """(shells, rays): which points are near enough to be computed accurately, and so have a data set."""

    def on_axes(self, values: Array) -> Array:
        """Of `values` for the data sets, those on the axes, laid out like `log_probability`."""
        present = ~np.isnan(self.log_probability)
        laid_out = np.full(present.shape, np.nan)
        laid_out[present] = values[: present.sum()]
        return laid_out


def along(scenario: Scenario, truth: Params, noise: Noise) -> DataSets:
    """The data sets that chosen `noise` makes. Normal means take one variate a coordinate, unlike those drawn."""
    data_sets = DataSets(scenario, truth, noise)
    data_sets.rule_noise = any_noise(noise.size)
    if scenario.prior:
        data_sets.params = scenario.prior.draw(noise.independent("prior"))
    if (sds := noise_sds_of(scenario.model)) is not None:
        data_sets.statistic = data_sets.params["theta"] + sds * noise.normal(len(sds))
    return data_sets


def paths_for(scenario: Scenario, truth: Params, effort: Effort) -> Paths:
    """The paths of a scenario, which serve all its true values. `truth` is any of them."""
    example, held = any_noise(1), dict[Variate, Array]()
    trial = along(scenario, truth, ChosenNoise(1, lambda variate: held.setdefault(variate, example.of(variate))))
    _ = trial.statistic, trial.target
    axes_of = _far_axes if effort.light_tails_only else _axes
    axes = [(variate, *axis) for variate in held for axis in axes_of(variate, effort)]
    log_probability = np.array([logs for *_, logs in axes]).reshape(-1, _POINTS).T
    on_axes = ~np.isnan(log_probability)
    rays, on_rays = _rays(list(held), effort)
    count, n_ray_points = int(on_axes.sum()), int(on_rays.sum())
    random = any_noise(max(n_ray_points, 1))

    def look_up(variate: Variate) -> Array:
        width = variate.width or 1
        values, rows = np.empty((count + n_ray_points, width), order="F"), np.cumsum(on_axes).reshape(on_axes.shape) - 1
        values[:count] = example.of(variate)
        for axis, (moved, columns, _) in enumerate(axes):
            if moved == variate:
                values[rows[on_axes[:, axis], axis], : columns.shape[1]] = columns[on_axes[:, axis]]
        values[count:] = rays[variate][on_rays] if variate in rays else random.of(variate).reshape(-1, width)
        return values if variate.width else values[:, 0]

    return Paths(ChosenNoise(count + n_ray_points, look_up), log_probability, on_rays)


def _axes(variate: Variate, effort: Effort) -> Iterator[tuple[Array, Array]]:
    """For each axis of a variate, its first few columns at each point, and the log probability beyond."""
    assert variate.quantile
    light = _LIGHT[SHALLOW * (not effort.deep) <= _LIGHT]
    if variate.log_pdf:
        yield from _by_density(variate, effort)
    if effort.iterative:
        return
    if variate.quantile is normal_quantile:
        for sign in (1, -1) if effort.normal_axes else ():
            yield _padded(sign * special.ndtri(light)[:, None], np.log(light))
    elif shape := variate.gamma_shape:
        yield _padded(special.gammainccinv(shape, light)[:, None], np.log(light))
        small = special.gammaincinv(shape, 1 / 16) * _TOWARD_ZERO[5e-7 * (not effort.deep) < _TOWARD_ZERO]
        yield _padded(small[:, None], np.where(small > 1e-100, shape * np.log(small) - small, np.nan))
    else:
        width = variate.width or 1
        for together in sorted({*range(1, min(width, _MOST_TOGETHER) + 1), width // 2 + 1}):
            # Unequal shares, so that the observations are not tied.
            tails = np.outer(_ANY, np.geomspace(1, 0.25, max(together, _MOST_TOGETHER))[:together])
            lower, upper = tails[: None if effort.deep else -2], 1 - tails[:-2]
            for values in map(variate.quantile, (lower, upper)):
                # Near a finite end, values run into each other or underflow.
                apart = abs(np.diff(values, axis=0, prepend=np.inf)) > 1e-9 * abs(values)
                usable = (apart & (abs(values) > 1e-100) & _within_reach(variate, values, effort)).all(axis=1)
                logs = together * np.log(_ANY[: len(values)])
                yield _padded(values, np.where(np.logical_and.accumulate(usable), logs, np.nan))


def _far_axes(variate: Variate, effort: Effort) -> Iterator[tuple[Array, Array]]:
    """As `_axes`, with only the leading term of each log probability, which is all that counts so far out."""
    if variate.quantile is normal_quantile:
        scores = np.geomspace(4, 1e7, _POINTS)
        for sign in (1, -1):
            yield sign * scores[:, None], -np.square(scores) / 2
    elif shape := variate.gamma_shape:
        steps = np.geomspace(10, effort.farthest, _POINTS)
        yield (shape + 1) * steps[:, None], -(shape + 1) * steps


def _by_density(variate: Variate, effort: Effort) -> Iterator[tuple[Array, Array]]:
    """Axes that go on to the farthest values allowed. A t distribution shows its order only there, if that is high."""
    assert variate.quantile and variate.log_pdf
    low, middle, high = np.asarray(variate.quantile(np.array([0.25, 0.5, 0.75])))
    distances = (high - low or 1) * np.geomspace(10, effort.farthest, _POINTS)
    for values in (middle - distances, middle + distances):
        logs = variate.log_pdf(values) + np.log(distances)
        if logs[-1] > -_HIGHEST_ORDER * np.log(effort.farthest):
            for together in sorted({1, (variate.width or 1) // 2 + 1}):
                yield np.outer(values, np.linspace(1, 2, together)), together * logs


def _padded(values: Array, log_probability: Array) -> tuple[Array, Array]:
    missing = _POINTS - len(values)
    return np.vstack([values, np.zeros((missing, values.shape[1]))]), np.append(log_probability, [np.nan] * missing)


def _within_reach(variate: Variate, values: Array, effort: Effort) -> Array:
    """Beyond this, a rule's rounding errors would grow with the values, and pass for its own."""
    assert variate.quantile
    low, middle, high = variate.quantile(np.array([0.25, 0.5, 0.75]))
    return np.asarray(abs(values - middle) <= effort.farthest * (high - low or 1))


def _rays(variates: list[Variate], effort: Effort) -> tuple[dict[Variate, Array], Array]:
    """Each variate at every point, (shells, rays, width), from normal scores; and which points are within reach."""
    widths = [variate.width or 1 for variate in variates]
    allowed = not effort.iterative or all(variate.quantile is normal_quantile for variate in variates)
    if not (0 < (dimension := sum(widths)) <= effort.most_for_rays and allowed):
        return {}, np.zeros((len(SHELLS), 0), dtype=bool)
    scores = np.sqrt(special.chdtri(dimension, SHELLS))[:, None, None] * _directions(dimension)
    rays, usable = {}, np.ones(scores.shape[:2], dtype=bool)
    for variate, own in zip(variates, np.split(scores, np.cumsum(widths)[:-1], axis=-1), strict=True):
        assert variate.quantile
        rays[variate] = own if variate.quantile is normal_quantile else variate.quantile(special.ndtr(own))
        usable &= _within_reach(variate, rays[variate], effort).all(axis=-1)
    return rays, usable


def _directions(dimension: int) -> Array:
    """Unit vectors, evenly spread: on a sphere, by Fibonacci's spiral."""
    if dimension == 1:
        return np.array([[1.0], [-1.0]])
    steps = np.arange(8 * dimension) + 0.5
    if dimension == 2:
        return np.column_stack([np.cos(np.pi / 8 * steps), np.sin(np.pi / 8 * steps)])
    height, angle = 1 - 2 * steps / len(steps), np.pi * (1 + np.sqrt(5)) * steps
    return np.column_stack([height, *(np.sqrt(1 - height**2) * [np.cos(angle), np.sin(angle)])])
