"""What every batch of distributions provides.

scipy.stats has no interface for what a decision rule asks of a batch of posteriors: expected losses, highest-density
regions, functions of the variable, and atoms beside a density.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions.regions import highest_point, highest_region
from riskstudy.numerics.rules import composite, cube_points, leading, total

Values: TypeAlias = Array | float

_SCORES = np.array([-21, -13, -8, -5, -2.5, 0, 2.5, 5, 8, 13, 21])
_REMOTE_SCORE = 19
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_PANEL_SCORES = np.array([-19, -7, -4.2, -2, 0, 2, 4.2, 7, 19])


class Nodes(NamedTuple):
    """A quadrature rule for each distribution of a batch. Nodes run along axis 0, in front of the batch."""

    values: Array
    weights: Array
    remote: Array | bool = False
    """Marks nodes so far out that an expectation which feels them does not exist, or cannot be trusted."""

    @np.errstate(all="ignore")
    def average(self, terms: Array) -> Array:
        """The weighted sum of `terms`, one for each node. It is NaN where the remote nodes matter."""
        weights, remote = (_padded(part, terms.ndim) for part in (self.weights, self.remote))
        terms = np.where(weights == 0, 0, weights * terms)
        result = total(terms)
        if self.remote is False:
            return result
        sizes = abs(terms)
        trusted = total(np.where(remote, sizes, 0)) < 1e-7 * total(sizes) + 1e-300
        if np.isinf(result).any():  # Terms that are all infinite do not owe it to the remote nodes.
            trusted |= (np.isinf(terms) | (weights == 0)).all(axis=0)
        return np.where(trusted, result, np.nan)


class Substitution(NamedTuple):
    """A change of variable, from the value to a *place*, that makes a batch of densities easy to integrate over."""

    edges: Array
    """Rising places, (edges, *shape), between which the density is gentle and beyond which it is negligible."""
    place: Callable[[Values], Array]
    """The place of a value."""
    at: Callable[[Array], tuple[Array, Array]]
    """The values at some places, and the density of the place there."""
    open: tuple[Any, Any] = True, True
    """Whether each outermost edge only stands in for the end of the range."""

    def rule(self, edges: Array, breaks: Sequence[Values], order: int) -> tuple[Array, Array, Array]:
        """Places, values and weights of Gauss's rule between `edges`, which are cut at the values `breaks`."""
        cuts = [np.clip(np.nan_to_num(self.place(point)), edges[0], edges[-1]) for point in breaks]
        places, weights = composite(np.sort(np.broadcast_arrays(*edges, *cuts), axis=0), order)
        values, density = self.at(places)
        return places, values, np.where(weights > 0, weights * density, 0)


def _padded(values: Array | bool, ndim: int) -> Array:
    return np.reshape(values, np.shape(values) + (1,) * (ndim - np.ndim(values)))


class Distribution(ABC):
    """One distribution for each element of `shape`: (batch,) for a number, (batch, k) for a vector.

    Summaries have that shape, and those of a vector go coordinate by coordinate. Arguments broadcast against
    it, and may have more axes in front. A row that failed, or a moment that does not exist, is NaN.
    """

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def cdf(self, x: Values) -> Array:
        """P(X ≤ x)."""

    @abstractmethod
    def quantile(self, q: Values) -> Array:
        """The least x with P(X ≤ x) ≥ q."""

    @abstractmethod
    def log_pdf(self, x: Values) -> Array:
        """The log density, or the log probability if `discrete`. Atoms beside a density are left out."""

    @property
    def discrete(self) -> bool:
        """Whether all the probability is in atoms."""
        return False

    @property
    def is_points(self) -> bool:
        """Whether it is no more than its own nodes, as counts and a sampler's draws are."""
        return self.discrete

    @property
    def has_true_tails(self) -> bool:
        """Whether its tails run on as the exact distribution's do, so that they show which means are infinite."""
        return True

    def __len__(self) -> int:
        return self.shape[0]

    def sf(self, x: Values) -> Array:
        """P(X > x)."""
        return np.asarray(1 - self.cdf(x))

    def upper_quantile(self, q: Values) -> Array:
        """The quantile at 1 − q, accurate for tiny q where the distribution allows."""
        return self.quantile(1 - np.maximum(q, 2**-53))

    def mass(self, x: Values) -> Array:
        """P(X = x)."""
        return np.exp(self.log_pdf(x)) if self.discrete else np.asarray(0 * self.cdf(x))

    def probability(self, low: Values, high: Values | None = None) -> Array:
        """P(low ≤ X ≤ high), or P(X = low) if there is no `high`."""
        if high is None:
            return self.mass(low)
        below = self.cdf(low)
        between = np.where(below > 0.5, self.sf(low) - self.sf(high), self.cdf(high) - below)
        return np.asarray(np.clip(between + self.mass(low), 0, 1))

    def joint_log_pdf(self, x: Values) -> Array:
        """The log density of a whole vector, or of the number: one value a row."""
        terms = self.log_pdf(x)
        return terms if len(self.shape) < 2 else np.asarray(terms.sum(axis=-1))

    def mean(self) -> Array:
        return self.expect(lambda x: x)

    def variance(self) -> Array:
        mean = self.mean()
        return self.expect(lambda x: np.square(x - mean))

    def sd(self) -> Array:
        return np.sqrt(self.variance())

    def median(self) -> Array:
        return self.quantile(0.5)

    def mode(self) -> Array:
        """The heaviest atom if there is any, and else the highest point of the density."""
        return highest_point(self)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The equal-tailed interval."""
        return self.quantile((1 - level) / 2), self.upper_quantile((1 - level) / 2)

    def hpd(self, level: float = 0.95) -> Array:
        """The highest-density region: (*shape, pieces, 2), in rising order, padded with NaN."""
        return highest_region(self, level)

    def expect(self, function: Callable[[Array], Array], breaks: Sequence[Values] = ()) -> Array:
        """E function(X), where `function` acts elementwise on (nodes, *shape) and is smooth between `breaks`."""
        nodes = self.nodes(breaks)
        with np.errstate(all="ignore"):
            return nodes.average(np.asarray(function(nodes.values)))

    def log_mgf(self, t: float) -> Array:
        """log E exp(tX)."""
        center = self.median()
        return np.asarray(t * center + np.log(self.expect(lambda x: np.exp(t * (x - center)))))

    def expected_loss(
        self, loss: Callable[[Array, Any], Array], action: Any, breaks: Sequence[Values] | None = None
    ) -> Array:
        """E loss(X, action) for each row, where `loss` takes a batch of values and a batch of actions.

        `action` is a batch, or a tuple of them. The loss is taken to be smooth between `breaks`, which are by
        default the action's parts.
        """
        parts = action if isinstance(action, tuple) else (action,)
        if len(self.shape) > 1:
            nodes = self.points()
        else:
            nodes = self.nodes([np.asarray(part, dtype=float) for part in parts] if breaks is None else breaks)
        count = len(nodes.values)
        tiled = tuple(np.concatenate([part] * count) for part in parts)
        with np.errstate(all="ignore"):
            losses = loss(nodes.values.reshape(-1, *self.shape[1:]), tiled if isinstance(action, tuple) else tiled[0])
        return nodes.average(np.reshape(losses, (count, -1)))

    @abstractmethod
    def map(self, function: Callable[[Array], Array]) -> "Distribution":
        """The distribution of function(X), for a function that acts elementwise."""

    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        """A rule for each element by itself, exact to about 1e-9 for functions that are smooth between `breaks`."""
        scores, values, weights = Distribution.substitution(self).rule(leading(_SCORES, len(self.shape)), breaks, 12)
        return Nodes(values, weights, abs(scores) > _REMOTE_SCORE)

    def coarse_nodes(self) -> Nodes:
        """A rule with few nodes, for functions that are as smooth as the density itself."""
        return self.nodes()

    def substitution(self) -> Substitution:
        """The variable to integrate in: by default, the normal score."""

        def at(scores: Array) -> tuple[Array, Array]:
            return self.inside(self.at_score(scores)), np.exp(-np.square(scores) / 2) / np.sqrt(2 * np.pi)

        return Substitution(leading(_PANEL_SCORES, len(self.shape)), self.score, at)

    def inside(self, x: Array) -> Array:
        """x, moved if need be to just inside the support."""
        low, high = self.support()
        bounded = np.isfinite(low).any() or np.isfinite(high).any()
        return np.clip(x, np.nextafter(low, high), np.nextafter(high, low)) if bounded else x

    def points(self) -> Nodes:
        """For a vector, a rule for its coordinates together: (nodes, batch, k), with weights (nodes, batch)."""
        cube = cube_points(self.shape[1])
        if len(self.atoms()[0]):
            # A heavy atom may leave less than one cell over, so each coordinate has its own place within the cells.
            cube = cube + (np.arange(1, self.shape[1] + 1) * _GOLDEN_RATIO % 1 - 0.5) / len(cube)
        return Nodes(self.quantile(cube[:, None]), np.full((len(cube), 1), 1 / len(cube)))

    def sample(self, rng: np.random.Generator) -> Array:
        """One draw for each element."""
        return self.quantile(np.maximum(rng.random(self.shape), 2**-54))

    def score(self, x: Values) -> Array:
        """The standard normal value with the same tail probabilities as x."""
        below = self.cdf(x)
        return np.asarray(np.where(below < 0.5, special.ndtri(below), -special.ndtri(self.sf(x))))

    def at_score(self, score: Array) -> Array:
        """The value with the same tail probabilities as a standard normal `score`."""
        tail = special.ndtr(-abs(score))
        return np.where(score < 0, self.quantile(tail), self.upper_quantile(tail))

    def support(self) -> tuple[Values, Values]:
        return -np.inf, np.inf

    def atoms(self) -> tuple[Array, Array]:
        """The values with positive probability, and those probabilities: each (atoms, *shape)."""
        return np.empty((0, *self.shape)), np.empty((0, *self.shape))

    def outline(self) -> Array:
        """Rising points, (points, *shape), that span the density and are close enough to show each of its peaks."""
        return self.at_score(leading(np.linspace(-7, 7, 113), len(self.shape)))

    def complement(self) -> "Distribution | None":
        """The distribution of 1 − X, if it has a formula that keeps its digits where X is near 1."""
        return None

    def as_batch(self) -> "Distribution":
        """A distribution of shape () as a batch of one."""
        return self[np.newaxis]

    @abstractmethod
    def __getitem__(self, rows: Any) -> "Distribution":
        """The distributions of some rows, picked by a slice or an array."""
