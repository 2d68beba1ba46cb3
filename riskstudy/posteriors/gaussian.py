"""Normal approximations to a posterior."""

from functools import partial

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution
from riskstudy.distributions.multinormal import MultiNormal
from riskstudy.models.protocols import HasInformation
from riskstudy.numerics.matrices import inverse_root
from riskstudy.numerics.mode import find_mode, refine_mode
from riskstudy.posteriors.base import IMPROPER, Points, reasons
from riskstudy.posteriors.tails import tails
from riskstudy.posteriors.unnormalised import Solved, UnnormalisedPosterior
from riskstudy.posteriors.vectors import unpacked

NO_PEAK = "the normal approximation needs a smooth peak inside the parameter's range, and there is none"


class Gaussian(Solved):
    """N(center, root·rootᵀ) over all the coordinates. It takes no notice of the ends of a parameter's range."""

    def __init__(self, product: UnnormalisedPosterior, center: Array, root: Array, sound: Array) -> None:
        super().__init__(product)
        # A built-in likelihood is bounded far out, so a proper prior can fail only at a finite end.
        safe = product.joint.proper and not product.coordinates.bounded and not product.joint.opaque
        self._improper, self._sound = np.zeros_like(sound) if safe else tails(product)[0], sound
        usable = sound & ~self._improper
        root = np.where(usable[:, None, None], root, np.eye(len(center)))
        self._law = MultiNormal(np.where(usable, center, np.nan).T, root)

    def _free(self, name: str) -> Distribution:
        part = self.product.coordinates.slices[name]
        center, rows = self._law.center[:, part], self._law.root[:, part]
        if self.product.coordinates.sizes[name] is None:
            return families.Normal(center[:, 0], np.linalg.norm(rows[:, 0], axis=1) + 0 * center[:, 0])
        return MultiNormal(center, np.asarray(np.linalg.qr(rows.transpose(0, 2, 1), mode="r")).transpose(0, 2, 1))

    def _free_points(self) -> Points:
        if self.only_number:
            return super()._free_points()
        values, weights, _ = self._law.points()
        return Points(self.product.coordinates.split(np.moveaxis(values, -1, 0)), weights)

    def points_in_range(self) -> Points:
        """Points at which the model is defined. A row is NaN if more than 0.1% of its probability is elsewhere."""
        params, weights, _ = self.parameter_points()
        inside, moved = np.ones((len(weights), self.size), dtype=bool), dict(params)
        for name, line in self.product.coordinates.lines.items():
            allowed = (line.low < params[name]) & (params[name] < line.high)
            inside &= allowed.reshape(*inside.shape, -1).all(axis=2)
            moved[name] = np.where(allowed, params[name], self.marginal(name).mean())
        kept = (weights * inside).sum(axis=0)
        return Points(moved, weights * inside / np.where(kept > 0.999, kept, np.nan))

    @np.errstate(all="ignore")
    def log_normaliser(self) -> Array:
        center = self._law.center
        logs = self.product.log(self.product.coordinates.split(center.T[:, None]), np.arange(self.size))[0]
        return np.where(self._improper, np.inf, logs - self._law.joint_log_pdf(center))

    def failures(self) -> Array:
        return reasons({IMPROPER: self._improper, NO_PEAK: ~self._sound})


def laplace(product: UnnormalisedPosterior) -> Gaussian:
    """Centred on the posterior mode, with the curvature there."""
    height, rows = partial(product.on_line, as_density=False), np.arange(product.size)
    if product.coordinates.dimension > 1:
        top = find_mode(height, product.guessed_points())
    else:
        scalar = unpacked(product)
        (name,) = scalar.joint.scalar_priors
        top = refine_mode(
            height, scalar.line(name).to_line(scalar.guesses(name))[None], steps=0 if product.joint.opaque else 8
        )
        if len(left := np.flatnonzero(~top.quadratic)):
            rest = product.take(left)
            again = find_mode(partial(rest.on_line, as_density=False), rest.mode_search(as_density=False).center[None])
            top.point[:, left], top.root[left], top.quadratic[left] = again.point, again.root, again.quadratic
    center, log_slopes = product.coordinates.unfold(top.point, rows)
    # Towards a mode on the boundary, the function flattens out along the line.
    inside = (np.linalg.norm(top.root, axis=2).T * (log_slopes != 0) < 100).all(axis=0)
    return Gaussian(product, center, np.exp(log_slopes).T[..., None] * top.root, top.quadratic & inside)


def large_sample(product: UnnormalisedPosterior) -> Gaussian:
    """N(θ̂, I(θ̂)⁻¹) for the MLE θ̂ and the Fisher information I, whatever the prior, if it is positive at θ̂."""
    model, coordinates = product.model, product.coordinates
    mle, dimension = model.mle(product.statistic), coordinates.dimension
    center = np.vstack([np.reshape(mle[name].T, (-1, product.size)) for name in coordinates.sizes])
    information = HasInformation.of(model).information(mle)
    if dimension == 1:
        information = np.reshape(information, (-1, 1, 1))
    information = np.broadcast_to(information, (product.size, dimension, dimension))
    sound = np.isfinite(information).all(axis=(1, 2)) & np.isfinite(product.joint.log_density(mle))
    for name, part in coordinates.slices.items():
        line = coordinates.lines[name]
        sound &= ((line.low < center[part]) & (center[part] < line.high)).all(axis=0)
    return Gaussian(product, center, inverse_root(information), sound)
