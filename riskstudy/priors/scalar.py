"""A prior for one number, fitted to the range of its parameter."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution
from riskstudy.distributions.log_terms import xlogy
from riskstudy.distributions.tabulated import normalised
from riskstudy.models.protocols import Conjugacy, NaturalParameters
from riskstudy.numerics.unconstrain import UnconstrainingTransform

RANGES: dict[Conjugacy, tuple[float, float]] = {
    "normal": (-np.inf, np.inf),
    "beta": (0, 1),
    "gamma": (0, np.inf),
    "pareto": (0, np.inf),
}


@dataclass(frozen=True, eq=False)
class ScalarPrior:
    """What the posteriors and the draws need of a prior on one number that lies from `low` to `high`."""

    low: float
    high: float
    log_density: Callable[[Array], Array]
    """Elementwise, for values between `low` and `high`. It is normalised if there is a `law`."""
    law: Distribution | None = None
    """The distribution, of shape (), or None if the prior is improper."""
    kernels: Mapping[Conjugacy, NaturalParameters] = field(default_factory=dict)
    """The density as a member of each exponential family that it belongs to, over that family's whole range."""
    parts: tuple[tuple[float, "ScalarPrior"], ...] = ()
    """The weights and components of a mixture."""
    draw: Callable[[np.random.Generator, tuple[int, ...]], Array] | None = None
    """A sampler that is faster than the quantile function."""
    opaque: bool = False
    """Whether the density is a user's, and so may have peaks anywhere."""

    @classmethod
    def of(
        cls,
        law: Distribution,
        kernels: Mapping[Conjugacy, NaturalParameters] | None = None,
        draw: Callable[[np.random.Generator, tuple[int, ...]], Array] | None = None,
    ) -> "ScalarPrior":
        low, high = law.support()
        return cls(float(low), float(high), law.log_pdf, law, kernels or {}, draw=draw)

    @classmethod
    def numerical(
        cls,
        log_density: Callable[[Array], Array],
        low: float,
        high: float,
        opaque: bool = False,
        guesses: Array | None = None,
    ) -> "ScalarPrior":
        """The prior proportional to exp(log_density), which is proper if quadrature finds its integral finite."""
        law = normalised(log_density, low, high, opaque, np.array([0.0, 1.0, -1.0]) if guesses is None else guesses)
        return cls(low, high, law.log_pdf if law is not None else log_density, law, opaque=opaque)

    @classmethod
    def power(cls, powers: NaturalParameters, low: float, high: float) -> "ScalarPrior":
        """The prior proportional to θ^a·(1 − θ)^b, for `powers` (a, b)."""
        a, b = map(float, powers)
        if (low, high) == (0, 1) and min(a, b) > -1:
            return cls.of(families.Beta(a + 1, b + 1), {"beta": powers}, lambda rng, size: rng.beta(a + 1, b + 1, size))

        def log_density(x: Array) -> Array:
            return np.asarray(xlogy(a, x) + special.xlog1py(b, -x) if a or b else np.zeros(np.shape(x)))

        if np.isfinite(high - low) and not (a or b):
            return cls.of(families.Uniform(low, high))
        if (low > 0 and (high < np.inf or a < -1)) or (high < np.inf and low == 0 and a > -1):
            return cls.numerical(log_density, low, high)
        kernels = {family: powers for family, ends in RANGES.items() if ends == (low, high)}
        return cls(low, high, log_density, kernels=kernels)

    @cached_property
    def landmarks(self) -> Array:
        """Values near each peak of the density."""
        if self.parts:
            return np.concatenate([part.landmarks for _, part in self.parts])
        if self.law is None:
            return np.atleast_1d(UnconstrainingTransform(self.low, self.high).from_line(np.zeros(1)))
        return self.law.quantile(np.linspace(0.02, 0.98, 13) if self.opaque else np.array([0.5]))

    @cached_property
    @np.errstate(all="ignore")
    def poles(self) -> list[float]:
        """Those of its ends, and of 0, toward which the density rises without bound."""
        found = []
        for point, side in ((self.low, 1), (self.high, -1), (0.0, 1)):
            near = point + side * max(abs(point) * 2**-48, 1e-100) * np.array([1, 1e3])
            if self.low < near[0] < self.high and -np.diff(self.log_density(near))[0] > 1e-3:
                found.append(point)
        return found

    @property
    def discrete(self) -> bool:
        return self.law is not None and self.law.discrete

    @property
    def components(self) -> tuple[tuple[float, "ScalarPrior"], ...]:
        """`parts`, or this prior alone if it is no mixture."""
        return self.parts or ((1.0, self),)

    @property
    def has_atoms(self) -> bool:
        return any(part.discrete for _, part in self.components)
