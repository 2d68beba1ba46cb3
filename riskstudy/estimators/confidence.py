"""Confidence intervals."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from scipy import special

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Probability
from riskstudy.estimators.base import Decision, Estimator, Problem, Rule
from riskstudy.estimators.likelihood import needing_mle, with_standard_error
from riskstudy.estimators.sample import any_sizes, observations, require_sample
from riskstudy.models.binomial import Binomial
from riskstudy.models.poisson import Poisson
from riskstudy.models.protocols import has_normal_mle, normal_sample_size_of, observation_size_of

INTERVAL = frozenset({"estimate", "lower", "upper"})


class Interval(Estimator):
    """A rule that gives an interval."""

    level: Probability | None = None
    """The default is the study's level."""

    def _tail(self, problem: Problem) -> float:
        """The probability left out on each side."""
        return (1 - (self.level or problem.level)) / 2


def require_known_variance(problem: Problem, instead: str) -> None:
    if not has_normal_mle(problem.model) or (problem.target.selects or ("",))[0] != "theta":
        raise InputError(
            "this rule is for θ, or one coordinate of it, in a normal model with a known sd. "
            f'Use "t_{instead}" or "wald_{instead}", or let it assume such a model with model = {{ … }}.'
        )


def studentised(problem: Problem) -> Callable[[Callable[[Array, Array, int], Decision], frozenset[str]], Rule]:
    """Makes rules from functions of the sample mean, its estimated standard error, and the degrees of freedom."""
    model = problem.model
    require_sample(problem)
    if not model.wraps_function and (model.n_values < 2 or observation_size_of(model) is not None):
        raise InputError(f"a t statistic needs a sample of two or more, which this {model.config_name()} model lacks.")

    def make(act: Callable[[Array, Array, int], Decision], gives: frozenset[str]) -> Rule:
        @np.errstate(all="ignore")
        def from_data(data: Any) -> Decision:
            values = observations(data, problem.target.size)
            n, mean = values.shape[1], values.mean(axis=1)
            residuals = values - mean[:, None]
            return act(mean, np.sqrt(np.einsum("ij...,ij...->i...", residuals, residuals) / (n * (n - 1))), n - 1)

        if size := normal_sample_size_of(model):
            df = size - 1
            return Rule(lambda statistic: act(statistic[:, 0], statistic[:, 1] / np.sqrt(df), df), gives=gives)
        return Rule(any_sizes(from_data), reads="observations", gives=gives)

    return make


def around(estimate: Array, se: Array, multiple: float) -> dict[str, Array]:
    """The decision that is an estimate, its standard error, and the interval of that many errors on each side."""
    reach = multiple * se
    return {"estimate": estimate, "se": se, "lower": estimate - reach, "upper": estimate + reach}


class WaldInterval(Interval):
    """g(θ̂) ± z·se, with the standard error from the Fisher information at the MLE and the delta method.

    It is not cut to the target's range. Where the estimate is infinite it is the whole line.
    """

    def rule(self, problem: Problem) -> Rule:
        fit, z = with_standard_error(problem), -special.ndtri(self._tail(problem))

        @np.errstate(invalid="ignore")
        def decide(statistic: Any) -> Decision:
            parts = around(*fit(statistic), z)
            if (unbounded := np.isinf(parts["se"])).any():
                parts["lower"][unbounded], parts["upper"][unbounded] = -np.inf, np.inf
            return parts

        return needing_mle(Rule(decide, gives=INTERVAL | {"se"}), problem)


class ZInterval(WaldInterval):
    """θ̂ ± z·se for a normal model with a known sd, where the coverage is exact."""

    def rule(self, problem: Problem) -> Rule:
        require_known_variance(problem, "interval")
        return super().rule(problem)


class TInterval(Interval):
    """Student's interval x̄ ± t·s/√n for the mean of the observations."""

    def rule(self, problem: Problem) -> Rule:
        tail = self._tail(problem)
        return studentised(problem)(
            lambda mean, se, df: around(mean, se, -special.stdtrit(df, tail)), INTERVAL | {"se"}
        )


def _count_rule(problem: Problem, ends: Callable[[Array, Any], tuple[Array, Array]]) -> Rule:
    """The interval for θ from a count, carried over to a target that only rises or only falls with θ."""
    model, target = problem.model, problem.target
    if not isinstance(model, Binomial | Poisson):
        raise InputError('this interval is for a binomial or Poisson count. Use "wald_interval".')
    grid = np.linspace(0, 1, 1001)[1:-1] if isinstance(model, Binomial) else np.geomspace(1e-6, 1e6, 1001)
    with np.errstate(all="ignore"):
        values = np.nan_to_num(target.of({"theta": grid}), posinf=1e300, neginf=-1e300, nan=np.nan)
    if target.size is not None or not ((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all()):
        raise InputError('this interval needs a target that only rises or only falls with θ. Use "wald_interval".')

    @np.errstate(all="ignore")
    def decide(count: Array) -> Decision:
        first, second = (target.of({"theta": end}) for end in ends(count, model))
        estimate = target.of(model.mle(count))
        return {"estimate": estimate, "lower": np.minimum(first, second), "upper": np.maximum(first, second)}

    return Rule(decide, gives=INTERVAL)


class WilsonInterval(Interval):
    """The score interval for a binomial or Poisson count: every θ within z of its own standard errors of θ̂."""

    aliases: ClassVar[tuple[str, ...]] = ("wilson",)

    def rule(self, problem: Problem) -> Rule:
        z = -special.ndtri(self._tail(problem))

        def ends(x: Array, model: Binomial | Poisson) -> tuple[Array, Array]:
            def lower(count: Array, share: Array | float) -> Array:
                return np.asarray(
                    count / model.n * count / (count + z * z / 2 + z * np.sqrt(count * share + z * z / 4))
                )

            if isinstance(model, Poisson):
                return lower(x, 1.0), (x + z * z / 2 + z * np.sqrt(x + z * z / 4)) / model.n
            return lower(x, 1 - x / model.n), 1 - lower(model.n - x, x / model.n)

        return _count_rule(problem, ends)


class ClopperPearson(Interval):
    """The exact equal-tailed interval for a binomial count, whose coverage is never below its level.

    For a Poisson count it is Garwood's interval, which is built in the same way.
    """

    aliases: ClassVar[tuple[str, ...]] = ("exact_interval",)

    def rule(self, problem: Problem) -> Rule:
        tail = self._tail(problem)

        def ends(x: Array, model: Binomial | Poisson) -> tuple[Array, Array]:
            n = model.n
            if isinstance(model, Poisson):
                return np.where(x == 0, 0, special.gammaincinv(x, tail) / n), special.gammainccinv(x + 1, tail) / n
            lower, upper = special.betaincinv(x, n - x + 1, tail), special.betainccinv(x + 1, n - x, tail)
            return np.where(x == 0, 0, lower), np.where(x == n, 1, upper)

        return _count_rule(problem, ends)
