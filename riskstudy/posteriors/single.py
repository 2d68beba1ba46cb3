"""The posterior of one observed data set, in plain numbers."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution
from riskstudy.models.base import Model
from riskstudy.models.protocols import HasLikelihood
from riskstudy.models.target import Target
from riskstudy.posteriors.base import Posterior
from riskstudy.posteriors.choose import Method, updater
from riskstudy.posteriors.predictive import prior_predictive
from riskstudy.posteriors.targets import mean_of, posterior_of, variance_of


def posterior(model: Any, prior: Any, data: Any, method: Method = "auto", seed: int = 0) -> "SinglePosterior":
    """The posterior given one data set.

    Parameters
    ----------
    model, prior : component or its config value
        The prior may be improper, or a table with one entry for each parameter.
    data : array_like
        One data set, shaped as the model draws them.
    method : str
        How to compute it. By default it is the most exact method that applies.
    seed : int
        It matters only to methods that draw at random.

    Returns
    -------
    SinglePosterior
        It answers `mean()`, `interval()`, `of(target)`, `predictive()` and the like. A posterior that is improper,
        or cannot be computed, raises `InputError`.

    Examples
    --------
    >>> import riskstudy as rs
    >>> rs.posterior(rs.models.Binomial(n=8), "flat", 3).mean()
    0.4
    """
    with located("model"):
        model = Model.parse(model)
    batch = model.observed(data)
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed = {seed!r} should be a whole number of 0 or more.")
    update = updater(model, prior, method)
    found = update(model.statistic(batch), np.random.default_rng(seed))
    if reason := found.failures()[0]:
        raise InputError(f"{reason}. Try another prior{'' if 'prior' in reason else ' or method'}.")
    return SinglePosterior(
        found, update.method, batch, partial(posterior, prior=prior, data=data, method=method, seed=seed)
    )


def _numbers(value: Any, name: str) -> Array:
    try:
        numbers = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if np.isnan(numbers).any():
        raise InputError(f"{name} = {value!r} should be a number, or an array of numbers.")
    return numbers


def _share(value: Any, name: str, closed: bool = False) -> Array:
    shares = _numbers(value, name)
    if not (((shares >= 0) & (shares <= 1)) if closed else ((shares > 0) & (shares < 1) & (shares.ndim == 0))).all():
        raise InputError(f"{name} = {value!r} should be between 0 and 1, as in 0.95.")
    return shares


class Single:
    """The distribution of one quantity. Summaries of a number are floats, and those of a vector are arrays."""

    def __init__(self, law: Distribution, name: str) -> None:
        self.law, self.name = law, name
        """`law` is the same distribution as a batch of one."""

    def __repr__(self) -> str:
        low, high = self.interval()
        with np.printoptions(precision=4, threshold=12):
            median, low, high = (np.array(value) for value in (self.median(), low, high))
            return (
                f"<{self.name}: median {median!s}, 95% interval {low!s} to {high!s}>"
                if median.ndim
                else f"<{self.name}: median {median:.4g}, 95% interval {low:.4g} to {high:.4g}>"
            )

    @property
    def size(self) -> int | None:
        """The number of coordinates of an array, or None for a number."""
        return math.prod(self.law.shape[1:]) if len(self.law.shape) > 1 else None

    def _plain(self, values: Array, what: str) -> Any:
        values = np.take(values, 0, axis=-len(self.law.shape))
        if np.isnan(values).any():
            raise InputError(
                f"{self.name} has no {what}: its tails are too heavy, or the quantity is not defined there."
            )
        return values if values.ndim else float(values)

    def _at(self, x: Array) -> Array:
        own = self.law.shape[1:]
        if own and x.shape[-len(own) :] not in ((), (1,), own):
            raise InputError(f"{self.name} has {self.size} coordinates. Give one number, or one for each.")
        return np.expand_dims(np.array(x, ndmin=len(own)), -len(own) - 1)

    def mean(self) -> Any:
        """The mean."""
        return self._plain(self.law.mean(), "mean")

    def median(self) -> Any:
        """The median."""
        return self._plain(self.law.median(), "median")

    def mode(self) -> Any:
        """The heaviest point mass if there is any, and else the highest point of the density."""
        return self._plain(self.law.mode(), "mode")

    def variance(self) -> Any:
        """The variance."""
        return self._plain(self.law.variance(), "variance")

    def sd(self) -> Any:
        """The standard deviation."""
        return self.variance() ** 0.5

    def quantile(self, q: Any) -> Any:
        """The least x with P(X ≤ x) ≥ q."""
        return self._plain(self.law.quantile(self._at(_share(q, "q", closed=True))), "such quantile")

    def cdf(self, x: Any) -> Any:
        """P(X ≤ x)."""
        return self._plain(self.law.cdf(self._at(_numbers(x, "x"))), "such probability")

    def sf(self, x: Any) -> Any:
        """P(X > x)."""
        return self._plain(self.law.sf(self._at(_numbers(x, "x"))), "such probability")

    def log_pdf(self, x: Any) -> Any:
        """The log density, or the log probability of a discrete quantity."""
        with np.errstate(all="ignore"):
            return self._plain(self.law.log_pdf(self._at(_numbers(x, "x"))), "density")

    def pdf(self, x: Any) -> Any:
        """The density, or the probability of a discrete quantity."""
        return np.exp(self.log_pdf(x))

    def probability(self, low: Any, high: Any = None) -> Any:
        """P(low ≤ X ≤ high), or P(X = low) if there is no `high`."""
        first, last = self._at(_numbers(low, "low")), None if high is None else self._at(_numbers(high, "high"))
        if last is not None and (first > last).any():
            raise InputError(f"low = {low!r} is above high = {high!r}. Swap them.")
        return self._plain(self.law.probability(first, last), "such probability")

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """The equal-tailed interval."""
        low, high = self.law.interval(float(_share(level, "level")))
        return self._plain(low, "such interval"), self._plain(high, "such interval")

    def hpd(self, level: float = 0.95) -> list[Any]:
        """The highest-density region as a list of (low, high), or for a vector one such list a coordinate."""
        regions = self.law.hpd(float(_share(level, "level")))[0]
        lists = [
            [(low, high) for low, high in pieces if low == low]
            for pieces in regions.reshape(-1, *regions.shape[-2:]).tolist()
        ]
        if not all(lists):
            raise InputError(f"no highest-density region of {self.name} was found. Use interval().")
        return lists if self.size else lists[0]

    def expect(self, function: Callable[[Array], Array]) -> Any:
        """E function(X), for a NumPy function that acts on each number."""
        return self._plain(self.law.map(function).mean(), "such expectation")

    def log_mgf(self, t: float) -> Any:
        """log E exp(tX)."""
        return self._plain(self.law.log_mgf(float(_numbers(t, "t"))), "such expectation")

    def expected_loss(self, loss: Any, action: Any) -> float:
        """E loss(X, action), for a loss object or a NumPy function of (values, actions). An interval is a tuple."""
        if not callable(loss):
            raise InputError(f"loss = {loss!r} should be a loss, as in rs.losses.Squared(), or a function.")
        several = isinstance(action, tuple) and (not self.size or len(getattr(loss, "reads", ())) > 1)
        parts = tuple(
            self._at(_numbers(part, "action")) + np.zeros(self.law.shape) for part in (action if several else [action])
        )
        expected = loss.expected if hasattr(loss, "expected") else lambda law, action: law.expected_loss(loss, action)
        value = expected(self.law, parts if several else parts[0])[0]
        if np.isnan(value):
            raise InputError(f"this loss has no finite expectation under {self.name}.")
        return float(value)

    def bayes_action(self, loss: Any) -> Any:
        """The point estimate with the least expected loss."""
        if getattr(loss, "reads", None) != ("estimate",):
            raise InputError(f"loss = {loss!r} should be a loss on point estimates, as in rs.losses.Absolute().")
        return self._plain(loss.bayes_action(self.law), "best action under this loss")


class _OfTarget(Single):
    """The posterior of a target, with the mean that a study would use."""

    def __init__(self, target: Target, whole: Posterior) -> None:
        super().__init__(posterior_of(target, whole), f"the posterior of {target.name}")
        self._target, self._whole = target, whole

    def mean(self) -> Any:
        return self._plain(mean_of(self._target, self._whole), "mean")

    def variance(self) -> Any:
        return self._plain(variance_of(self._target, self._whole), "variance")

    def bayes_action(self, loss: Any) -> Any:
        return self.mean() if getattr(loss, "summary", None) == "mean" else super().bayes_action(loss)


class SinglePosterior(Single):
    """The posterior given one data set. As a distribution it is that of θ, with the rest integrated out."""

    law: Posterior

    def __init__(self, law: Posterior, method: Method, batch: Any, under: Callable[[Model], "SinglePosterior"]) -> None:
        """`under` gives the posterior of the same data under another model."""
        super().__init__(law, f"the posterior of {next(iter(law.joint.model.parameters))}")
        self.model, self.prior, self.method, self._batch = law.joint.model, law.joint, method, batch
        self._under = under

    def diagnostics(self) -> dict[str, float]:
        """`error` for quadrature; `r_hat`, `effective_size` and `draws` for a sampler."""
        return {name: float(values[0]) for name, values in self.law.diagnostics().items()}

    def marginal(self, name: str = "theta", index: int | None = None) -> Single:
        """The posterior of one parameter, or of one coordinate of it."""
        return Single(self.law.marginal(name, index), f"the posterior of {name}{'' if index is None else [index]}")

    def of(self, target: Any) -> Single:
        """The posterior of a target: "logit(theta)", "theta[1]", "sd**2", "new_observation", or a function."""
        aim = Target.parse(target, self.model)
        return _OfTarget(aim, self.law)

    def log_evidence(self) -> float:
        """The log prior predictive density of the data."""
        return float((self.law.log_evidence() + HasLikelihood.of(self.model).log_remainder(self._batch))[0])

    def predictive(self, **where: Any) -> Single:
        """The distribution of a new observation given the data.

        `n=5` asks about 5 more binomial trials, and `x=[1, 2.5]` about a regression at that row, or at a list of rows.
        """
        return Single(self._observed(where).law.predictive(), "the posterior predictive")

    def prior_predictive(self, **where: Any) -> Single:
        """The distribution of an observation before any data. It takes the options of `predictive`."""
        return Single(prior_predictive(self._observed(where).prior), "the prior predictive")

    def _observed(self, where: dict[str, Any]) -> "SinglePosterior":
        """This posterior, under the model whose new observation is as `where` says."""
        if not where:
            return self
        options = {f"new_{name.removeprefix('new_')}": value for name, value in where.items()}
        allowed = [name.removeprefix("new_") for name in type(self.model).model_fields if name.startswith("new_")]
        if extra := [name for name in where if name.removeprefix("new_") not in allowed]:
            mend = f"Give {' or '.join(allowed)}." if allowed else "Leave it out."
            raise InputError(f'a new observation of the {self.model.config_name()} model takes no "{extra[0]}". {mend}')
        return self._under(Model.parse({"use": self.model, **options}))
