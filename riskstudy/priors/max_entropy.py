"""The prior that adds least to what is known."""

from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator
from scipy import special

from riskstudy.core.arithmetic import evaluate
from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Array, Limit
from riskstudy.distributions.tabulated import tabulate
from riskstudy.models.base import Model
from riskstudy.priors.base import Prior
from riskstudy.priors.composite import Truncated, on_points
from riskstudy.priors.scalar import ScalarPrior

Tilted = Callable[[Array], tuple[float, Array, Array] | None]
"""Maps multipliers λ to log Z(λ) and a rule for the tilted prior, (features, weights); or None if it is improper."""


class MaxEntropy(Prior):
    """The prior closest to a reference that has given expectations: π(θ) ∝ π₀(θ)·exp(Σ λ_k·g_k(θ)) (Jaynes).

    The multipliers λ minimise log ∫ π₀·exp(Σ λ_k·(g_k − μ_k)), which is convex, by Newton's method.
    """

    values: Annotated[tuple[float, ...], Field(min_length=1, max_length=10_000)] | None = None
    """A finite set of possible values, equally likely under the reference."""
    reference: Prior | None = None
    """π₀, if `values` is not given. It is flat by default."""
    low: Limit | None = None
    """The lower end. By default it is that of the parameter's range."""
    high: Limit | None = None
    """The upper end, likewise."""
    mean: float | None = None
    """The prior mean."""
    sd: PositiveFloat | None = None
    """The prior standard deviation, given with the mean."""
    expectations: dict[str, float] | None = None
    """Other constraints, as in { "log(theta)" = 0.5 }."""

    def __hash__(self) -> int:
        return hash((self.values, self.mean, self.sd))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.values is not None and self.reference is not None:
            raise InputError('give "values" or "reference", not both. A "discrete" reference has unequal weights.')
        if self.sd is not None and self.mean is None:
            raise InputError("sd is measured about the mean. Add mean = ….")
        return self

    def _features(self, x: Array, name: str) -> Array:
        """g_k(x) − μ_k, along a new last axis."""
        features = [] if self.mean is None else [(x - self.mean) / (self.sd or abs(self.mean) or 1)]
        if self.sd is not None:
            features.append(np.square(features[0]) - 1)
        for text, value in (self.expectations or {}).items():
            with located(f'expectations: "{text}"'):
                features.append((evaluate(text, {"theta": x, name: x}) - value + np.zeros(x.shape)) / (abs(value) or 1))
        return np.stack(features, axis=-1) if features else np.empty((*x.shape, 0))

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        reference: Any = {"use": "discrete", "values": self.values} if self.values else self.reference or "flat"
        if self.low is not None or self.high is not None or not self.values:
            reference = Truncated(prior=reference, low=self.low, high=self.high)
        base = Prior.parse(reference).scalar_prior(model, name, low, high)
        count = self._features(base.landmarks, name).shape[-1]
        if not count:
            return base
        if base.law is not None and base.discrete:
            values, masses = base.law.atoms()
            features = self._features(values, name)

            def on_set(multipliers: Array) -> tuple[float, Array, Array]:
                with np.errstate(divide="ignore"):
                    logs = np.log(masses) + features @ multipliers
                return special.logsumexp(logs), features, special.softmax(logs)

            return on_points(values, on_set(_solve(on_set, count))[2])
        if base.has_atoms:
            raise InputError("the reference should be a density or a set of points, not a mixture of the two.")
        guesses = np.append(base.landmarks, [] if self.mean is None else [self.mean])

        def log_density(multipliers: Array) -> Callable[[Array], Array]:
            return lambda x: base.log_density(x) + self._features(x, name) @ multipliers

        def on_line(multipliers: Array) -> tuple[float, Array, Array] | None:
            law = tabulate(
                lambda x, rows: log_density(multipliers)(x), base.low, base.high, guesses[:, None], thorough=True
            )
            if not law.sound[0]:
                return None
            values, weights, _ = (np.ravel(part) for part in law.nodes())
            return law.log_integral[0], self._features(values[weights > 0], name), weights[weights > 0]

        return ScalarPrior.numerical(log_density(_solve(on_line, count)), base.low, base.high, True, guesses)


@np.errstate(all="ignore")
def _solve(tilted: Tilted, count: int) -> Array:
    """The multipliers at which every feature has mean zero."""
    eye = np.eye(count)
    starts = [np.zeros(count), *-eye, *eye, -np.ones(count), *(2 * eye - 1), *(0.5 * eye - 0.5), *(1 - 2 * eye)]
    tried = [(state, start) for start in starts if (state := tilted(start)) is not None and np.isfinite(state[0])]
    state, multipliers = min(tried, key=lambda pair: pair[0][0]) if tried else (None, starts[0])
    for _ in range(100):
        if state is None or not np.isfinite(state[1]).all():
            break
        dual, features, weights = state
        gradient = weights @ features
        spread = np.sqrt(weights @ np.square(features - gradient))
        if (abs(gradient) <= 1e-10 * spread + 1e-13).all():
            return multipliers
        standard = (features - gradient) / np.where(spread > 0, spread, np.inf)
        if not np.isfinite(standard).all():
            break
        step = np.nan_to_num(
            np.linalg.lstsq(standard.T * weights @ standard, -gradient / np.where(spread > 0, spread, np.inf))[0]
            / spread
        )
        for length in 0.5 ** np.arange(30):
            state = tilted(multipliers + length * step)
            if state is not None and state[0] <= dual + 1e-4 * length * (gradient @ step) + 1e-12:
                multipliers = multipliers + length * step
                break
        else:
            if (abs(gradient) <= 1e-7 * spread).all():
                return multipliers
            break
    raise InputError(
        "no maximum-entropy prior has these expectations. Check that they are possible on this range, and on an "
        "unbounded one that they hold in each tail, as mean and sd together do."
    )
