"""Roughly where each posterior peaks and how wide it is, and whether it shows signs of a second peak.

`numerics.mode.find_mode` is exact, and takes five times as many evaluations. A proposal need only be close, since the
weights correct it. Differences over half a standard deviation also smooth away the kink of a prior such as Laplace's.
"""

from collections.abc import Callable

import numpy as np

from riskstudy.core.types import Array
from riskstudy.models.protocols import HasDerivatives
from riskstudy.numerics.matrices import inverse_root
from riskstudy.numerics.mode import axis_pairs
from riskstudy.numerics.peaks import no_nan
from riskstudy.posteriors.importance.proposal import Proposals
from riskstudy.posteriors.unnormalised import UnnormalisedPosterior

_MOST_STEPS = 40
_DIFFERENCE = 0.5
"""The step of the differences, in standard deviations."""
_CLOSE = 0.02
"""The squared distance from the peak, in standard deviations, that is close enough."""
_OTHER_LENGTHS = np.array([4, 2, 0.5, 0.2, 0.05, 0.01, 1e-3])
_ALONG_THE_WAY = np.array([0.25, 0.5, 0.75, 1])
_LEAST_RISE = 0.1
_FAR_BELOW = 10.0


def find_peak(density: UnnormalisedPosterior, guesses: Array, rows: Array) -> tuple[Proposals, Array]:
    """The normal approximation at a peak of each density, and the height there.

    Those numbered `rows` climb by Newton steps from the highest of their `guesses`, and the others stay there.
    """
    every = np.arange(density.size)
    heights = no_nan(density.on_line(guesses, every))
    center, height = guesses[:, heights.argmax(axis=0), every].T.copy(), heights.max(axis=0)
    peaks = Proposals(center, np.tile(np.eye(len(guesses)), (density.size, 1, 1)))
    rows = rows[np.isfinite(height[rows])]
    for _ in range(_MOST_STEPS):
        if not len(rows):
            break
        here = peaks.take(rows)
        gradient, curvature = _derivatives(density, here, height[rows], rows)
        turn, saddle = _whitening(curvature)
        slope = np.nan_to_num(turn.mT @ gradient[..., None], posinf=0, neginf=0)
        # Symmetry can leave no slope at a saddle, so step off it in any case.
        slope[saddle, 0] += np.copysign(1, slope[saddle, 0])
        turned, gain = Proposals(here.center, here.root @ turn), np.square(slope).sum(axis=(1, 2))
        center[rows], reached = _line_search(density, turned, slope, height[rows], rows)
        stopped = (gain < _CLOSE) | (reached < height[rows] + _CLOSE / 20)
        whitened = (abs(np.log(curvature.diagonal(axis1=1, axis2=2))) < 1).all(axis=1)
        peaks.root[rows], height[rows] = turned.root, reached
        rows = rows[~(stopped & whitened)]
    return peaks, height


def _derivatives(density: UnnormalisedPosterior, at: Proposals, height: Array, rows: Array) -> tuple[Array, Array]:
    """The gradient and minus the Hessian in z. The model gives its share of them where it can."""
    model, coordinates = density.model, density.coordinates
    if not isinstance(model, HasDerivatives) or coordinates.bounded or list(coordinates.sizes) != ["theta"]:
        return _differences(lambda z: density.on_line(at.points(z), rows) - height, coordinates.dimension)

    def params_at(z: Array) -> dict[str, Array]:
        return density.fixed_in(rows) | coordinates.split(at.points(z))

    middle = params_at(np.zeros((coordinates.dimension, 1)))
    log_prior = density.joint.log_density
    gradient, curvature = _differences(lambda z: log_prior(params_at(z)) - log_prior(middle), coordinates.dimension)
    slopes, bends = model.derivatives(density.statistic_of(rows), middle | {"theta": middle["theta"][0]})
    return gradient + (slopes[:, None] @ at.root)[:, 0], curvature - at.root.mT @ bends @ at.root


def _differences(change: Callable[[Array], Array], dimension: int) -> tuple[Array, Array]:
    """The gradient and minus the Hessian at z = 0, from the change in a function between there and other z."""
    first, second, diagonals = axis_pairs(dimension)
    steps = _DIFFERENCE * np.hstack([np.eye(dimension), diagonals])
    ahead, behind = np.split(change(np.hstack([steps, -steps])).T, 2, axis=1)
    bends = -(ahead + behind) / _DIFFERENCE**2
    curvature = np.eye(dimension) * bends[:, :dimension, None]
    mixed = (bends[:, dimension:] - bends[:, first] - bends[:, second]) / 2
    curvature[:, first, second] = curvature[:, second, first] = mixed
    return (ahead - behind)[:, :dimension] / (2 * _DIFFERENCE), curvature


def _whitening(curvature: Array) -> tuple[Array, Array]:
    """A root of the inverse of each curvature, made positive and kept within bounds where it has to be; and whether
    the density curves upward along the root's first column."""
    saddle = np.zeros(len(curvature), dtype=bool)
    turn = np.ascontiguousarray(inverse_root(curvature))
    scales, finite = turn.diagonal(axis1=1, axis2=2), np.isfinite(curvature).all(axis=(1, 2))
    if len(odd := np.flatnonzero(finite & ~((scales > 0.01) & (scales < 10)).all(axis=1))):
        values, axes = np.linalg.eigh(curvature[odd])
        turn[odd] = axes / np.sqrt(np.clip(abs(values), 0.01, 1e4))[:, None]
        saddle[odd] = values[:, 0] < 0
    turn[~finite] = np.eye(turn.shape[1]) / 8  # The differences reached past the edge of the density.
    return turn, saddle


def _line_search(
    density: UnnormalisedPosterior, at: Proposals, step: Array, height: Array, rows: Array
) -> tuple[Array, Array]:
    """The best point found along each Newton step in z, (rows, d), and its height."""
    lengths = np.concatenate([[0, 1], _OTHER_LENGTHS])
    trials, heights = at.points(step * lengths), np.full((len(lengths), len(rows)), -np.inf)
    heights[0], heights[1] = height, no_nan(density.on_line(trials[:, 1:2], rows))[0]
    expected = np.square(step).sum(axis=(1, 2)) / 2
    if len(off := np.flatnonzero((expected > _CLOSE / 2) & ~(abs(heights[1] - height - expected) < expected / 2))):
        heights[2:, off] = no_nan(density.on_line(trials[:, 2:, off], rows[off]))
    return trials[:, heights.argmax(axis=0), np.arange(len(rows))].T, heights.max(axis=0)


def toward_second_peak(density: UnnormalisedPosterior, peaks: Proposals, height: Array, guesses: Array) -> Array:
    """Where the density rises again on the way from each peak to a place where another is likely: (d, rows), or NaN.

    Weights cannot show a peak that no point comes near. The places are the peak with one coordinate moved to a peak
    of its prior, and the rest following it. For a user's functions they are also the guesses, the peak's reflections,
    and the peak with each parameter's coordinates in another order; and a rise counts however low it is.
    """
    coordinates, center = density.coordinates, peaks.center.T
    covariance, moves = peaks.root @ peaks.root.mT, []
    for name, part in coordinates.slices.items():
        landmarks = np.unique(density.joint.scalar_priors[name].landmarks)
        few = landmarks[:: -(-len(landmarks) // 7), None]
        for place in coordinates.lines[name].to_line(np.repeat(few, density.size, axis=1)):
            moves += [
                covariance[:, axis].T * (place - center[axis]) / covariance[:, axis, axis]
                for axis in range(part.start, part.stop)
            ]
    if density.joint.opaque:
        reordered = np.concatenate([np.roll(center[part], 1, axis=0) for part in coordinates.slices.values()])
        moves += [place - center for place in (*guesses.swapaxes(0, 1), -center, reordered)]
        moves += [-2 * center * unit[:, None] for unit in np.eye(len(center))]
    ways = center[:, None, None] + np.stack(moves, axis=1)[:, None] * _ALONG_THE_WAY[:, None, None]
    points, rows = ways.reshape(len(center), -1, density.size), np.arange(density.size)
    drops = no_nan(density.on_line(points, rows, rough=True)).reshape(ways.shape[1:]) - height
    rises = drops > np.minimum.accumulate(drops) + _LEAST_RISE
    marked = np.where(rises & (density.joint.opaque | (drops > -_FAR_BELOW)), drops, -np.inf).reshape(-1, density.size)
    return np.where(marked.max(axis=0) > -np.inf, points[:, marked.argmax(axis=0), rows], np.nan)
