"""Expectations in mpmath's numbers, which neither overflow nor underflow.

An expectation is infinite by the limit comparison test: the integrand, times the distance, is not falling between
e^1000 and e^2000 (or e^−1000 and e^−2000 from an end or a pole). Every integrand here is a closed form, which has long
since taken its limiting order there.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

import mpmath as mp
import numpy as np
from scipy import integrate, optimize

FAR = (1000, 2000)
ACCURACY = 1e-9
"""The relative error that is allowed to the oracle. It aims for a hundredth of this."""


def exp(x):
    """For arrays too, so that a rule's formula also serves as a user's plain copy of it."""
    if isinstance(x, np.ndarray) or (not isinstance(x, mp.mpf) and abs(x) < 700):
        return np.exp(x)
    # Even mpmath cannot hold the exponent of exp(exp(exp(1000))).
    return mp.exp(x) if mp.mag(x) < 10_000 else mp.exp(mp.sign(x) * mp.inf)


def log(x):
    return mp.log(x) if isinstance(x, mp.mpf) else np.log(x)


def _diverges(nearer, farther):
    return farther == mp.inf or (farther > 0 and farther >= nearer * (1 - 1e-6))


@dataclass
class Continuous:
    """A density on the line, on (0, ∞) or on (0, 1), which is integrated in t, log t or logit t."""

    density: Callable
    support: str
    centre: float
    spread: float
    """With `centre`, roughly where the mass is in that coordinate."""
    corners: Sequence[float] = ()

    def _value(self, u):
        """The point at u, and its derivative. The line is squeezed, so that a power tail falls exponentially in u."""
        if self.support == "line":
            return self.centre + self.spread * mp.sinh(u), self.spread * mp.cosh(u)
        t = mp.exp(self.centre + self.spread * mp.mpf(u))
        return (t, self.spread * t) if self.support == "positive" else (t / (1 + t), self.spread * t / (1 + t) ** 2)

    def _at(self, u, function):
        # Next to 1, enough bits to keep the distance from it.
        extra = 1.5 * max(self.centre + self.spread * u, 0) if self.support == "unit" else 0
        with mp.workprec(70 + int(extra)):
            return function(*self._value(u))

    def expect(self, function, kinks=lambda t: ()):
        """E function(T), for a function that is not negative and is smooth but where one of `kinks` changes sign."""

        def weighted(t, slope):
            return function(t) * self.density(t) * slope

        def integrand(u):
            return self._at(u, weighted)

        unit = 1 if self.support == "line" else self.spread
        paths = [[integrand(side * far / unit) for far in FAR] for side in (-1, 1)]
        if self.support == "line":  # Zero is the one place inside a range where a rule here has a pole.
            paths += [[weighted(side * mp.exp(-far), mp.exp(-far)) for far in FAR] for side in (-1, 1)]
        if any(_diverges(*path) for path in paths):
            return mp.inf

        def signed(t, _):
            return [float(mp.sign(x) * min(abs(x), 1e300)) for x in (*kinks(t), *(t - c for c in self.corners))]

        total = mp.mpf(0)
        for side in (-1, 1):
            for step in count():
                ends = sorted(side * (2.0**power - 1) for power in (step, step + 1))
                cuts = sorted({*ends, *_roots(lambda u: self._at(u, signed), *ends)})
                part = sum(_integral(integrand, *piece, total) for piece in pairwise(cuts))
                total += part
                if total == mp.inf or step == 13 or (step > 1 and integrand(ends[side > 0]) < 1e-15 * total):
                    break
        return total


def _roots(functions, low, high):
    grid = np.linspace(low, high, 7)
    signs = np.sign([functions(u) for u in grid])
    for cell, which in zip(*np.nonzero(signs[:-1] != signs[1:]), strict=True):
        yield optimize.brentq(lambda u, which=which: functions(u)[which], *grid[cell : cell + 2], maxiter=500)


def _integral(integrand, low, high, so_far):
    scale = max(so_far, *(integrand(low + share * (high - low)) for share in (0.01, 0.5, 0.99)))
    if scale in (0, mp.inf):
        return scale
    aim = ACCURACY / 100
    value, *_ = integrate.quad(
        lambda u: float(integrand(u) / scale), low, high, epsabs=aim * float(so_far / scale), epsrel=aim, full_output=1
    )
    return value * scale


@dataclass
class Scaled:
    law: Continuous
    scale: float

    def expect(self, function, kinks):
        return self.law.expect(lambda t: function(self.scale * t), lambda t: kinks(self.scale * t))


@dataclass
class Counts:
    """Probabilities of 0, 1, 2, … up to `largest`, or with no end."""

    probability: Callable
    mean: float
    largest: int | None = None

    def expect(self, function, kinks=None):
        def term(x):
            chance = self.probability(x)
            return chance and chance * function(x)

        if self.largest is not None:
            return mp.fsum(term(x) for x in range(self.largest + 1))
        with mp.workprec(250):
            if _diverges(*(x * term(x) for x in (1e30, 1e60))):
                return mp.inf
        total = last = mp.mpf(0)
        for x in count():
            total += (new := term(x))
            if not mp.isfinite(total) or (x > 2 * self.mean + 20 and new <= min(last, 1e-16 * total)):
                break
            last = new
        return total


def binomial(n, theta):
    theta = mp.mpf(1) * theta
    return Counts(lambda x: mp.binomial(n, x) * theta**x * (1 - theta) ** (n - x), n * theta, n)


def poisson(mean):
    mean = mp.mpf(mean)
    if not mean:
        return Counts(lambda x: 1, 0, largest=0)
    return Counts(lambda x: mp.exp(x * mp.log(mean) - mean - mp.loggamma(mp.mpf(x) + 1)), mean)


def normal(mean, sd, corners=()):
    height = 1 / (sd * mp.sqrt(2 * mp.pi))
    return Continuous(lambda t: height * exp(-(((t - mean) / sd) ** 2) / 2), "line", mean, sd, corners)


def gamma(shape, rate):
    height, power = mp.mpf(rate) ** shape / mp.gamma(shape), mp.mpf(shape) - 1
    centre, spread = np.log(shape / rate), max(shape, 1) ** -0.5
    return Continuous(lambda t: height * t**power * exp(-rate * t), "positive", centre, spread)


def beta(a, b):
    height, up, down = 1 / mp.beta(a, b), mp.mpf(a) - 1, mp.mpf(b) - 1
    return Continuous(lambda t: height * t**up * (1 - t) ** down, "unit", np.log(a / b), 1)


def beta_prime(a, b, scale):
    """The total of `a` exponential times, whose rate is Gamma(b, scale)."""
    height, up, down = 1 / (mp.beta(a, b) * scale), mp.mpf(a) - 1, mp.mpf(a) + b
    return Continuous(
        lambda t: height * (t / scale) ** up / (1 + t / scale) ** down, "positive", np.log(scale * a / b), 1
    )


def student(df, scale=1):
    height, power = 1 / (scale * mp.sqrt(df) * mp.beta(df / 2, 0.5)), (mp.mpf(df) + 1) / 2
    return Continuous(lambda t: height / (1 + (t / scale) ** 2 / df) ** power, "line", 0, scale)


def median_of(n, density, below, above, support, corners=()):
    """The middle one of an odd number of draws, from their density and the probabilities below and above a point."""
    half = n // 2
    height = 1 / mp.beta(half + 1, half + 1)
    return Continuous(lambda t: height * density(t) * (below(t) * above(t)) ** half, support, 0, 1, corners)
