"""Rules for a covariance matrix, all of which pull in the sample's eigenvalues, as those are too spread out.

`LedoitWolf` is written here because scikit-learn's takes one data set at a time.
"""

from abc import abstractmethod
from functools import partial

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.estimators.covariance_risks import with_known_risks
from riskstudy.estimators.plug_in import for_any_target
from riskstudy.models.covariance import Covariance
from riskstudy.models.target import Target
from riskstudy.numerics.matrices import cholesky

_ROOT_5 = np.sqrt(5)
"""The half-width of Epanechnikov's kernel with variance 1."""


class _OfCovariance(Estimator):
    """In the formulas n is the scatter matrix's degrees of freedom: one less than the rows, if the mean is unknown."""

    @abstractmethod
    def _estimate(self, model: Covariance, x: Array) -> Array:
        """A matrix for each data set."""

    def _check(self, model: Covariance) -> None:
        """Refuse sizes at which the rule is not defined."""

    def _with_risks(self, rule: Rule, model: Covariance, target: Target) -> Rule:
        return with_known_risks(rule, model, target)

    @for_any_target
    def _plugged_in(self, problem: Problem) -> Rule:
        model = Covariance.needed_by(self.config_name(), problem.model)
        self._check(model)
        return Rule(partial(self._estimate, model), failure="the sample's covariance matrix is singular")

    def rule(self, problem: Problem) -> Rule:
        model = Covariance.needed_by(self.config_name(), problem.model)
        return self._with_risks(self._plugged_in(problem), model, problem.target)


def _weighted_outer(columns: Array, weights: Array) -> Array:
    """Σ_i weight_i·c_i·c_iᵀ over the columns c_i of each matrix."""
    scaled = columns * np.sqrt(weights)[..., None, :]
    return np.asarray(scaled @ scaled.mT)


def _principal_axes(model: Covariance, x: Array) -> tuple[Array, Array]:
    """The scatter matrix's min(n, p) largest eigenvalues, rising, and as columns their vectors times their roots.

    For p > n they come from the rows' own n × n products, which have the same positive eigenvalues.
    """
    if model.p <= model.df:
        values, vectors = np.linalg.eigh(model.scatter(x))
        return values, vectors * np.sqrt(np.maximum(values, 0))[:, None]
    rows = model.centred(x)
    values, vectors = np.linalg.eigh(rows @ rows.mT)
    return values[:, -model.df :], rows.mT @ vectors[..., -model.df :]


def _divisors(model: Covariance) -> Array:
    """n + p + 1 − 2i, for i from 1 to the rank of the scatter matrix."""
    return model.df + model.p + 1.0 - 2 * np.arange(1, min(model.df, model.p) + 1)


class JamesSteinCovariance(_OfCovariance):
    """T·D·Tᵀ, where T is the scatter matrix's lower Cholesky factor and D_ii = 1/(n + p + 1 − 2i).

    Under Stein's loss it is minimax, with a constant risk below the MLE's (James and Stein, 1961). It depends on the
    order of the variables.
    """

    def _check(self, model: Covariance) -> None:
        if model.df < model.p:
            least = model.p + model.n - model.df
            raise InputError(f'james_stein_covariance needs n of {least} or more at p = {model.p}. Use "ledoit_wolf".')

    def _estimate(self, model: Covariance, x: Array) -> Array:
        return _weighted_outer(cholesky(model.scatter(x)), 1 / _divisors(model))

    def _with_risks(self, rule: Rule, model: Covariance, target: Target) -> Rule:
        return with_known_risks(rule, model, target, _divisors(model))


class DeySrinivasan(_OfCovariance):
    """The scatter matrix, with its i-th largest eigenvalue divided by n + p + 1 − 2i (Dey and Srinivasan, 1985).

    It commutes with rotations, and dominates `james_stein_covariance` under Stein's loss. For p > n it is singular.
    """

    def _estimate(self, model: Covariance, x: Array) -> Array:
        return _weighted_outer(_principal_axes(model, x)[1], 1 / _divisors(model)[::-1])

    def _with_risks(self, rule: Rule, model: Covariance, target: Target) -> Rule:
        return with_known_risks(rule, model, target, follows_least=model.df >= model.p)


class LedoitWolf(_OfCovariance):
    """The MLE, shrunk linearly toward a multiple of the identity (Ledoit and Wolf, 2004), as in scikit-learn.

    The share of shrinkage is the MLE's estimated squared error over its squared distance from that multiple.
    """

    def _estimate(self, model: Covariance, x: Array) -> Array:
        x, n, p = model.centred(x), model.n, model.p
        sample = x.mT @ x / n
        mean_variance, squares = np.einsum("bii->b", sample) / p, np.einsum("bij,bij->b", sample, sample)
        distance = squares - p * mean_variance**2
        error = (np.square(np.einsum("bij,bij->bi", x, x)).mean(axis=1) - squares) / n
        share = np.divide(error, distance, out=np.zeros(len(x)), where=distance > 0).clip(0, 1)
        sample *= (1 - share)[:, None, None]
        sample[:, range(p), range(p)] += (share * mean_variance)[:, None]
        return np.asarray(sample)

    def _with_risks(self, rule: Rule, model: Covariance, target: Target) -> Rule:
        return with_known_risks(rule, model, target, follows_least=model.p == 1)


class NonlinearShrinkage(_OfCovariance):
    """Ledoit and Wolf's (2020) analytical nonlinear shrinkage, which moves each eigenvalue by an amount of its own.

    With c = p/n, the sample eigenvalue λ becomes λ/|1 − c − c·λ·m(λ)|², where m is the Stieltjes transform of a
    kernel estimate of the eigenvalues' density. For p > n, which needs n ≥ 12, the zero ones share one value.
    """

    def _check(self, model: Covariance) -> None:
        if model.df < min(model.p, 12):
            least = min(model.p, 12) + model.n - model.df
            raise InputError(f'nonlinear_shrinkage needs n of {least} or more at p = {model.p}. Use "ledoit_wolf".')

    @np.errstate(all="ignore")
    def _estimate(self, model: Covariance, x: Array) -> Array:
        n, p = model.df, model.p
        values, axes = _principal_axes(model, x)
        sample, c, bandwidth = values / n, min(p / n, 1), n ** (-1 / 3)
        m = _stieltjes(sample, sample, bandwidth)
        estimate = _weighted_outer(axes, 1 / (n * np.square(abs(1 - c - c * sample * m))))
        if p > n:
            shared = 1 / ((p / n - 1) * _stieltjes(np.zeros((len(x), 1)), sample, bandwidth).real)
            estimate += shared[..., None] * (np.eye(p) - _weighted_outer(axes, 1 / values))
        return estimate


def _stieltjes(at: Array, values: Array, bandwidth: float) -> Array:
    """π·(Hilbert transform + i·density), for Epanechnikov kernels around `values` with widths in proportion to them."""
    widths = _ROOT_5 * bandwidth * values[:, None, :]
    u = (at[:, :, None] - values[:, None, :]) / widths
    parabola, v = 1 - u * u, 1 / u
    near = u + np.nan_to_num(parabola * np.arctanh(np.where(parabola > 0, u, v)))
    # Far from a kernel those two terms cancel, so their series takes over.
    hilbert = -1.5 * np.where(abs(u) < 1000, near, v * (2 / 3 + 2 / 15 * v * v))
    return np.asarray((hilbert / widths).mean(axis=2) + 0.75j * np.pi * (parabola.clip(0) / widths).mean(axis=2))
