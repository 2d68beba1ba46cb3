"""Normal approximations to a posterior."""

from functools import partial
from typing import ClassVar

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution
from riskstudy.distributions.multinormal import MultiNormal
from riskstudy.models.protocols import HasInformation, HasNewObservation
from riskstudy.models.target import examples
from riskstudy.numerics.matrices import inverse_root
from riskstudy.numerics.mode import LEAST_GAIN, find_mode, newton_climb
from riskstudy.posteriors.backend import Backend
from riskstudy.posteriors.base import IMPROPER, Points, Posterior, reasons
from riskstudy.posteriors.predictive import predictive_of_points
from riskstudy.posteriors.tails import tails
from riskstudy.posteriors.unnormalised import FromDensity, UnnormalisedPosterior
from riskstudy.posteriors.vectors import unpacked

NO_PEAK = "the normal approximation needs a smooth peak inside the parameter's range, and there is none"

_MOST_DIMENSIONS = 60
_EVALUATIONS_AN_ENTRY = 100
"""Roughly how often the search for a peak evaluates the density, for each entry of the Hessian."""
_WIDEST_PEAK = 100
"""In the log or logit of a parameter."""
_SIMULATED_GAIN = 1e-6
"""In a simulation, the curvature may be that at 0.001 sds from the peak."""


class NormalApproximation(FromDensity):
    """N(center, root·rootᵀ) over all the coordinates. It takes no notice of the ends of a parameter's range."""

    def __init__(self, density: UnnormalisedPosterior, center: Array, root: Array, sound: Array) -> None:
        super().__init__(density)
        # A built-in likelihood is bounded far out, so a proper prior can fail only at a finite end.
        safe = density.joint.proper and not density.coordinates.bounded and not density.joint.opaque
        self._improper, self._sound = np.zeros_like(sound) if safe else tails(density).improper, sound
        usable = sound & ~self._improper
        root = np.where(usable[:, None, None], root, np.eye(len(center)))
        self._law = MultiNormal(np.where(usable, center, np.nan).T, root)

    def _free_marginal(self, name: str) -> Distribution:
        part = self.density.coordinates.slices[name]
        center, rows = self._law.center[:, part], self._law.root[:, part]
        if self.density.coordinates.sizes[name] is None:
            return families.Normal(center[:, 0], np.linalg.norm(rows[:, 0], axis=1) + 0 * center[:, 0])
        return MultiNormal(center, np.asarray(np.linalg.qr(rows.transpose(0, 2, 1), mode="r")).transpose(0, 2, 1))

    def free_points(self) -> Points:
        if self.only_number:
            return super().free_points()
        values, weights, _ = self._law.points()
        return Points(self.density.coordinates.split(np.moveaxis(values, -1, 0)), weights)

    def predictive(self) -> Distribution:
        """Mixed over the values at which the model is defined: NaN if more than 0.1% of the probability is not."""
        if not self.density.coordinates.bounded:
            return super().predictive()
        params, weights, _ = self.parameter_points()
        inside, moved = np.ones((len(weights), self.size), dtype=bool), dict(params)
        for name, line in self.density.coordinates.lines.items():
            allowed = (line.low < params[name]) & (params[name] < line.high)
            inside &= allowed.reshape(*inside.shape, -1).all(axis=2)
            moved[name] = np.where(allowed, params[name], self.marginal(name).mean())
        kept = (weights * inside).sum(axis=0)
        weights = weights * inside / np.where(kept > 0.999, kept, np.nan)
        return predictive_of_points(HasNewObservation.of(self.joint.model), moved, weights)

    @np.errstate(all="ignore")
    def log_normaliser(self) -> Array:
        center = self._law.center
        logs = self.density.log(self.density.coordinates.split(center.T[:, None]), np.arange(self.size))[0]
        return np.where(self._improper, np.inf, logs - self._law.joint_log_pdf(center))

    def failures(self) -> Array:
        return reasons({IMPROPER: self._improper, NO_PEAK: ~self._sound})


class Laplace(Backend):
    """The normal that is centred on the posterior mode, with the curvature there."""

    name: ClassVar[str] = "laplace"

    def check(self) -> None:
        self.require_density()
        self.require_at_most(_MOST_DIMENSIONS)

    def evaluations(self) -> float:
        return _EVALUATIONS_AN_ENTRY * self.dimension**2

    def posterior(self, density: UnnormalisedPosterior, rng: np.random.Generator) -> Posterior:
        height = partial(density.on_line, as_density=False)
        if density.coordinates.dimension > 1:
            top = find_mode(height, density.guessed_points())
        else:
            found = unpacked(density).mode_search(as_density=False)
            top = newton_climb(
                height, found.center, found.height, found.width, _SIMULATED_GAIN if density.simulated else LEAST_GAIN
            )
        center, log_slopes = density.coordinates.unfold(top.point, np.arange(density.size))
        # Towards a mode on the boundary, the function flattens out along the line.
        inside = (np.linalg.norm(top.root, axis=2).T * (log_slopes != 0) < _WIDEST_PEAK).all(axis=0)
        return NormalApproximation(density, center, np.exp(log_slopes).T[..., None] * top.root, top.quadratic & inside)


class LargeSample(Backend):
    """N(θ̂, I(θ̂)⁻¹) for the MLE θ̂ and the Fisher information I, whatever the prior, if it is positive at θ̂."""

    name: ClassVar[str] = "large_sample"

    @property
    def by_coordinate(self) -> bool:
        return False

    def check(self) -> None:
        self.require_density()
        if self.joint.fixed:
            raise InputError('"large_sample" uses the MLE of every parameter, so none can be fixed. Use "laplace".')
        HasInformation.of(self.joint.model).information(examples(self.joint.model))

    def evaluations(self) -> float:
        return _EVALUATIONS_AN_ENTRY * self.dimension ** (1 if super().by_coordinate else 2)

    def posterior(self, density: UnnormalisedPosterior, rng: np.random.Generator) -> Posterior:
        model, coordinates = density.model, density.coordinates
        mle, dimension = model.mle(density.statistic), coordinates.dimension
        center = np.vstack([np.reshape(mle[name].T, (-1, density.size)) for name in coordinates.sizes])
        information = HasInformation.of(model).information(mle)
        if dimension == 1:
            information = np.reshape(information, (-1, 1, 1))
        information = np.broadcast_to(information, (density.size, dimension, dimension))
        sound = np.isfinite(information).all(axis=(1, 2)) & np.isfinite(density.joint.log_density(mle))
        for name, part in coordinates.slices.items():
            line = coordinates.lines[name]
            sound &= ((line.low < center[part]) & (center[part] < line.high)).all(axis=0)
        return NormalApproximation(density, center, inverse_root(information), sound)
