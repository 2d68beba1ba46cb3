"""Summaries of the observations."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.base import Estimator, Problem, Rule, by_part
from riskstudy.estimators.linear import linear_rule
from riskstudy.models.parameter import in_words
from riskstudy.models.protocols import HasUnbiasedMle, noise_sds_of

_FEWEST_SELECTED = 128
"""A shorter sample is sorted whole, which is as quick as selecting its middle."""


def observations(data: Any, size: int | None) -> Array:
    """A batch as (data sets, observations), or (data sets, observations, size) for a target that is a vector."""
    values = np.asarray(data, dtype=float)
    coordinates = () if size is None else (size,)
    if values.shape[1:] == coordinates:
        return values[:, None]
    if values.shape[2:] != coordinates:
        raise InputError(
            f"a data set of shape {values.shape[1:]} is not a list of observations shaped like the target."
        )
    return values


def any_sizes(decide: Callable[[Array], Any]) -> Callable[[Array], Any]:
    """`decide`, extended to a generator's data sets that are tables or differ in size, which it gets size by size."""

    def by_size(data: Array) -> Any:
        if data.dtype != object:
            return decide(data)
        samples, groups, parts = [np.asarray(each, dtype=float) for each in data], defaultdict(list), {}
        for row, sample in enumerate(samples):
            groups[sample.shape].append(row)
        for rows in groups.values():
            decision = decide(np.array([samples[row] for row in rows]))
            for name, part in by_part(decision).items():
                if name not in parts:
                    parts[name] = np.empty((len(data), *part.shape[1:]))
                parts[name][rows] = part
        return parts

    return by_size


def require_sample(problem: Problem) -> None:
    """Refuse a model whose observations are not shaped like the target. A generator's are checked as they come."""
    model, size = problem.model, problem.target.size
    if model.wraps_function:
        return
    shape = model.data_shape or ()
    if size is None and len(shape) > 1:
        raise InputError(f"this rule takes a plain sample, and a data set here is {in_words(shape)}. Choose another.")
    of_vectors = (noise_sds_of(model) is not None and shape == (size,)) or (model.opaque and shape[1:] == (size,))
    if size is not None and not of_vectors:
        raise InputError(f"this rule gives one number, but the target has {size} coordinates. Choose another rule.")


class SampleMean(Estimator):
    """The mean of the observations: x/n for a binomial count, and y itself for a vector of normal means."""

    def rule(self, problem: Problem) -> Rule:
        model, size = problem.model, problem.target.size
        fitted = model if isinstance(model, HasUnbiasedMle) and model.mle_is_sample_mean else None
        if fitted and problem.target.is_theta:
            return linear_rule(problem, 1.0, 0.0)
        require_sample(problem)
        if fitted and model.parameters["theta"].size is None:
            return Rule(lambda statistic: fitted.mle(statistic)["theta"])
        return Rule(any_sizes(lambda data: observations(data, size).mean(axis=1)), reads="observations")


class SampleMedian(Estimator):
    """The middle observation, or the mean of the middle two."""

    def rule(self, problem: Problem) -> Rule:
        if problem.model.data_shape == () and not problem.model.opaque:
            raise InputError('a data set here is one count, which has no median. Use "sample_mean".')
        require_sample(problem)

        def decide(data: Any) -> Array:
            return _median(np.moveaxis(observations(data, problem.target.size), 1, -1))

        return Rule(any_sizes(decide), reads="observations")


def _median(samples: Array) -> Array:
    """Along the last axis. `np.median` selects several ranks at once, which NumPy does three times as slowly."""
    n, ordered = samples.shape[-1], np.empty(samples.shape)
    # Turning a column-major batch round a few columns at a time keeps them in the processor's cache.
    strip = 8 if samples.strides[-1] > 1024 else n
    for start in range(0, n, strip):
        ordered[..., start : start + strip] = samples[..., start : start + strip]
    if n < _FEWEST_SELECTED:
        ordered.sort()
        lower, last = ordered[..., (n - 1) // 2], ordered[..., -1]
    else:
        ordered.partition(n // 2)
        lower, last = ordered[..., : (n + 1) // 2].max(axis=-1), ordered[..., n // 2 :].max(axis=-1)
    return np.where(np.isnan(last), np.nan, lower / 2 + ordered[..., n // 2] / 2)
