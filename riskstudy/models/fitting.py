"""The MLE and the Fisher information of a model that has only a sampler and a likelihood."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import scipy

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.models.base import Model
from riskstudy.models.coordinates import Coordinates
from riskstudy.models.parameter import Parameter
from riskstudy.numerics.mode import find_mode
from riskstudy.numerics.mode_search import mode_search
from riskstudy.numerics.peaks import climb, highest_of_rows
from riskstudy.numerics.unconstrain import UnconstrainingTransform

LogLikelihood: TypeAlias = Callable[[Any, Params], Array]

_SIMULATED = 400
_AROUND = np.array([-64, -16, -4, -2, -1, 0, 1, 2, 4, 16, 64])[:, None]


def guesses_from_data(parameters: Mapping[str, Parameter], statistic: Any) -> dict[str, Array]:
    """Starts for a search, (guesses, batch): a middle of the data for what may be negative, and else a spread."""
    if statistic.dtype == object:
        middles, spreads = np.zeros((1, len(statistic))), np.ones((1, len(statistic)))
    else:
        numbers = statistic.reshape(len(statistic), -1).astype(float)
        middles = np.stack([np.median(numbers, axis=1), numbers.min(axis=1), numbers.max(axis=1), 0 * numbers[:, 0]])
        spreads = np.stack(
            [numbers.std(axis=1), abs(numbers.mean(axis=1)), 2 * abs(numbers).max(axis=1), 1 + middles[3]]
        )

    def starts(parameter: Parameter) -> Array:
        if parameter.example is not None or len(parameter.shape) > 1:  # Its coordinates may be tied together.
            return np.full(middles.shape + parameter.shape, parameter.examples()[0])
        return np.multiply.outer(middles if parameter.low < 0 else spreads, np.ones(parameter.shape))

    return {name: starts(parameter) for name, parameter in parameters.items()}


@np.errstate(all="ignore")
def numerical_mle(
    log_likelihood: LogLikelihood, parameters: Mapping[str, Parameter], starts: Params, statistic: Any
) -> dict[str, Array]:
    """The highest peak found by a scan in one dimension, or from each of `starts` in several."""
    rows = np.arange(len(statistic))
    coordinates = Coordinates(
        {name: parameter.size for name, parameter in parameters.items()},
        {name: UnconstrainingTransform(parameter.low, parameter.high) for name, parameter in parameters.items()},
    )
    matrices = {name: parameter.shape for name, parameter in parameters.items() if len(parameter.shape) > 1}

    def params_of(values: Array) -> dict[str, Array]:
        flat = coordinates.split(values)
        return flat | {name: flat[name].reshape(values.shape[1:] + shape) for name, shape in matrices.items()}

    def height(point: Array, rows: Array) -> Array:
        return log_likelihood(statistic[rows], params_of(coordinates.unfold(point, rows)[0]))

    guesses = coordinates.point(
        {**starts, **{name: starts[name].reshape(*starts[name].shape[:2], -1) for name in matrices}}
    )
    if coordinates.dimension == 1:
        found = mode_search(lambda u, rows: height(u[None], rows), guesses[0], thorough=True)
        grid = np.sort(np.vstack([found.center + found.width * _AROUND, found.probes]), axis=0)
        best = highest_of_rows(lambda u, rows: height(u[None], rows), grid)[None]
    else:
        tops = [find_mode(height, guesses[:, [start]]) for start in range(guesses.shape[1])]
        chosen = np.argmax([top.height for top in tops], axis=0)
        best = np.array([np.where(top.reached, top.point, np.nan) for top in tops])[chosen, :, rows].T
    # A likelihood that rises for ever has no maximum.
    values = coordinates.unfold(best, rows)[0]
    return params_of(np.where((abs(values) < 1e50).all(axis=0), values, np.nan))


def simulated_information(model: Model, log_likelihood: LogLikelihood, name: str) -> Callable[[Array], Array]:
    """The log Fisher information of a model with one parameter, interpolated between simulations.

    It is minus the mean second derivative of the log-likelihood, with the score as a control variate. That is
    exact for an exponential family, and the same in any parametrisation. Where the likelihood has kinks it is
    the mean squared score instead, which is good to about 10%.
    """
    parameter = model.parameters[name]
    line = UnconstrainingTransform(parameter.low, parameter.high)
    # A wide first pass finds where simulation can tell, and a second one covers that evenly.
    steps = np.linspace(-3, 3, 25) * (1 if any(line.finite) else 3)
    for _ in range(2):
        logs = np.array([_log_information(model, log_likelihood, name, line, u) for u in np.sinh(steps)])
        known = np.isfinite(logs)
        if known.sum() < 4:
            raise InputError(
                "this model has no Fisher information that simulation can find: its score does not average zero, as "
                "when the range of the data moves with the parameter, or log_likelihood does not match the generator."
            )
        grid, logs = np.sinh(steps[known]), logs[known]
        steps = np.linspace(steps[known][0], steps[known][-1], 41)
    spline = scipy.interpolate.CubicSpline(np.arcsinh(grid), logs)
    below, above = (_tail(grid[::side][:3], logs[::side][:3], any(line.finite)) for side in (1, -1))

    def log_information(x: Array) -> Array:
        u = line.to_line(x)
        on_line = np.where(u < grid[0], below(u), np.where(u > grid[-1], above(u), spline(np.arcsinh(u))))
        return np.asarray(on_line - 2 * line.unfold(u)[1])

    return log_information


def _tail(u: Array, logs: Array, bounded: bool) -> Callable[[Array], Array]:
    """Carries the log information on from its outermost three values: as a power of θ, or if it falls as fast as
    that of a log odds does, as an exponential. A slope that is all but a multiple of 1/2 is taken to be one."""
    powers = np.diff(logs) / np.diff(np.arcsinh(u))
    falls_fast = logs[0] < logs[1] and abs(powers[0]) > max(2.5, 1.02 * abs(powers[1]))
    axis: Callable[[Array], Array] = np.asarray if bounded or falls_fast else np.arcsinh
    slope = (logs[1] - logs[0]) / np.diff(axis(u))[0]
    if abs(slope - round(2 * slope) / 2) < 0.05 and (round(2 * slope) or not falls_fast):
        slope = round(2 * slope) / 2
    return lambda further: logs[0] + slope * (axis(further) - axis(u[0]))


@np.errstate(all="ignore")
def _log_information(
    model: Model, log_likelihood: LogLikelihood, name: str, line: UnconstrainingTransform, u: float
) -> float:
    """On the line, or NaN where simulation cannot tell."""
    try:
        statistic = model.statistic(
            model.sample({name: float(line.from_line(np.array(u)))}, _SIMULATED, np.random.default_rng(0))
        )
    except InputError:
        return np.nan

    def logs(points: Array, count: int = _SIMULATED) -> Array:
        return log_likelihood(
            statistic[:count], {name: line.from_line(np.repeat(points.reshape(-1, 1), count, axis=1))}
        )

    def average(points: Array, rows: Array) -> Array:
        return np.asarray(logs(points, 16).mean(axis=1, keepdims=True))

    start = np.array([u])
    width = climb(average, start, average(start, start)[0], np.zeros(1, dtype=int))[2][0]
    step = 1e-3 * min(width, 1 if any(line.finite) else np.inf)
    below, middle, above = logs(u + step * np.array([-1, 0, 1]))
    score, bend = (above - below) / (2 * step), (above + below - 2 * middle) / step**2
    spread = score.std()
    # Data sets that are all alike, as when nearly every count is 0, show nothing.
    if (
        not np.isfinite(bend).all()
        or spread <= 1e-6 * abs(score.mean())
        or abs(score.mean()) > 6 * spread / _SIMULATED**0.5
    ):
        return np.nan
    slope = np.mean((bend - bend.mean()) * (score - score.mean())) / spread**2
    residual = bend - slope * score
    information, squared = -residual.mean(), np.square(score)
    if information > 0 and residual.std() < squared.std() and 0.2 < information / squared.mean() < 5:
        return float(np.log(information))
    return float(np.log(squared.mean())) if squared.std() < 4 * squared.mean() else np.nan
