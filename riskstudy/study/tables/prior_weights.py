"""The table of how much each prior weights each point of the parameter space, for drawing under the risk curves."""

from collections import defaultdict
from typing import Any

import numpy as np

from riskstudy.core.types import Array
from riskstudy.engine.streams import Streams
from riskstudy.priors.joint import Independent, Joint
from riskstudy.study.table import Table
from riskstudy.study.tables.run import Run, levels

_DRAWS = 2**13
_MOST_COORDINATES = 1000


def weights_table(run: Run) -> Table:
    """For each point, the prior probability of the values in the grid's range to which it is the nearest point.

    It is filled where the parameter space is one factor, which moves θ, or the norm of a vector θ, in one direction.
    """
    design = run.plan.design
    factors, space, settings = design.risk_factors, design.space, design.bayes_factors
    rows: list[tuple[Any, ...]] = []
    if run.layout.priors and len(space) == 1 and {*settings, *space} == {*factors}:
        curves: dict[Any, dict[Any, Any]] = defaultdict(dict)
        for entry in run.entries(bayes=False):
            curves[levels(entry, settings)][entry.point[space[0]].shown] = entry
        for design_point, entry in {entry.design_point: entry for entry in run.entries(bayes=True)}.items():
            curve = curves[levels(entry, settings)]
            if (
                len(curve) > 2
                and design_point.scenario.prior
                and not any(isinstance(level, str | bool) for level in curve)
            ):
                points = [curve[level] for level in sorted(curve)]
                weights = _weights(
                    design_point.scenario.prior, [point.design_point.truth.get("theta") for point in points]
                )
                rows += [(*levels(x, factors), design_point.prior, w) for x, w in zip(points, weights, strict=False)]
    return run.table("prior_weights", factors, rows)


def _weights(prior: Joint, thetas: list[Any]) -> list[float]:
    """One for each θ of a curve, or none unless they move one way."""
    if "theta" not in prior.model.parameters or thetas[0] is None or np.size(thetas[0]) > _MOST_COORDINATES:
        return []
    sizes = _sizes(np.array(thetas))
    if abs(np.sign(np.diff(sizes)).sum()) < len(sizes) - 1:
        return []
    way, edges = 1 if sizes[0] < sizes[1] else -1, np.r_[sizes[0], (sizes[1:] + sizes[:-1]) / 2, sizes[-1]]
    return list(_probabilities(prior, edges[::way])[::way].tolist())


def _sizes(thetas: Array) -> Array:
    flat = thetas.reshape(len(thetas), -1)
    return flat[:, 0] if flat.shape[1] == 1 else np.linalg.norm(flat, axis=1)


def _probabilities(prior: Joint, edges: Array) -> Array:
    """That θ, or its norm, lies between each edge and the next. For a norm they come from draws."""
    if isinstance(prior, Independent) and "theta" in prior.scalar_priors and not prior.model.parameters["theta"].size:
        return np.diff(prior.law().cdf(np.r_[np.nextafter(edges[0], -np.inf), edges[1:]]))
    sizes = _sizes(np.asarray(prior.draw(Streams("prior weights").window(0, _DRAWS))["theta"]))
    return np.asarray(np.histogram(sizes, edges)[0] / _DRAWS)
