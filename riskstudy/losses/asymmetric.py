"""Losses under which an overestimate and an underestimate cost different amounts."""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import AfterValidator

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Probability
from riskstudy.distributions.adaptive import expectation
from riskstudy.distributions.base import Distribution
from riskstudy.distributions.mapped import Mapped
from riskstudy.distributions.views import Proxy
from riskstudy.distributions.wishart import Wishart
from riskstudy.losses.base import ErrorLoss, Loss, check_shapes, over_coordinates
from riskstudy.models.target import Target
from riskstudy.numerics.matrices import cholesky, diagonal, inverse_triangular, is_covariance


def _not_zero(value: float) -> float:
    if value == 0:
        raise InputError("at 0 this loss is always zero. Give a positive or a negative number.")
    return value


NonZeroFloat = Annotated[float, AfterValidator(_not_zero)]


@np.errstate(over="ignore", invalid="ignore")
def _exp_excess(x: Array, growth: Array | None = None) -> Array:
    """exp(x) − 1 − x, to ten digits even near zero. `growth` is exp(x) if that is known, and is changed."""
    excess, least = (np.exp(x), 1e-5) if growth is None else (growth, 1e-9)
    excess -= 1
    excess -= x
    # Cancellation near zero and inf − inf are both rare, so they are mended afterwards. That is quicker than expm1.
    if (rows := np.flatnonzero(~(excess >= least))).size:
        near = x.take(rows)
        excess.put(rows, near * near / 2 * (1 + near / 3 * (1 + near / 4 * (1 + near / 5))))
    return np.asarray(excess)


class Linex(ErrorLoss):
    """Asymmetric loss exp(c·e) − c·e − 1 in the error e = a − θ, summed over coordinates (Varian, 1975).

    The Bayes action is −log E[exp(−cθ) | x] / c, where that expectation is finite.
    """

    numerical: ClassVar[bool] = True

    c: NonZeroFloat
    """Positive values make overestimates the dearer mistake."""
    average: bool = False
    """Average over coordinates instead."""

    @property
    def exponential_rate(self) -> float:
        return self.c

    def of_error(self, error: Array) -> Array:
        return over_coordinates(_exp_excess(self.c * error), self.average)

    @np.errstate(all="ignore")
    def _log_mgf(self, posterior: Distribution) -> Array:
        if not isinstance(posterior, Mapped):
            return posterior.log_mgf(-self.c)
        # A target such as the log odds has poles, at which this expectation may diverge.
        center = posterior.median()
        return np.asarray(np.log(expectation(posterior, lambda x: np.exp(self.c * (center - x)))) - self.c * center)

    def bayes_action(self, posterior: Distribution) -> Array:
        action = -self._log_mgf(posterior) / self.c
        return np.where(np.isfinite(action), action, np.nan)

    def expected(self, posterior: Distribution, action: Array) -> Array:
        check_shapes(np.empty(posterior.shape), action)
        log_mgf = self._log_mgf(posterior)
        return over_coordinates(
            _exp_excess(self.c * action + log_mgf) + log_mgf + self.c * posterior.mean(), self.average
        )


class Quantile(ErrorLoss):
    """The check loss: q·(θ − a) for an underestimate and (1 − q)·(a − θ) for an overestimate.

    It is summed over coordinates, and the Bayes action is the posterior's q quantile.
    """

    q: Probability
    """Above 1/2, underestimates are the dearer mistake."""
    average: bool = False
    """Average over coordinates instead."""

    def _terms(self, error: Array) -> Array:
        over = error * (1 - self.q)
        return np.asarray(np.maximum(over, error * -self.q, out=over))

    def of_error(self, error: Array) -> Array:
        return over_coordinates(self._terms(error), self.average)

    def bayes_action(self, posterior: Distribution) -> Array:
        return posterior.quantile(self.q)

    def expected(self, posterior: Distribution, action: Array) -> Array:
        return over_coordinates(posterior.expect(lambda theta: self._terms(action - theta), [action]), self.average)


def _is_square(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and shape[0] == shape[1]


class Entropy(Loss):
    """Stein's loss a/θ − log(a/θ) − 1 for a positive θ, summed over coordinates (James and Stein, 1961).

    It is infinite for an action of zero or less. The Bayes action is 1 / E[1/θ | x], taken as zero where that
    expectation is infinite.

    On a p × p matrix it is tr(Aθ⁻¹) − log det(Aθ⁻¹) − p, which is that sum over the eigenvalues of Aθ⁻¹. It is
    infinite unless A is positive definite, and the Bayes action is E[θ⁻¹ | x]⁻¹.
    """

    numerical: ClassVar[bool] = True

    power: NonZeroFloat = 1.0
    """Put (a/θ)^power in place of a/θ. At −1 the roles of a and θ swap, and the Bayes action is the mean."""
    average: bool = False
    """Average over coordinates instead."""

    @np.errstate(all="ignore")
    def __call__(self, theta: Array, action: Array) -> Array:
        check_shapes(theta, action)
        if _is_square(np.shape(action)[1:]):
            return self._of_matrices(theta, action)
        self._require_positive(np.less(theta, 0))
        ratio = action / theta
        if not np.min(ratio, initial=1) > 0:
            ratio = np.where(action == theta, 1, np.maximum(ratio, 0))
        logs = np.log(ratio)
        terms = _exp_excess(logs, ratio) if self.power == 1 else _exp_excess(self.power * logs)
        return over_coordinates(terms, self.average)

    def _of_matrices(self, theta: Array, action: Array) -> Array:
        root = inverse_triangular(cholesky(theta)) @ cholesky((action + action.mT) / 2)
        if self.power == 1:
            terms = np.einsum("bij,bij->bi", root, root) - 2 * np.log(diagonal(root)) - 1
        else:
            terms = _exp_excess(2 * self.power * np.log(np.linalg.svdvals(np.nan_to_num(root))))
        return np.where(np.isnan(root[:, 0, 0]), np.inf, over_coordinates(terms, self.average))

    def _require_positive(self, wrong: Any) -> None:
        if np.any(wrong):
            raise InputError("the entropy loss is for a positive target. Choose another loss, target or truth.")

    def check_truth(self, value: Any) -> None:
        if not _is_square(np.shape(value)):
            self._require_positive(np.less_equal(value, 0))
        elif not is_covariance(np.asarray(value, dtype=float)):
            raise InputError("on a square matrix, the entropy loss is for a covariance matrix. Choose another loss.")

    def is_numerical(self, target: Target) -> bool:
        return not _is_square(target.shape)

    @np.errstate(all="ignore")
    def bayes_action(self, posterior: Distribution) -> Array:
        if _is_square(posterior.shape[1:]):
            law = posterior.inner if isinstance(posterior, Proxy) else posterior
            if abs(self.power) != 1 or not isinstance(law, Wishart):
                raise InputError('on a matrix this Bayes action is known at power = 1 or -1, for θ or "precision".')
            return law.harmonic_mean() if self.power == 1 else law.mean()
        unit = posterior.quantile(0.9)
        moment = expectation(posterior, lambda theta: np.where(theta < 0, np.nan, (theta / unit) ** -self.power))
        return np.asarray(unit * moment ** (-1 / self.power))
