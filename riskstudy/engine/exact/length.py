"""The length of y ~ N(θ, I) in p dimensions: all that a rule which commutes with rotations reads.

With κ = ‖y‖·‖θ‖ and ν = p/2 − 1, the density of ‖y‖ is ‖y‖^(p−1)·exp(−(‖y‖ − ‖θ‖)²/2)·M(κ), where
M(κ) = I_ν(κ)·κ^−ν·e^−κ. Given ‖y‖, the angle φ between y and θ has E[1 − cos φ] = −(log M)′(κ). Squared error is
linear in cos φ, so one integral gives the risk at any p.
"""

import math
from functools import cache, lru_cache

import numpy as np
from numpy.polynomial import Polynomial

from riskstudy.core.types import Array
from riskstudy.engine.exact.axes import OFFSET, Continuous, Inner, Points, rows_of
from riskstudy.engine.exact.integrand import Integrand
from riskstudy.numerics.panels import Bounded

_ASYMPTOTIC_FROM = 30.0
_TERMS = 14
_NEAR_ZERO = np.array([-30, -21, -14, -9, -6, -4, -2.5, -1.5, -0.7]) + OFFSET


@cache
def _debye_polynomials() -> list[Polynomial]:
    """The u_k of the uniform expansion of I_ν, by their recurrence."""
    found = [Polynomial([1.0])]
    while len(found) < _TERMS:
        u = found[-1]
        found.append(Polynomial([0, 0, 0.5, 0, -0.5]) * u.deriv() + (Polynomial([1, 0, -5]) * u).integ() / 8)
    return found


@lru_cache(maxsize=64)
def _series(order: float) -> Array:
    """Σ u_k(ν/R)/ν^k as a polynomial in s/R, where R = √(ν² + κ²) and s = max(ν, 1)."""
    scale, coefficients = max(order, 1), np.zeros(3 * _TERMS)
    for k, u in enumerate(_debye_polynomials()):
        powers = np.arange(k, 3 * k + 1, 2)
        coefficients[powers] += u.coef[powers].astype(float) * (order / scale) ** (powers - k) / scale**k
    largest = coefficients * (scale / max(order, _ASYMPTOTIC_FROM)) ** np.arange(len(coefficients))
    return coefficients[: np.flatnonzero(abs(largest) > 1e-18)[-1] + 1]


def _power_series(order: float) -> Array:
    """₀F₁(; ν + 1; x), with enough terms for κ = 2√x below 30."""
    k = np.arange(1, 46)
    return np.append(1, np.cumprod(1 / (k * (order + k))))


def _horner(coefficients: Array, x: Array) -> tuple[Array, Array]:
    """A polynomial and its derivative."""
    total, slope = np.zeros((2, len(x)))
    for coefficient in coefficients[::-1] if len(x) else ():
        slope *= x
        slope += total
        total *= x
        total += coefficient
    return total, slope


def bessel_terms(order: float, kappa: Array) -> tuple[Array, Array]:
    """log M(κ), and E[1 − cos φ]."""
    log_m, versine = np.empty((2, *kappa.shape))
    root = np.hypot(order, kappa)
    small = root < _ASYMPTOTIC_FROM
    if len(k := kappa[small]):
        total, slope = _horner(_power_series(order), k * k / 4)
        log_m[small] = np.log(total) - k - order * np.log(2) - math.lgamma(order + 1)
        versine[small] = 1 - k / 2 * slope / total
    k, root = kappa[~small], root[~small]
    x, excess = max(order, 1) / root, order**2 / (root + k)
    total, slope = _horner(_series(order), x)
    log_m[~small] = excess - order * np.log(order + root) + np.log(total / np.sqrt(2 * np.pi * root))
    versine[~small] = (order + excess) / (order + root) + k / root**2 * (0.5 + x * slope / total)
    return log_m, versine


class Length(Continuous):
    """‖y‖ = log(1 + e^t) in sds, given the column "norm". It sets the columns "length" and "versine"."""

    can_go_farther, key = True, "length"

    def __init__(self, p: int) -> None:
        self.p = p

    def _edges(self, points: Points, far: bool) -> Array:
        # The length is a 1-Lipschitz function of normal noise, so its tails are no heavier than a normal's.
        steps = np.concatenate([np.arange(0.5, 4.6, 0.5), [5.5, 7, 10], np.arange(13, 38, 3) if far else []])
        middle = np.sqrt(points["norm"] ** 2 + self.p)[:, None] - 0.2 - OFFSET
        edges = np.maximum(middle + np.concatenate([-steps[::-1], [0], steps]), _NEAR_ZERO[-1])
        start = edges[:, :1]
        return np.sort(np.hstack([np.where(start < 3, _NEAR_ZERO, start), edges]), axis=1)

    def _integrand(self, inner: Inner, points: Points) -> Integrand:
        latest: list[Array] = []

        def at(owner: Array, t: Array) -> list[Array]:
            if not latest or latest[0] is not t:
                length, norm = np.logaddexp(0, t), points["norm"][owner]
                log_m, versine = bessel_terms(self.p / 2 - 1, length * norm)
                log_density = (self.p - 1) * np.log(length) - (length - norm) ** 2 / 2 + log_m
                latest[:] = t, length, versine, np.exp(log_density + t - length)
            return latest

        def function(owner: Array, t: Array) -> Bounded:
            _, length, versine, _ = at(owner, t)
            return inner(rows_of(points, owner) | {"length": length, "versine": versine})

        return Integrand(function, lambda owner, t: at(owner, t)[3])
