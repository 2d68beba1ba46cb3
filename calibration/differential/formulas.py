"""Targets and losses, from their definitions. Each comes with the config value that asks the package for it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np
from scipy import stats

from calibration.differential.laws import exp, log


class Target(NamedTuple):
    """A function of θ: θ^k, exp(k·θ), (θ/(1 − θ))^k, log θ or logit θ."""

    kind: str
    k: float = 1

    def text(self, name="theta"):
        return {
            "power": name if self.k == 1 else f"{name} ** {self.k}",
            "exp": f"exp({self.k} * {name})",
            "odds": f"{name} / (1 - {name})",
            "log": f"log({name})",
            "logit": f"logit({name})",
        }[self.kind]

    def __call__(self, theta, rest=None):
        """`rest` is 1 − θ, where that is known more exactly."""
        if self.kind in ("odds", "logit"):
            odds = theta / (1 - theta if rest is None else rest)
            return odds if self.kind == "odds" else log(odds)
        return theta**self.k if self.kind == "power" else exp(self.k * theta) if self.kind == "exp" else log(theta)


THETA = Target("power")


class Loss(NamedTuple):
    config: Any
    formula: Callable
    """Of the target and a finite action."""
    kinks: Callable = lambda g, a: ()
    at_infinity: float = mp.inf

    def __call__(self, g, action):
        if isinstance(action, tuple):
            return self.formula(g, tuple(map(mp.mpf, action)))
        action = mp.mpf(action)
        return self.formula(g, action) if mp.isfinite(action) else self.at_infinity + 0 * mp.sign(action)


SQUARED = Loss("squared", lambda g, a: (a - g) ** 2)
ABSOLUTE = Loss("absolute", lambda g, a: abs(a - g), lambda g, a: [a - g])
RELATIVE = Loss({"use": "weighted_squared", "weight": "1 / theta**2"}, lambda g, a: (a / g - 1) ** 2)
STANDARDISED = Loss(
    {"use": "weighted_squared", "weight": "1 / (theta * (1 - theta))"}, lambda g, a: (a - g) ** 2 / (g * (1 - g))
)
ENTROPY = Loss("entropy", lambda g, a: a / g - mp.log(a / g) - 1 if a > 0 else mp.inf)


def quantile(q):
    return Loss({"use": "quantile", "q": q}, lambda g, a: max(q * (g - a), (1 - q) * (a - g)), ABSOLUTE.kinks)


def linex(c):
    def formula(g, a):
        scaled = c * (a - g)
        return (mp.expm1(scaled) if abs(scaled) < 1 else exp(scaled) - 1) - scaled

    return Loss({"use": "linex", "c": c}, formula)


def window(half):
    config = {"use": "window", "half_width": half}
    return Loss(config, lambda g, a: int(abs(a - g) > half), lambda g, a: [a - g - half, a - g + half], 1)


def interval_score(level):
    def formula(g, ends):
        return ends[1] - ends[0] + 2 / (1 - level) * max(ends[0] - g, g - ends[1], 0)

    return Loss({"use": "interval_score", "level": level}, formula, lambda g, ends: [end - g for end in ends])


def james_stein_risk(p, norm, a, positive_part, df=None):
    """Under squared error, with sd 1. ‖y‖² is χ² on p + 2K degrees of freedom, for a Poisson K.

    The rule is (1 − h)·y with h a function of ‖y‖², and E[h·θ'y] = E[2K·h]. With `df`, the plain rule's a is
    multiplied by χ²(df)/(df + 2).
    """
    if p <= 2 and not positive_part:
        return mp.inf
    k = np.arange(int(norm**2 + 20 * norm + 60))
    weights, m = stats.poisson.pmf(k, norm**2 / 2), p + 2 * k
    if not positive_part:
        share = df / (df + 2) if df else 1
        return p + share * (a * a - 2 * a * (p - 2)) * (weights @ (1 / (m - 2)))
    above = stats.chi2.sf(a, [m + 2, m])
    inverse = np.array([float(mp.gammainc(each / 2 - 1, a / 2) / (2 * mp.gamma(each / 2))) for each in m.tolist()])
    return norm**2 + weights @ (m * above[0] - 2 * a * above[1] + a * a * inverse - 4 * k * (above[1] - a * inverse))
