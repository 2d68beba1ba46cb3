"""The horseshoe prior for sparse normal means."""

import json
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveFloat
from scipy import special

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.models.base import Model
from riskstudy.models.noise import Noise
from riskstudy.models.protocols import HasNormalNoise
from riskstudy.priors.base import Prior
from riskstudy.priors.hierarchical import hyperparameter_prior
from riskstudy.priors.joint import Joint
from riskstudy.priors.named import Scipy
from riskstudy.priors.scalar import ScalarPrior


@dataclass(frozen=True, eq=False)
class GlobalLocal(Joint):
    """θ_i ~ N(0, λ_i²·τ²), where the local scales λ_i are half-Cauchy."""

    model: HasNormalNoise
    tau: ScalarPrior | None
    """The prior on the global scale, or None if it is fitted. A fixed value is an atom."""
    key: str

    @property
    def proper(self) -> bool:
        return self.tau is not None and self.tau.law is not None

    def draw(self, noise: Noise) -> Params:
        if self.tau is None or self.tau.law is None:
            raise InputError("nothing can be drawn from this horseshoe. Give tau a number, or a proper prior.")
        p = len(self.model.noise_sds)
        tau = self.tau.law.quantile(np.maximum(noise.uniform(name=f"prior tau {self.key}"), 2**-54))
        local = np.tan(np.pi / 2 * noise.uniform(p, f"prior local {self.key}"))
        return {"theta": tau[:, None] * local * noise.normal(p, f"prior theta {self.key}")}


class Horseshoe(Prior):
    """θ_i ~ N(0, λ_i²·τ²) with half-Cauchy λ_i, for sparse normal means (Carvalho, Polson and Scott, 2010).

    Its pole at 0 shrinks noise hard, and its Cauchy tails leave large observations almost alone. The posterior is
    found by quadrature. With a fixed `tau` it is a prior for each coordinate in any other model too.
    """

    # Checking the default would import scipy.stats, which takes half a second and most studies do not need.
    tau: PositiveFloat | Literal["fitted"] | Prior = Scipy.model_construct(name="halfcauchy")
    """The global scale, in the units of θ: a number; a prior, by default half-Cauchy(0, 1); or "fitted", for the
    marginal maximum likelihood estimate, held above (median sd)/p (van der Pas, Szabó and van der Vaart, 2017)."""

    def log_density(self, theta: Array) -> Array:
        """The density is exp(x)·E₁(x)/(τ·√(2π³)) at x = θ²/2τ²."""
        if not isinstance(self.tau, float):
            raise InputError('a horseshoe whose tau is not a number needs the model "normal_means". Fix tau.')
        x = np.clip(np.square(theta / self.tau) / 2, 1e-300, 1e300)
        near, far = np.minimum(x, 600), 1 / np.maximum(x, 600)
        scaled = np.where(x < 600, np.exp(near) * special.exp1(near), far * np.polyval([24, -6, 2, -1, 1], far))
        return np.asarray(np.log(scaled) - np.log(self.tau * np.sqrt(2 * np.pi**3)))

    def joint(self, model: Model) -> Joint:
        if not isinstance(model, HasNormalNoise):
            return super().joint(model)
        tau = None if isinstance(self.tau, str) else hyperparameter_prior(self.tau, model, "tau", 0)
        if tau is not None and tau.law is not None and tau.law.mass(0.0) > 0:
            raise InputError("tau: this prior gives 0 a point mass. Choose one on positive numbers.")
        return GlobalLocal(model, tau, json.dumps(self.spec()))
