"""The MLE and the Fisher information of a model that has only a sampler and a likelihood."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.models.base import Model
from riskstudy.models.coordinates import Coordinates
from riskstudy.numerics.line import Line
from riskstudy.numerics.peaks import climb, highest_of_rows
from riskstudy.numerics.summit import summit
from riskstudy.numerics.survey import survey

_SIMULATED = 400
_AROUND = np.array([-64, -16, -4, -2, -1, 0, 1, 2, 4, 16, 64])[:, None]


def numerical_mle(model: Model, statistic: Any, names: Sequence[str]) -> dict[str, Array]:
    """The highest peak found by a scan in one dimension, or from each of the model's guesses in several."""
    ranges, rows = model.parameters, np.arange(len(statistic))
    sizes, lines = (
        {name: ranges[name].size for name in names},
        {name: Line(ranges[name].low, ranges[name].high) for name in names},
    )
    coordinates = Coordinates(sizes, lines)

    def height(point: Array, rows: Array) -> Array:
        return model.log_likelihood(statistic[rows], coordinates.split(coordinates.unfold(point, rows)[0]))

    guesses = coordinates.point(model.guesses(statistic))
    if coordinates.dimension == 1:
        found = survey(lambda u, rows: height(u[None], rows), guesses[0], thorough=True)
        grid = np.sort(np.vstack([found.center + found.width * _AROUND, found.probes]), axis=0)
        best = highest_of_rows(lambda u, rows: height(u[None], rows), grid)[None]
    else:
        tops = [summit(height, guesses[:, [start]]) for start in range(guesses.shape[1])]
        chosen = np.argmax([top.height for top in tops], axis=0)
        best = np.array([np.where(top.reached, top.point, np.nan) for top in tops])[chosen, :, rows].T
    # A likelihood that rises for ever has no maximum.
    values = coordinates.unfold(best, rows)[0]
    return coordinates.split(np.where((abs(values) < 1e50).all(axis=0), values, np.nan))


def simulated_information(model: Model, name: str) -> Callable[[Array], Array]:
    """The log Fisher information of a model with one parameter, interpolated between simulations.

    It is minus the mean second derivative of the log-likelihood, with the score as a control variate. That is
    exact for an exponential family, and the same in any parametrisation. Where the likelihood has kinks it is
    the mean squared score instead, which is good to about 10%.
    """
    parameter = model.parameters[name]
    line = Line(parameter.low, parameter.high)
    grid = np.sinh(np.linspace(-3, 3, 41) * (1 if any(line.finite) else 3))
    logs = np.array([_log_information(model, name, line, u) for u in grid])
    known = np.isfinite(logs)
    if known.sum() < 4:
        raise InputError(
            "this model has no Fisher information that simulation can find: its score does not average zero, as when "
            "the range of the data moves with the parameter, or log_likelihood does not match the generator."
        )
    grid, logs = grid[known], logs[known]
    axis = np.asarray if any(line.finite) else np.arcsinh
    spline = scipy.interpolate.CubicSpline(axis(grid), logs, bc_type="natural")
    ends = axis(grid[[0, -1]])
    # Beyond the grid the information goes as a power. Where that is all but a simple fraction, it is one.
    slopes = spline(ends, 1)
    slopes = np.where(abs(slopes - np.round(2 * slopes) / 2) < 0.05, np.round(2 * slopes) / 2, slopes)

    def log_information(x: Array) -> Array:
        u = line.to_line(x)
        place = axis(u)
        inside = np.clip(place, *ends)
        on_line = spline(inside) + (place - inside) * np.where(place < ends[0], *slopes)
        return np.asarray(on_line - 2 * line.unfold(u)[1])

    return log_information


@np.errstate(all="ignore")
def _log_information(model: Model, name: str, line: Line, u: float) -> float:
    """On the line, or NaN where simulation cannot tell."""
    try:
        statistic = model.statistic(
            model.sample({name: float(line.from_line(np.array(u)))}, _SIMULATED, np.random.default_rng(0))
        )
    except InputError:
        return np.nan

    def logs(points: Array, count: int = _SIMULATED) -> Array:
        return model.log_likelihood(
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
