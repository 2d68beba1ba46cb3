"""The squared bias and the variance of a rule for normal means, each summed over the coordinates.

A rule that commutes with rotations is h(‖y‖)·y. Its mean is θ·E h(r), where r is the length that y would have with two
more coordinates of mean 0. So its bias takes one integral, at any p, and no simulation. The
variance is the rest of the mean squared error.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.exact.length import bessel_terms
from riskstudy.engine.risk import Risk
from riskstudy.study.planning.plan import Entry

_NODES, _REACH = 4096, 8.0
"""The midpoint rule over this many sds to each side. A corner in h then costs about 10⁻⁶."""


def squared_bias_rows(entry: Entry, risks: list[Risk]) -> Iterator[tuple[Any, ...]]:
    """A cell's `squared_bias`, `variance` and `mse`, each with its estimate, error, replications and status.

    It is skipped unless the loss is squared error and the rule is a built-in one that commutes with rotations.
    """
    scenario, bound_rule = entry.design_point.scenario, entry.bound_rule
    sphere, radial = scenario.sphere, bound_rule.rule.radial
    loss, weight = next(iter(scenario.squared_error_weights.items()), (0, None))
    risk, squared_bias = risks[loss], math.nan
    if weight and sphere and radial and risk.status == "ok" and not risk.failures:
        norm = float(np.linalg.norm(entry.design_point.truth["theta"]))
        lengths, weights = _law_of_length(sphere.p + 2, norm / sphere.sd)
        with steady_arithmetic():
            factors = radial(sphere.sd * lengths) / (sphere.sd * lengths)
        squared_bias = float(norm * weights @ (factors - 1)) ** 2
    if not weight or math.isnan(squared_bias):
        yield "squared_bias", math.nan, math.nan, 0, "skipped"
        return
    mse, mcse = (risk.estimate / weight, risk.mcse / weight) if math.isnan(risk.exact) else (risk.exact / weight, 0.0)
    yield "squared_bias", squared_bias, 0.0, risk.replications, "ok"
    yield "variance", mse - squared_bias, mcse, risk.replications, "ok"
    yield "mse", mse, mcse, risk.replications, "ok"


@lru_cache(maxsize=1)
def _law_of_length(p: int, norm: float) -> tuple[Array, Array]:
    """Nodes and weights for ‖y‖, where y ~ N(θ, I) in `p` dimensions. All the rules at one point share them."""
    middle = math.hypot(norm, math.sqrt(p))
    edges = np.linspace(max(middle - _REACH, 0), middle + _REACH, _NODES + 1)
    lengths = (edges[1:] + edges[:-1]) / 2
    log_density = (p - 1) * np.log(lengths) - (lengths - norm) ** 2 / 2 + bessel_terms(p / 2 - 1, lengths * norm)[0]
    weights = np.exp(log_density - log_density.max())
    return lengths, weights / weights.sum()
