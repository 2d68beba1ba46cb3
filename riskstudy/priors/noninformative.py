"""Priors that take their range from the model, and are improper on most ranges."""

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.models.base import Kernel, Model
from riskstudy.priors.base import Prior
from riskstudy.priors.belief import RANGES, Belief
from riskstudy.priors.joint import Independent, Joint


class Flat(Prior):
    """Constant density over the parameter's range: the location-invariant prior, improper unless that is bounded."""

    def belief(self, model: Model, name: str, low: float, high: float) -> Belief:
        return Belief.power(Kernel(0, 0), low, high)

    def joint(self, model: Model) -> Joint:
        return Independent.of(model, dict.fromkeys(model.parameters, self))


class ScaleInvariant(Prior):
    """The improper density 1/θ for a positive parameter, which is flat in log θ."""

    def belief(self, model: Model, name: str, low: float, high: float) -> Belief:
        if low < 0:
            raise InputError(f'scale_invariant is for a positive parameter, but {name} can be negative. Use "flat".')
        return Belief.power(Kernel(-1, 0), low, high)


class Jeffreys(Prior):
    """Density proportional to √det I(θ), for the Fisher information I: the same prior in any parametrisation.

    For one parameter of several it uses that parameter's own information. So on a normal sample with unknown
    sd, "jeffreys" is 1/sd², and { theta = "jeffreys", sd = "jeffreys" } is 1/sd.
    """

    def belief(self, model: Model, name: str, low: float, high: float) -> Belief:
        if powers := model.jeffreys(name, jointly=False):
            return Belief.power(powers, low, high)
        if len(model.parameters) > 1 or model.parameters[name].size:
            raise InputError("Jeffreys's prior is found numerically for one scalar parameter only. Give another prior.")
        return Belief.numerical(lambda x: np.log(model.information({name: x})) / 2, low, high)

    def joint(self, model: Model) -> Joint:
        powers = {name: model.jeffreys(name, jointly=True) for name in model.parameters}
        if len(powers) == 1 or None in powers.values():
            return Independent.of(model, dict.fromkeys(model.parameters, self))
        ranges = model.parameters
        beliefs = {name: Belief.power(own, ranges[name].low, ranges[name].high) for name, own in powers.items() if own}
        return Independent(model, beliefs, {})


class ExponentialTilt(Prior):
    """Density proportional to exp(rate·θ), improper on the whole line.

    For x ~ N(θ, 1) the posterior mean is x + rate: a generalized Bayes rule that the MLE dominates.
    """

    rate: float = 1.0
    """The slope of the log density."""

    def belief(self, model: Model, name: str, low: float, high: float) -> Belief:
        def log_density(x: Array) -> Array:
            return self.rate * x

        if self.rate == 0:
            return Belief.power(Kernel(0, 0), low, high)
        if (low, high) == RANGES["normal"]:
            return Belief(low, high, log_density, kernels={"normal": Kernel(self.rate, 0)})
        if (low, high) == RANGES["gamma"]:
            kernel = Kernel(0, -self.rate)
            if self.rate < 0:
                return Belief.of(families.Gamma(1.0, -self.rate), {"gamma": kernel})
            return Belief(low, high, log_density, kernels={"gamma": kernel})
        return Belief.numerical(log_density, low, high)
