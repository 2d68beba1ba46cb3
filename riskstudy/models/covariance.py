"""A multivariate normal sample, whose covariance matrix is unknown."""

from typing import Literal, Self

import numpy as np
from pydantic import PositiveInt, model_validator

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import HasLikelihood
from riskstudy.numerics.matrices import inverse, log_determinant

_MOST_VALUES = 2**24


class Covariance(HasLikelihood):
    """n rows from N(0, θ), where θ is a p × p covariance matrix. A data set is an n × p array.

    The MLE is the scatter matrix over n. `target = "precision"` is the inverse of θ.
    """

    n: PositiveInt
    """The number of rows."""
    p: PositiveInt
    """The number of variables, which may exceed n."""
    mean: Literal["zero", "unknown"] = "zero"
    """If "unknown", the rows' mean is the parameter `mu`, which is 0 unless `[truth]` gives it."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if not self.df:
            raise InputError("one row says nothing of the covariance if the mean is unknown. Make n at least 2.")
        if self.n_statistic_values > _MOST_VALUES:
            raise InputError(
                f"a {max(self.n, self.p):,} × {self.p:,} matrix is over the limit of {_MOST_VALUES:,} numbers. "
                "Use a smaller n or p."
            )
        return self

    @property
    def parameters(self) -> dict[str, Parameter]:
        theta = {"theta": Parameter(shape=(self.p, self.p), positive_definite=True)}
        return theta if self.mean == "zero" else theta | {"mu": Parameter(shape=(self.p,), default=0.0)}

    @property
    def n_statistic_values(self) -> int:
        """With p above n the estimates are larger than the data, and so should set the size of a batch."""
        return max(self.n, self.p) * self.p

    @property
    def df(self) -> int:
        """The degrees of freedom of the scatter matrix."""
        return self.n - (self.mean == "unknown")

    def draw_batch(self, noise: Noise, params: Params) -> Array:
        z = noise.shared(self, lambda: np.ascontiguousarray(noise.normal(self.n * self.p)).reshape(-1, self.n, self.p))
        x: Array = z @ np.ascontiguousarray(np.linalg.cholesky(params["theta"]).mT)
        return x if self.mean == "zero" else x + np.expand_dims(params["mu"], -2)

    def centred(self, x: Array) -> Array:
        """The rows less their mean, if that is unknown."""
        return np.ascontiguousarray(x if self.mean == "zero" else x - x.mean(axis=1, keepdims=True), dtype=float)

    def scatter(self, x: Array) -> Array:
        """The sums of squares and products of the centred rows."""
        x = self.centred(x)
        return np.asarray(x.mT @ x)

    def mle(self, statistic: Array) -> dict[str, Array]:
        theta = {"theta": self.scatter(statistic) / self.n}
        return theta if self.mean == "zero" else theta | {"mu": statistic.mean(axis=1)}

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        theta, x = params["theta"], statistic - np.expand_dims(params.get("mu", np.zeros(1)), -2)
        squares = (x @ inverse(theta) * x).sum(axis=(-2, -1))
        return np.asarray(-(squares + self.n * (log_determinant(theta) + self.p * np.log(2 * np.pi))) / 2)
