"""The conjugate prior for a covariance matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat

from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Array, Params
from riskstudy.distributions.wishart import standard_root
from riskstudy.models.base import Model
from riskstudy.models.covariance import Covariance
from riskstudy.models.noise import Noise
from riskstudy.numerics.matrices import cholesky
from riskstudy.priors.base import Prior
from riskstudy.priors.joint import Joint


@dataclass(frozen=True, eq=False)
class CovariancePrior(Joint):
    """θ is inverse Wishart. An unknown mean is drawn as 0, and has a flat prior in a posterior."""

    model: Covariance
    df: float
    scale: Array

    @property
    def proper(self) -> bool:
        return self.df > self.model.p - 1 and bool(self.scale.any())

    def draw(self, noise: Noise) -> Params:
        if not self.proper:
            raise InputError("this prior is improper, so nothing can be drawn from it. Make df above p - 1.")
        p = self.model.p
        uniform = np.maximum(noise.uniform(p * p, "prior theta inverse Wishart"), 2**-54).reshape(-1, p, p)
        root = np.linalg.cholesky(self.scale) @ standard_root(self.df, uniform, inverted=True)
        theta = root @ root.mT
        if np.isnan(cholesky(theta)).any():
            raise InputError(f"at df = {self.df:g} some draws are singular to rounding. Make df at least {p + 1}.")
        return {"theta": theta} | ({} if self.model.mean == "zero" else {"mu": np.zeros((noise.size, p))})


class InverseWishart(Prior):
    """Density proportional to det(θ)^(−(df + p + 1)/2)·exp(−tr(scale·θ⁻¹)/2), conjugate for `covariance`.

    Its mean is scale/(df − p − 1). It is proper if df > p − 1 and the scale is not 0.
    """

    df: NonNegativeFloat
    """The degrees of freedom."""
    scale: NonNegativeFloat | tuple[tuple[float, ...], ...] | str | dict[str, Any] = 1.0
    """A number that multiplies the identity, a list of rows, or a named structure as in `[truth]`."""

    def __hash__(self) -> int:
        return hash(self.df)

    def joint(self, model: Model) -> Joint:
        model = Covariance.needed_by("the inverse_wishart prior", model)
        with located("scale"):
            scale = np.zeros((model.p, model.p)) if self.scale == 0 else model.parameters["theta"].check(self.scale)
        return CovariancePrior(model, self.df, scale)
