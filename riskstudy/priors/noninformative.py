"""Priors that take their range from the model, and are improper on most ranges."""

from typing import ClassVar

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.models.base import Model
from riskstudy.models.covariance import Covariance
from riskstudy.models.protocols import HasInformation, NaturalParameters
from riskstudy.numerics.matrices import inverse_root
from riskstudy.numerics.peaks import no_nan
from riskstudy.priors.base import Prior
from riskstudy.priors.inverse_wishart import CovariancePrior
from riskstudy.priors.joint import Independent, Joint
from riskstudy.priors.scalar import RANGES, ScalarPrior


class Flat(Prior):
    """Constant density over the parameter's range: the location-invariant prior, improper unless that is bounded."""

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        return ScalarPrior.power(NaturalParameters(0, 0), low, high)

    def joint(self, model: Model) -> Joint:
        return Independent.of(model, dict.fromkeys(model.parameters, self))


class ScaleInvariant(Prior):
    """The improper density 1/θ for a positive parameter, which is flat in log θ."""

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        if low < 0:
            raise InputError(f'scale_invariant is for a positive parameter, but {name} can be negative. Use "flat".')
        return ScalarPrior.power(NaturalParameters(-1, 0), low, high)


class Jeffreys(Prior):
    """Density proportional to √det I(θ), for the Fisher information I: the same prior in any parametrisation.

    For one parameter of several it uses that parameter's own information. So on a normal sample with unknown
    sd, "jeffreys" is 1/sd², and { theta = "jeffreys", sd = "jeffreys" } is 1/sd.
    """

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        if powers := HasInformation.of(model).jeffreys(name, jointly=False):
            return ScalarPrior.power(powers, low, high)
        if len(model.parameters) > 1 or model.parameters[name].size:
            raise InputError("Jeffreys's prior is found numerically for one scalar parameter only. Give another prior.")
        return ScalarPrior.numerical(lambda x: np.log(HasInformation.of(model).information({name: x})) / 2, low, high)

    def joint(self, model: Model) -> Joint:
        if isinstance(model, Covariance):  # An unknown mean's information adds a factor of det(θ)^(−1/2).
            return CovariancePrior(model, model.n - model.df, np.zeros((model.p, model.p)))
        powers = {name: HasInformation.of(model).jeffreys(name, jointly=True) for name in model.parameters}
        (name, own), *_ = model.parameters.items()
        if powers == {name: None} and len(own.shape) == 1:
            HasInformation.of(model).require_mle()
            HasInformation.of(model).information({name: own.examples()})
            return _RootOfInformation(model, {name: ScalarPrior(own.low, own.high, np.zeros_like)}, {})
        if len(powers) == 1 or None in powers.values():
            return Independent.of(model, dict.fromkeys(model.parameters, self))
        ranges = model.parameters
        scalar_priors = {
            name: ScalarPrior.power(own, ranges[name].low, ranges[name].high) for name, own in powers.items() if own
        }
        return Independent(model, scalar_priors, {})


class _RootOfInformation(Independent):
    """Jeffreys's prior on a vector, on top of a flat one that gives the range."""

    normalised: ClassVar[bool] = False

    @np.errstate(all="ignore")
    def log_density(self, params: Params) -> Array:
        ((name, values),) = params.items()
        dimension = values.shape[-1]
        information = HasInformation.of(self.model).information({name: values.reshape(-1, dimension)})
        roots = inverse_root(np.broadcast_to(information, (values.size // dimension, dimension, dimension)))
        # Far out, where the information is singular but for rounding, the density has all but vanished.
        return no_nan(-np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)).reshape(values.shape[:-1])


class ExponentialTilt(Prior):
    """Density proportional to exp(rate·θ), improper on the whole line.

    For x ~ N(θ, 1) the posterior mean is x + rate: a generalized Bayes rule that the MLE dominates.
    """

    rate: float = 1.0
    """The slope of the log density."""

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        def log_density(x: Array) -> Array:
            return self.rate * x

        if self.rate == 0:
            return ScalarPrior.power(NaturalParameters(0, 0), low, high)
        if (low, high) == RANGES["normal"]:
            return ScalarPrior(low, high, log_density, kernels={"normal": NaturalParameters(self.rate, 0)})
        if (low, high) == RANGES["gamma"]:
            kernel = NaturalParameters(0, -self.rate)
            if self.rate < 0:
                return ScalarPrior.of(families.Gamma(1.0, -self.rate), {"gamma": kernel})
            return ScalarPrior(low, high, log_density, kernels={"gamma": kernel})
        return ScalarPrior.numerical(log_density, low, high)
