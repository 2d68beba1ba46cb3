"""Conjugate posteriors in closed form: the mean, variance, quantiles and mode of each target.

Shapes are floats. A scale or centre may be one of mpmath's numbers or an array. What diverges is `inf`.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from calibration.differential.laws import exp, log


def _rising(shape, k):
    """Γ(shape + k)/Γ(shape), as a moment."""
    return np.where(shape + k > 0, special.poch(shape, k), np.inf)[()]


def _toward(target, q):
    """The level of θ's quantile that gives the target's."""
    return q if target.k > 0 else 1 - q


class Beta(NamedTuple):
    a: float
    b: float

    def mean(self, target):
        a, b = self
        if target.kind == "power":
            return _rising(a, target.k) / _rising(a + b, target.k)
        if target.kind == "odds":
            return _rising(a, 1) * _rising(b, -1)
        return special.digamma(a) - special.digamma(b if target.kind == "logit" else a + b)

    def quantile(self, target, q):
        q = _toward(target, q)
        theta, rest = special.betaincinv(self.a, self.b, q), special.betaincinv(self.b, self.a, 1 - q)
        return np.log1p(-rest) if target.kind == "log" and rest < 0.5 else target(theta, rest)

    def mode_of_log(self, target):
        """Of logit θ, whose density is θ^a·(1 − θ)^b."""
        return np.log(self.a / self.b)


class Gamma(NamedTuple):
    """θ = (G/rate)^power, for G from Gamma(shape, 1)."""

    shape: Any
    rate: Any
    power: float = 1

    def mean(self, target):
        if target.kind == "power":
            return self.rate ** (-target.k * self.power) * _rising(self.shape, target.k * self.power)
        if target.kind == "exp":
            return exp(-log(1 - target.k / self.rate) * self.shape)
        return (-log(self.rate) + special.digamma(self.shape)) * self.power

    def variance(self, target):
        if target.kind == "log":
            return special.polygamma(1, self.shape)
        return self.mean(target._replace(k=2 * target.k)) - self.mean(target) ** 2

    def quantile(self, target, q):
        q = _toward(target, q if self.power > 0 else 1 - q)
        return target((1 / self.rate * special.gammaincinv(self.shape, q)) ** self.power)

    def mode_of_log(self, target):
        return log(self.shape / self.rate) * self.power


class Pareto(NamedTuple):
    index: float
    least: Any

    def mean(self, target):
        if target.kind == "log":
            return log(self.least) + 1 / self.index
        return self.least**target.k * (self.index / (self.index - target.k) if self.index > target.k else np.inf)

    def quantile(self, target, q):
        return target(self.least * (1 - _toward(target, q)) ** (-1 / self.index))

    def mode_of_log(self, target):
        return log(self.least)


class Normal(NamedTuple):
    centre: Any
    sd: float

    def mean(self, target):
        if target.kind == "exp":
            return exp(target.k * self.centre + (target.k * self.sd) ** 2 / 2)
        return {1: self.centre, 2: self.centre**2 + self.sd**2, 3: self.centre**3 + 3 * self.centre * self.sd**2}[
            target.k
        ]

    def quantile(self, target, q):
        return target(self.centre + self.sd * float(special.ndtri(_toward(target, q))))
