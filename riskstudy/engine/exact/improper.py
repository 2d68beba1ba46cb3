"""Integrated risk under an improper prior on one number: the integral of the risk times the prior's density."""

from collections.abc import Callable

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.exact.axes import OFFSET, Continuous, Inner, Points, rows_of
from riskstudy.engine.exact.integrand import Integrand
from riskstudy.numerics.panels import Bounded
from riskstudy.numerics.quadrature import Accuracy, Budget
from riskstudy.numerics.unconstrain import UnconstrainingTransform
from riskstudy.priors.scalar import ScalarPrior

_EDGES = np.arange(-14, 15) + OFFSET
"""In the log, logit or inverse sinh of θ. Beyond them the integrand is extrapolated as a power of θ."""
_NEAR = np.outer([-1, 1], 4.0 ** np.arange(-10, 6)).ravel()


class _Parameter(Continuous):
    """θ, weighted by a density that need not integrate to 1."""

    key = "theta"

    def __init__(self, prior: ScalarPrior, landmarks: Array) -> None:
        self._prior, self._line = prior, UnconstrainingTransform(prior.low, prior.high)
        self._unbounded = not any(self._line.finite)
        self._center = landmarks[-1] if self._unbounded else 0.0
        near = (landmarks[:, None] + _NEAR).ravel()
        places = np.arcsinh(near - self._center) if self._unbounded else self._line.to_line(near)
        self._all_edges = np.union1d(_EDGES, places[abs(places) < _EDGES[-2]])

    def _edges(self, points: Points, far: bool) -> Array:
        return self._all_edges[None]

    def _unfolded(self, t: Array) -> tuple[Array, Array]:
        """θ, and the density of t."""
        theta, log_slope = (
            (self._center + np.sinh(t), np.log(np.cosh(t))) if self._unbounded else self._line.unfold(t)[:2]
        )
        return theta, np.exp(self._prior.log_density(theta) + log_slope)

    def _integrand(self, inner: Inner, points: Points) -> Integrand:
        return Integrand(
            lambda owner, t: inner(rows_of(points, owner) | {self.key: self._unfolded(t)[0]}),
            lambda owner, t: self._unfolded(t)[1],
        )


def integrated_risk(risk_at: Callable[[Array], Bounded], prior: ScalarPrior, landmarks: Array) -> tuple[float, float]:
    """∫ risk(θ)·prior(θ) dθ, which may be infinite, and its error. The risk is looked at closely near `landmarks`."""
    accuracy = Accuracy(1e-7, np.array([[1e-300]]), 300, Budget(), 2)
    start: Points = {"cell": np.zeros(1, dtype=int)}
    value, error = _Parameter(prior, landmarks).average(lambda points: risk_at(points["theta"]), start, accuracy)
    return value.item(), error.item()
