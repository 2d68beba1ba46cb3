"""The posterior of a covariance matrix: the scatter matrix adds to the prior's scale, and its df to the prior's."""

import numpy as np
from scipy import special

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution
from riskstudy.distributions.wishart import InverseWishart
from riskstudy.numerics.matrices import cholesky, diagonal
from riskstudy.numerics.rules import cube_points
from riskstudy.posteriors.base import IMPROPER, Points, Posterior, Updater, reasons
from riskstudy.priors.inverse_wishart import CovariancePrior


class CovariancePosterior(Posterior):
    """θ is inverse Wishart. Given θ, an unknown mean is N(the rows' average, θ/n)."""

    joint: CovariancePrior

    def __init__(self, joint: CovariancePrior, x: Array) -> None:
        super().__init__(joint, len(x))
        scale = joint.scale + joint.model.scatter(x)
        if not joint.scale.any():
            scale += 0 * cholesky(scale)  # NaN where it is singular.
        self._x, self._theta = x, InverseWishart(joint.df + joint.model.df, scale)

    def _marginal(self, name: str) -> Distribution:
        if name == "theta":
            return self._theta
        df = self._theta.df - self.joint.model.p + 1
        scale = np.sqrt(diagonal(self._theta.scale) / (self.joint.model.n * df))
        return families.StudentT(df=df, center=self._x.mean(axis=1), scale=scale)

    def parameter_points(self) -> Points:
        points, model = self._points_of("theta"), self.joint.model
        if model.mean == "zero":
            return points
        z = special.ndtri(np.random.default_rng(0).permutation(cube_points(model.p)))[:, None, :, None]
        mu = self._x.mean(axis=1) + (cholesky(points.params["theta"] / model.n) @ z)[..., 0]
        return points._replace(params={**points.params, "mu": mu})

    def failures(self) -> Array:
        return reasons({IMPROPER: np.isnan(self._theta.scale[:, 0, 0])})

    def log_normaliser(self) -> Array:
        joint, model = self.joint, self.joint.model
        if model.mean == "unknown":
            raise InputError('the flat prior on an unknown mean is improper, so it has no evidence. Use mean = "zero".')
        prior = InverseWishart(joint.df, joint.scale).log_constant() if joint.proper else 0
        return np.asarray(self._theta.log_constant() - prior - model.n * model.p / 2 * np.log(2 * np.pi))


def covariance_updater(joint: CovariancePrior, method: str) -> Updater:
    model = joint.model
    if method not in ("auto", "closed_form"):
        raise InputError(f'the inverse_wishart prior has a closed form, and no method "{method}". Leave method out.')
    if model.df + (joint.df if joint.scale.any() else 0) <= model.p - 1:
        raise InputError(f"{IMPROPER}, whatever the data. Use a proper prior, or a larger sample.")
    return Updater(joint, "closed_form", lambda x, rng: CovariancePosterior(joint, x))
