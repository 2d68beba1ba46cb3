"""Many normal means whose common sd is unknown."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy import special

from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import HasInformation, HasNewObservation
from riskstudy.models.sphere import squared_length


class NormalMeansEstimatedSd(HasInformation, HasNewObservation):
    """y_i ~ N(θ_i, sd²) for p means, with sd unknown, and an independent estimate s² ~ sd²·χ²(df)/df.

    A data set is p + 1 numbers: the y_i, and then s. This is a balanced one-way layout or an orthogonal regression.
    """

    p: PositiveInt
    """The number of means."""
    df: PositiveFloat
    """The degrees of freedom of s²."""

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter(shape=(self.p,)), "sd": Parameter(low=0)}

    @property
    def n_values(self) -> int:
        return self.p + 1

    def draw_batch(self, noise: Noise, params: Params) -> Array:
        def standard() -> Array:
            return np.vstack([noise.normal(self.p).T, np.sqrt(2 / self.df * noise.gamma(self.df / 2))]).T

        data: Array = np.multiply(noise.shared(self, standard), np.asarray(params["sd"])[..., None], order="F")
        data[:, :-1] += params["theta"]
        return data

    def mle(self, statistic: Array) -> dict[str, Array]:
        return {"theta": statistic[:, :-1], "sd": statistic[:, -1] * np.sqrt(self.df / (self.df + self.p))}

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        sd, s, half = np.asarray(params["sd"]), statistic[:, -1], self.df / 2
        squares = squared_length(statistic[:, :-1] - params["theta"]) + self.df * s**2
        constant = np.log(2) + half * np.log(half) - special.gammaln(half) - self.p * families.LOG_ROOT_2PI
        return np.asarray(
            constant + (self.df - 1) * np.log(s) - (self.p + self.df) * np.log(sd) - squares / (2 * sd**2)
        )

    def information(self, params: Params) -> Array:
        standard = np.diag([1.0] * self.p + [2 * (self.p + self.df)])
        return np.asarray(np.multiply.outer(1 / np.square(params["sd"]), standard))

    def observation(self, params: Params) -> families.Normal:
        return families.Normal(np.asarray(params["theta"]), np.asarray(params["sd"])[..., None])

    @property
    def observation_size(self) -> int:
        return self.p

    def possible(self, data: Array) -> tuple[Array | bool, str]:
        return (data > 0) | (np.arange(self.n_values) < self.p), "numbers, of which the last is the positive estimate s"
