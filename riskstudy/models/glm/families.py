"""The law of a response y given its linear predictor η = xᵀθ, under the canonical link.

Arrays are (batch, n) unless a method says otherwise. The normal family is written for sd = 1: the model rescales it.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from scipy import special

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions import counts, families
from riskstudy.distributions.base import Distribution, Values
from riskstudy.models.counting import draw_counts
from riskstudy.models.noise import Noise

_LARGEST_MEAN = 1e14
_SMALL_PREDICTOR = 200
_FACTORS = 256
"""How many of a likelihood's factors are multiplied together before a log is taken."""


class Family(ABC):
    why_no_mle: ClassVar[str | None] = None

    @abstractmethod
    def law(self, eta: Array, sd: Values) -> Distribution: ...

    @abstractmethod
    def draw(self, eta: Array, sd: Values, noise: Noise) -> Array:
        """Responses for each row of the noise. `eta` may be one row for them all."""

    @abstractmethod
    def possible(self, y: Array) -> tuple[Array | bool, str]:
        """Which responses could have been drawn, and in words what those are."""

    @abstractmethod
    def log_likelihood(self, y: Array, columns: Array, theta: Array) -> Array:
        """(batch, m), less `log_remainder`, for `columns` as in `Designs` and m values of θ, (batch, p, m)."""

    def rough_log_likelihood(self, y: Array, columns: Array, theta: Array) -> Array:
        """The same, where it may be off by 0.001."""
        return self.log_likelihood(y, columns, theta)

    def log_remainder(self, y: Array) -> Values:
        return 0.0

    @abstractmethod
    def derivatives(self, y: Array | float, eta: Array) -> tuple[Array, Array]:
        """The residual y − E y and the weight var y: the slope in η of each term of the log-likelihood, and minus its
        second derivative."""


class CountFamily(Family):
    """A family whose fit takes iterations, and may not exist."""

    @abstractmethod
    def start(self, y: Array) -> Array | None:
        """A rough η for each response, or None if θ = 0 is as good a start as any."""

    @abstractmethod
    def weight_derivatives(self, y: Array, residuals: Array, weights: Array) -> tuple[Values, Values]:
        """The first and second derivatives in η of each weight, divided by that weight."""

    @abstractmethod
    def opposition(self, y: Array, move: Array) -> Array:
        """Above 0 for each response whose probability would fall to 0 if η moved for ever in this direction."""


class Logistic(CountFamily):
    why_no_mle = "separation: the covariates split the 0s from the 1s, so the MLE does not exist"

    def law(self, eta: Array, sd: Values) -> Distribution:
        return counts.Binomial(1, special.expit(eta))

    def draw(self, eta: Array, sd: Values, noise: Noise) -> Array:
        n = eta.shape[-1]

        def thresholds() -> Array:
            uniform = np.ascontiguousarray(noise.uniform(n))
            with np.errstate(divide="ignore"):
                return np.asarray(np.log(uniform / (1 - uniform)))

        return np.asarray(noise.shared(("logistic thresholds", n), thresholds) < eta, dtype=float)

    def possible(self, y: Array) -> tuple[Array | bool, str]:
        return (y == 0) | (y == 1), "0s and 1s"

    @staticmethod
    def _log_odds_against(y: Array, columns: Array, theta: Array) -> Array:
        """The log odds against each response, (batch, n, m)."""
        return np.asarray((columns * (1 - 2 * y)[:, None]).mT @ theta)

    @staticmethod
    def _sum_of_log1p(values: Array) -> Array:
        """Along axis 1, by the logs of products, which are far quicker than a log for each. It overwrites `values`."""
        values += 1
        blocks = (values[:, at : at + _FACTORS] for at in range(0, values.shape[1], _FACTORS))
        return np.asarray(sum(np.log(block.prod(axis=1, dtype=float)) for block in blocks))

    def log_likelihood(self, y: Array, columns: Array, theta: Array) -> Array:
        against = self._log_odds_against(y, columns, theta)
        return np.asarray(-np.maximum(against, 0).sum(axis=1) - self._sum_of_log1p(np.exp(-abs(against))))

    @np.errstate(over="ignore")
    def rough_log_likelihood(self, y: Array, columns: Array, theta: Array) -> Array:
        """In single precision, which is three times as fast. So is xᵀθ, unless its terms are large and may cancel."""
        terms = abs(columns).max(axis=-1)[..., None, :] @ abs(theta)
        precision = np.float32 if terms.max(initial=0) < _SMALL_PREDICTOR else np.float64
        odds = self._log_odds_against(*(part.astype(precision) for part in (y, columns, theta)))
        odds = odds.astype(np.float32, copy=False)
        logs = -self._sum_of_log1p(np.exp(odds, out=odds))
        if np.isinf(logs).any():
            overflowed = np.flatnonzero(np.isinf(logs).any(axis=0))
            exact = self.log_likelihood(y, columns, theta[..., overflowed])
            logs[:, overflowed] = np.where(np.isinf(logs[:, overflowed]), exact, logs[:, overflowed])
        return logs

    def derivatives(self, y: Array | float, eta: Array) -> tuple[Array, Array]:
        # The probability of the other response keeps its digits as the fit becomes perfect.
        sign = 2 * y - 1
        other = 1 / (1 + np.exp(sign * eta))
        return sign * other, other * (1 - other)

    def start(self, y: Array) -> None:
        return None

    def weight_derivatives(self, y: Array, residuals: Array, weights: Array) -> tuple[Values, Values]:
        return 1 - 2 * (y - residuals), 1 - 6 * weights

    def opposition(self, y: Array, move: Array) -> Array:
        return np.asarray((1 - 2 * y) * move)


class Poisson(CountFamily):
    why_no_mle = "separation: the covariates single out counts that are all 0, so the MLE does not exist"

    def law(self, eta: Array, sd: Values) -> Distribution:
        return counts.Poisson(np.exp(eta))

    def draw(self, eta: Array, sd: Values, noise: Noise) -> Array:
        if eta.max() > np.log(_LARGEST_MEAN):
            raise InputError(
                f"a Poisson mean of exp({eta.max():.3g}) is over the limit of {_LARGEST_MEAN:g}. "
                "Use a smaller θ or x, or a prior with lighter tails."
            )
        return draw_counts(counts.Poisson(np.exp(np.maximum(eta, -300))), noise.uniform(eta.shape[-1])).astype(float)

    def possible(self, y: Array) -> tuple[Array | bool, str]:
        return (y >= 0) & (y == np.floor(y)), "whole numbers of 0 or more"

    def log_likelihood(self, y: Array, columns: Array, theta: Array) -> Array:
        eta = columns.mT @ theta
        return np.asarray((y[:, None] @ eta)[:, 0] - np.exp(eta).sum(axis=1))

    def log_remainder(self, y: Array) -> Values:
        return np.asarray(-special.gammaln(y + 1).sum(axis=1))

    def derivatives(self, y: Array | float, eta: Array) -> tuple[Array, Array]:
        means = np.exp(eta)
        return y - means, means

    def start(self, y: Array) -> Array:
        return np.asarray(np.log(y + 0.5))

    def weight_derivatives(self, y: Array, residuals: Array, weights: Array) -> tuple[Values, Values]:
        return 1.0, 1.0

    def opposition(self, y: Array, move: Array) -> Array:
        return np.where(y > 0, abs(move), move)


class Normal(Family):
    def law(self, eta: Array, sd: Values) -> Distribution:
        return families.Normal(eta, sd)

    def draw(self, eta: Array, sd: Values, noise: Noise) -> Array:
        return np.asarray(np.add(eta, sd * noise.normal(eta.shape[-1], "errors"), order="C"))

    def possible(self, y: Array) -> tuple[Array | bool, str]:
        return True, "numbers"

    def log_likelihood(self, y: Array, columns: Array, theta: Array) -> Array:
        errors = columns.mT @ theta
        errors -= y[..., None]
        return np.asarray(-np.einsum("rim,rim->rm", errors, errors) / 2)

    def log_remainder(self, y: Array) -> Values:
        return float(-y.shape[1] * families.LOG_ROOT_2PI)

    def derivatives(self, y: Array | float, eta: Array) -> tuple[Array, Array]:
        return y - eta, np.ones(eta.shape)


FAMILIES: dict[str, Family] = {"logistic": Logistic(), "poisson": Poisson(), "normal": Normal()}
