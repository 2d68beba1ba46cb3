"""The sign, at every θ, of a difference of mean squared errors that is a polynomial in θ.

That is so for any two rules on a binomial count, and for two rules that are linear in an unbiased MLE. SciPy's `BPoly`
evaluates polynomials in Bernstein's form, but cannot cut them in two.
"""

from typing import NamedTuple

import numpy as np

from riskstudy.core.types import Array

_ROUNDING = 1e-13
_MOST_HALVINGS, _MOST_PIECES = 40, 64
_CLEAR = 1e-7
"""An excess of this share of the risk is one that a comparison of exact risks will see."""


class Sign(NamedTuple):
    """What is known of one risk less another, over all θ."""

    dominates: bool
    """Whether it is nowhere positive and somewhere negative."""
    exception: Array | None = None
    """A θ at which it is positive, if one was found."""


def binomial_sign(own: Array, other: Array) -> Sign:
    """The sign for two rules, given as their estimates on the counts 0 to n.

    On each count the difference of the losses is linear in θ, so its mean is a polynomial of degree n + 1. In
    Bernstein's form a polynomial lies below its greatest coefficient and starts and ends at its first and last.
    Halving the interval brings the coefficients toward its values, until they settle its sign.
    """
    share = np.linspace(0, 1, len(own) + 1)

    def coefficients(at_zero: Array, at_one: Array) -> Array:
        return np.asarray((1 - share) * np.append(at_zero, 0) + share * np.append(0, at_one))

    gap = coefficients((own - other) * (own + other), (own - other) * (own + other - 2))
    rounding = _ROUNDING * coefficients(own**2 + other**2, (own - 1) ** 2 + (other - 1) ** 2) + _ROUNDING**2
    pieces, starts, width = (gap - rounding)[None], np.zeros(1), 1.0
    for _ in range(_MOST_HALVINGS):
        if (ends := pieces[:, [0, -1]]).max() > 0:
            piece, side = np.unravel_index(ends.argmax(), ends.shape)
            return Sign(False, starts[piece] + side * width)
        if not (unsettled := pieces.max(axis=1) > 0).any():
            return Sign(bool((gap < -100 * rounding).any()))
        if unsettled.sum() > _MOST_PIECES:
            break
        width /= 2
        pieces, starts = _halves(pieces[unsettled]), np.append(starts[unsettled], starts[unsettled] + width)
    return Sign(False)


def _halves(pieces: Array) -> Array:
    """The coefficients on the left half of each row's interval, and then on each right half (de Casteljau)."""
    left, right = np.empty((2, *pieces.shape))
    for step in range(pieces.shape[1]):
        left[:, step], right[:, -1 - step] = pieces[:, 0], pieces[:, -1]
        pieces = (pieces[:, 1:] + pieces[:, :-1]) / 2
    return np.vstack([left, right])


def linear_risk(slope: Array, intercept: Array, variances: Array) -> Array:
    """The mean squared error of slope·θ̂ + intercept in each coordinate, as its coefficients of θ², θ and 1.

    Each coordinate of θ̂ must have a variance that is quadratic in that of θ. `variances` has them at −1, 0 and 1.
    """
    below, at_zero, above = variances
    slope, intercept = (np.broadcast_to(np.ravel(each), at_zero.shape) for each in (slope, intercept))
    squared_bias = np.array([(slope - 1) ** 2, 2 * (slope - 1) * intercept, intercept**2])
    return np.asarray(squared_bias + slope**2 * np.array([(above + below) / 2 - at_zero, (above - below) / 2, at_zero]))


@np.errstate(all="ignore")
def quadratic_sign(own: Array, other: Array, low: float, high: float) -> Sign:
    """The sign for two results of `linear_risk`, where each coordinate of θ lies between `low` and `high`."""
    gap = np.where(abs(own - other) > _ROUNDING * (abs(own) + abs(other)), own - other, 0)
    vertex = np.nan_to_num(-gap[1] / (2 * gap[0]))

    def value(coefficients: Array, theta: Array) -> Array:
        return np.asarray((coefficients[0] * theta + coefficients[1]) * theta + coefficients[2])

    def worst_within(reach: float) -> tuple[Array, float, float]:
        """The θ with the greatest difference among those with no coordinate past `reach`; that; and its scale."""
        candidates = (np.array([[reach], [-reach], [0]]) + np.outer([0, 0, 1], vertex.clip(-reach, reach))).clip(
            low, high
        )
        theta = candidates[value(gap, candidates).argmax(axis=0), np.arange(len(vertex))]
        return theta, value(gap, theta).sum(), value(abs(other), abs(theta)).sum()

    unbounded = (gap[0] > 0) & np.isinf([low, high]).any()
    unbounded |= (gap[0] == 0) & (((gap[1] > 0) & (high == np.inf)) | ((gap[1] < 0) & (low == -np.inf)))
    _, greatest, scale = worst_within(1e100)
    if not unbounded.any() and greatest <= _ROUNDING * min(scale, abs(gap).sum()):
        return Sign(bool(gap.any()))
    nearest_first = map(worst_within, 4.0 ** np.arange(-15, 25))
    return Sign(False, next((theta for theta, excess, scale in nearest_first if excess > _CLEAR * scale), None))
