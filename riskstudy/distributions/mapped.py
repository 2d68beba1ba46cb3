"""The distribution of a function of a random number.

It is written by hand because SciPy transforms a variable only by a few fixed functions, and these are users' own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions.atoms import Atoms
from riskstudy.distributions.base import Distribution, Nodes, Values
from riskstudy.distributions.continuous import continuous_expectation
from riskstudy.distributions.on_line import OnLine
from riskstudy.distributions.regions import snapped_to_an_end
from riskstudy.numerics.levels import LevelSets
from riskstudy.numerics.peaks import highest
from riskstudy.numerics.roots import find_root
from riskstudy.numerics.tables import first_marked, pick, runs

_MOST_CORNERS = 8


def mapped(source: Distribution, function: Callable[[Array], Array]) -> Distribution:
    """The distribution of function(X), worked out numerically from that of X."""
    if source.discrete:
        return Atoms(*source.atoms()).map(function)
    if (on_line := OnLine.of(source)) is not None and _is_singular_at_an_end(on_line, function):
        return Mapped(on_line, lambda u: function(on_line.from_line(u)))
    return Mapped(source, function)


@np.errstate(all="ignore")
def _is_singular_at_an_end(law: OnLine, function: Callable[[Array], Array]) -> bool:
    """Whether the function is infinite or undefined at 0 or 1, so that rounding X to that end would matter."""
    ends = np.multiply.outer([0.0, 1.0] if law.odds else [0.0], np.ones(law.shape))
    try:
        return not np.isfinite(function(ends)).all()
    except InputError:  # A user's function, such as math.log.
        return True


@dataclass(frozen=True, eq=False)
class Mapped(Distribution):
    """function(X). The function may turn, and may be constant in stretches, as abs(x) and x > 0 do."""

    source: Distribution
    function: Callable[[Array], Array]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    def map(self, function: Callable[[Array], Array]) -> Distribution:
        if isinstance(self.source, OnLine):
            return Mapped(self.source, lambda u: function(self.function(u)))
        return mapped(self.source, lambda x: function(self.function(x)))

    def mean(self) -> Array:
        return continuous_expectation(self.source, self.function)

    @np.errstate(all="ignore")
    def variance(self) -> Array:
        mean = self.mean()
        squares = continuous_expectation(self.source, lambda x: np.square(self.function(x) - mean))
        return np.where(np.isinf(mean), np.inf, squares)

    def __getitem__(self, rows: Any) -> Distribution:
        return Mapped(self.source[rows], self.function)

    @np.errstate(all="ignore")
    def _apply(self, x: Array) -> Array:
        whole = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))
        return np.where(np.isnan(whole), np.nan, np.asarray(self.function(whole), dtype=float))

    @cached_property
    def _rule(self) -> Nodes:
        return self.source.nodes()

    @cached_property
    def _graph(self) -> LevelSets:
        """The function over the nodes that matter."""
        values, weights, _ = np.broadcast_arrays(*self._rule)
        held = np.where(weights > 1e-18, values, np.nan)
        return LevelSets(self._apply, np.fmax.accumulate(np.sort(held, axis=0), axis=0))

    @cached_property
    @np.errstate(invalid="ignore")
    def _slopes(self) -> Array:
        """The sign of each step of the function along the grid, or NaN where the grid all but stands still."""
        grid = self._graph.grid
        moves = np.diff(grid, axis=0) > 1e-9 * (abs(grid[1:]) + abs(grid[len(grid) // 2]))
        return np.where(moves, np.sign(np.diff(self._graph.values, axis=0)), np.nan)

    @cached_property
    def _direction(self) -> Array:
        """1 where the function only rises, −1 where it only falls, and else 0."""
        return np.asarray(1 * ~(self._slopes < 0).any(axis=0) - 1 * ~(self._slopes > 0).any(axis=0))

    @cached_property
    def _corners(self) -> list[Array]:
        """Where the function turns, and where a stretch on which it is constant begins or ends."""
        graph, flat = self._graph, self._slopes == 0
        corners = list(graph.turns[:_MOST_CORNERS]) if (graph.turns != graph.grid[0]).any() else []
        for step in (1, -1) if flat.any() else ():
            edge = (self._slopes[::step][1:] != 0) & flat[::step][:-1]
            place, real = first_marked(edge, _MOST_CORNERS)
            inside, outside = pick(graph.grid[::step], place + 1), pick(graph.grid[::step], place + 2)
            level = self._apply(inside)

            def leaves(x: Array, level: Array = level) -> Array:
                return np.where(self._apply(x) == level, -1.0, 1.0)

            corners += list(find_root(leaves, inside, np.where(real, outside, inside), 1e-13 * abs(outside - inside)))
        return corners

    def nodes(self, breaks: Sequence[Values] = ()) -> Nodes:
        cuts = [end for point in breaks for side in self._graph.above(point) for end in side] + self._corners
        rule = self.source.nodes(cuts) if cuts else self._rule
        return rule._replace(values=self._apply(rule.values))

    def _by_layer(self, answer: Callable[[Array], Array], y: Values) -> Array:
        whole = np.broadcast_to(y, np.broadcast_shapes(np.shape(y), self.shape))
        layers = [np.where(np.isnan(layer), np.nan, answer(layer)) for layer in whole.reshape(-1, *self.shape)]
        return np.asarray(np.reshape(layers, whole.shape) + 0 * self._graph.grid[0])

    def _above(self, y: Array, strictly: bool) -> Array:
        start, end = self._graph.above(y, strictly)
        return np.asarray(np.where(np.isnan(start), 0, self.source.sf(start) - self.source.sf(end)).sum(axis=0))

    def sf(self, x: Values) -> Array:
        return self._by_layer(lambda y: self._above(y, strictly=True), x)

    def cdf(self, x: Values) -> Array:
        return np.asarray(1 - self.sf(x))

    def mass(self, x: Values) -> Array:
        held = self._by_layer(lambda y: self._above(y, strictly=False) - self._above(y, strictly=True), x)
        return np.where(held < 1e-10, 0, held)

    def quantile(self, q: Values) -> Array:
        direct = self._apply(self.source.quantile(np.where(self._direction < 0, 1 - q, q)))
        if (monotone := (self._direction != 0) | np.isnan(self._graph.grid[0])).all():
            return direct
        low, high = self._graph.values.min(axis=0), self._graph.values.max(axis=0)
        unit = np.maximum(np.median(abs(self._graph.values), axis=0), 1e-300)
        low, high = (np.arcsinh(np.nan_to_num(end / unit)) for end in (low, high))
        found = unit * np.sinh(find_root(lambda step: self.cdf(unit * np.sinh(step)) - q, low, high, 1e-13))
        for value, mass in zip(*self.atoms(), strict=True):
            below = self.cdf(value)
            found = np.where((mass > 0) & (below - mass <= q) & (q <= below), value, found)
        return np.where(monotone, direct, found)

    def atoms(self) -> tuple[Array, Array]:
        flat = self._slopes == 0
        if not flat.any():
            return super().atoms()
        place, _, real = runs(flat, _MOST_CORNERS)
        values = np.sort(np.where(real, pick(self._graph.values, place), pick(self._graph.values, place[:1])), axis=0)
        fresh = np.concatenate([np.ones_like(real[:1]), values[1:] != values[:-1]])
        return values, self.mass(values) * fresh

    def support(self) -> tuple[Values, Values]:
        return self._graph.values.min(axis=0), self._graph.values.max(axis=0)

    def outline(self) -> Array:
        return self._sparse(self._graph.values)

    def _sparse(self, grid: Array) -> Array:
        """Some of the values along the grid, in rising order."""
        return np.asarray(
            np.sort(grid[np.linspace(0, len(grid) - 1, 65).astype(int)], axis=0) + 0 * self._graph.grid[0]
        )

    @cached_property
    def _spread(self) -> Array:
        return np.asarray(self.source.quantile(0.6) - self.source.quantile(0.4))

    @np.errstate(all="ignore")
    def _density_from(self, points: Array) -> Array:
        """What each of these points of the source adds to the density at its image."""
        low, high = self.source.support()
        step = 1e-3 * np.minimum(self._spread, np.minimum(points - low, high - points))
        near, far = (self._apply(points + k * step) - self._apply(points - k * step) for k in (1, 2))
        terms = np.exp(self.source.log_pdf(points)) * 12 * step / abs(8 * near - far)
        return np.where(np.isfinite(points) & ~np.isnan(terms), terms, 0)

    @np.errstate(all="ignore")
    def log_pdf(self, x: Values) -> Array:
        return np.log(self._by_layer(lambda y: self._density_from(np.concatenate(self._graph.above(y))).sum(axis=0), x))

    @np.errstate(all="ignore")
    def mode(self) -> Array:
        """A strictly monotone function need not be inverted, as the search can run over the source."""
        if not self._direction.all() or (self._slopes == 0).any():
            return super().mode()
        peak = highest(lambda x: np.log(self._density_from(x)), self._sparse(self._graph.grid))
        return snapped_to_an_end(self, self._apply(peak))
