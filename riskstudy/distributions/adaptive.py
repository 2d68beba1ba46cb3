"""Expectations of functions whose jumps, corners and poles are not known in advance."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.continuous import AdaptiveRule, Elementwise, continuous_expectation
from riskstudy.distributions.mapped import Mapped
from riskstudy.distributions.mixture import Blend

Integrator: TypeAlias = Callable[[Elementwise, Values, float], Array]
"""Maps a function, a value at which it may have a corner (or NaN) and a tolerance to E function(X). That is NaN
where it does not settle."""


def integrator(law: Distribution) -> Integrator:
    """What takes the expectations of many functions under one batch of distributions."""
    if law.is_points:
        nodes = law.nodes()
        return lambda function, *_: nodes.average(np.asarray(function(nodes.values)) + 0 * np.sign(nodes.values))
    if isinstance(law, Mapped):
        source, mapping = integrator(law.source), law.function
        return lambda function, corner, tolerance: source(lambda x: function(mapping(x)), np.nan, tolerance)
    if isinstance(law, Blend):
        parts, weights = [integrator(part) for part in law.parts], law.weights
        return lambda *question: _weighted(weights, [part(*question) for part in parts])
    return AdaptiveRule(law)


@np.errstate(invalid="ignore")
def _weighted(weights: Array, answers: list[Array]) -> Array:
    return np.asarray(sum(np.where(w == 0, 0, w * answer) for w, answer in zip(weights, answers, strict=True)))


@np.errstate(all="ignore")
def expectation(law: Distribution, function: Elementwise) -> Array:
    """E function(X) for an elementwise function. It is ±inf where it diverges at a finite end of the range, and
    NaN where it fails to exist in any other way."""
    if isinstance(law, Mapped):
        return expectation(law.source, lambda x: function(law.function(x)))
    if isinstance(law, Blend):
        return _weighted(law.weights, [expectation(part, function) for part in law.parts])
    if law.is_points:
        return integrator(law)(function, np.nan, 0.0)
    return continuous_expectation(law, function)
