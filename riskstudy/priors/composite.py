"""Priors made of points, or of other priors."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeFloat, model_validator

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Limit, Probability
from riskstudy.distributions.atoms import Atoms
from riskstudy.distributions.mixture import Blend
from riskstudy.models.base import Model
from riskstudy.priors.base import Prior
from riskstudy.priors.scalar import ScalarPrior

Weights = tuple[NonNegativeFloat, ...] | None


def _shares(weights: Weights, count: int, name: str, things: str) -> Array:
    if weights is None:
        return np.full(count, 1 / count)
    if len(weights) != count:
        raise InputError(f"there are {count} {things} but {len(weights)} {name}. Give one for each.")
    if not sum(weights):
        raise InputError(f"the {name} are all zero. Make one positive.")
    return np.asarray(np.array(weights) / sum(weights))


def on_points(values: Array, probabilities: Array) -> ScalarPrior:
    possible = probabilities > 0
    return ScalarPrior.of(
        Atoms(np.asarray(values, dtype=float)[possible], probabilities[possible] / probabilities.sum())
    )


def blended(weights: Sequence[float] | Array, scalar_priors: Sequence[ScalarPrior]) -> ScalarPrior:
    """The mixture of proper priors, with any mixtures among them opened up."""
    parts = [
        (float(weight * share / sum(weights)), part)
        for weight, scalar_prior in zip(weights, scalar_priors, strict=True)
        for share, part in scalar_prior.components
        if weight > 0
    ]
    if len(parts) == 1:
        return parts[0][1]
    law = Blend.of([part.law for _, part in parts if part.law is not None], np.array([share for share, _ in parts]))
    if law.discrete:
        return ScalarPrior.of(law)

    def draw(rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        uniforms = np.maximum(rng.random((*size, 2)), 2**-54)
        choice, level = uniforms.reshape(-1, 2).T.copy()
        values, edges = np.empty(len(level)), [0, *np.cumsum([share for share, _ in parts])[:-1], 1]
        for (_, part), (start, stop) in zip(parts, pairwise(edges), strict=True):
            assert part.law is not None
            chosen = np.flatnonzero((start < choice) & (choice <= stop))
            values[chosen] = part.low if part.low == part.high else part.law.quantile(level[chosen])
        return values.reshape(size)

    return replace(ScalarPrior.of(law, draw=draw), parts=tuple(parts), opaque=any(part.opaque for _, part in parts))


class Discrete(Prior):
    """Probability on finitely many values."""

    values: Annotated[tuple[float, ...], Field(min_length=1, max_length=10_000)]
    """The possible values."""
    probabilities: Weights = None
    """One for each value, rescaled to sum to 1. They are equal by default."""

    @model_validator(mode="after")
    def _one_each(self) -> Self:
        _shares(self.probabilities, len(self.values), "probabilities", "values")
        return self

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        return on_points(
            np.array(self.values), _shares(self.probabilities, len(self.values), "probabilities", "values")
        )


def _point_or_prior(value: Any) -> Any:
    return Discrete(values=(value,)) if isinstance(value, int | float) else value


def _proper(prior: Prior, model: Model, name: str, low: float, high: float) -> ScalarPrior:
    scalar_prior = prior.scalar_prior(model, name, low, high)
    if scalar_prior.law is None:
        raise InputError(
            f"the {prior.config_name()} prior is improper here, so its weight in a mixture means nothing. "
            "Use a proper one."
        )
    return scalar_prior


class Mixture(Prior):
    """A weighted average of proper priors. The posterior mixes their posteriors, reweighted by their evidence."""

    components: Annotated[
        tuple[Annotated[Prior, BeforeValidator(_point_or_prior)], ...], Field(min_length=1, max_length=256)
    ]
    """Priors. A number stands for a point mass."""
    weights: Weights = None
    """One for each component, rescaled to sum to 1. They are equal by default."""

    @model_validator(mode="after")
    def _one_each(self) -> Self:
        _shares(self.weights, len(self.components), "weights", "components")
        return self

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        weights = _shares(self.weights, len(self.components), "weights", "components")
        return blended(weights, [_proper(prior, model, name, low, high) for prior in self.components])


class PointAndSlab(Prior):
    """A point mass and a proper prior for the rest: the prior for testing a point null, or for a sparse vector."""

    slab: Prior
    """The prior away from the point."""
    point: float = 0.0
    """Where the mass is."""
    probability: Probability = 0.5
    """The prior probability of the point."""

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        parts = [on_points(np.array([self.point]), np.ones(1)), _proper(self.slab, model, name, low, high)]
        return blended([self.probability, 1 - self.probability], parts)


class Truncated(Prior):
    """Another prior, cut to the interval from low to high and rescaled."""

    prior: Prior
    """The prior to cut."""
    low: Limit | None = None
    """The lower end. By default it is that of the parameter's range."""
    high: Limit | None = None
    """The upper end, likewise."""

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        low, high = max(low, low if self.low is None else self.low), min(high, high if self.high is None else self.high)
        if not low < high:
            raise InputError(f"nothing of the range of {name} is left from low = {low:g} to high = {high:g}. Widen it.")
        kept = _cut(self.prior.scalar_prior(model, name, low, high), low, high)[1]
        if kept is None:
            raise InputError(
                f"the {self.prior.config_name()} prior has no probability from {low:g} to {high:g}. Widen it."
            )
        return kept


def _cut(scalar_prior: ScalarPrior, low: float, high: float) -> tuple[float, ScalarPrior | None]:
    """The log probability of the interval, and the prior given it."""
    if low <= scalar_prior.low and scalar_prior.high <= high:
        return 0.0, scalar_prior
    if scalar_prior.parts:
        cuts = [
            (np.log(share) + log, part)
            for share, whole in scalar_prior.parts
            for log, part in [_cut(whole, low, high)]
            if part
        ]
        logs = np.array([log for log, _ in cuts])
        return (logs.max(), blended(np.exp(logs - logs.max()), [part for _, part in cuts])) if cuts else (-np.inf, None)
    if scalar_prior.law is not None and scalar_prior.discrete:
        values, masses = scalar_prior.law.atoms()
        masses = masses * ((low <= values) & (values <= high))
        return (np.log(masses.sum()), on_points(values, masses)) if masses.any() else (-np.inf, None)
    low, high = max(low, scalar_prior.low), min(high, scalar_prior.high)
    if low >= high:
        return -np.inf, None
    kept = ScalarPrior.numerical(scalar_prior.log_density, low, high, scalar_prior.opaque, scalar_prior.landmarks)
    middle = kept.landmarks[len(kept.landmarks) // 2 :][:1]
    return float((scalar_prior.log_density(middle) - kept.log_density(middle))[0]), kept
