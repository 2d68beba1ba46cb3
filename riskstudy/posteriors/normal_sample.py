"""The closed form for a normal sample with an unknown sd, under a prior that is flat in θ and a power of sd."""

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution
from riskstudy.models.protocols import normal_sample_size_of
from riskstudy.posteriors.base import IMPROPER, Points, reasons
from riskstudy.posteriors.collapsed import CollapsedDensity
from riskstudy.posteriors.conjugate import prior_kernel
from riskstudy.posteriors.quadrature import points_of_pair
from riskstudy.posteriors.unnormalised import FromDensity, UnnormalisedPosterior
from riskstudy.priors.joint import Independent


def sd_power(joint: Independent) -> float | None:
    """a, if this is a normal sample with the prior sd^a that is flat in θ."""
    if not normal_sample_size_of(joint.model) or len(joint.scalar_priors) < 2 or prior_kernel(joint) != (0, 0):
        return None
    power, rate = joint.scalar_priors["sd"].kernels.get("gamma", (0, np.nan))
    return float(power) if rate == 0 else None


class NormalSamplePosterior(FromDensity):
    """Under the prior sd^a, with S = Σ(x − x̄)² and ν = n − 2 − a: sd is √(S/χ²_ν), and θ is x̄ + √(S/(nν))·t_ν."""

    def __init__(self, density: UnnormalisedPosterior) -> None:
        super().__init__(density)
        power, self._n = sd_power(density.joint), density.model.n_values
        assert power is not None
        self._df = self._n - 2 - power
        self._improper = (density.statistic[:, 1] == 0) | (self._df <= 0)
        self._mean, self._rms = np.where(self._improper, np.nan, density.statistic.T)

    def _student(self, spread: Array) -> families.StudentT:
        return families.StudentT(self._mean, spread / np.sqrt(abs(self._df) or 1), self._df)

    def _free_marginal(self, name: str) -> Distribution:
        if name == "theta":
            return self._student(self._rms)
        return families.InverseChi(self._df, np.sqrt(self._n) * self._rms)

    def predictive(self) -> Distribution:
        return self._student(np.sqrt(self._n + 1) * self._rms)

    def free_points(self) -> Points:
        return points_of_pair(self, lambda sd: families.Normal(self._mean, sd / np.sqrt(self._n)))

    @np.errstate(all="ignore")
    def log_normaliser(self) -> Array:
        sd = self.marginal("sd").mode()
        logs = CollapsedDensity.of(self.density).log({"sd": sd}, np.arange(self.size))
        return np.where(self._improper, np.inf, logs - self.marginal("sd").log_pdf(sd))

    def failures(self) -> Array:
        return reasons({IMPROPER: self._improper})
