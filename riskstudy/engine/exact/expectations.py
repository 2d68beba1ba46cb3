"""The means of one bound rule's losses and measures, and the chance that it fails, over the axes of a domain."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.engine.decisions.incidents import Incidents, Log
from riskstudy.engine.exact.axes import LAST_TAIL, Points
from riskstudy.engine.exact.domains import SIMULATE, IntegrationDomain, NormalPrior, RadialDomain
from riskstudy.engine.exact.nested import Seen, expectation
from riskstudy.engine.exact.noise_domain import NoiseDomain
from riskstudy.engine.exact.shared_nodes import shared_moments
from riskstudy.engine.job import BoundRule
from riskstudy.engine.reductions.base import Reduced
from riskstudy.engine.reductions.rotation import Rotation
from riskstudy.engine.scenario import Scenario
from riskstudy.engine.scoring import measures
from riskstudy.engine.scoring.measures import Channel
from riskstudy.engine.scoring.scorer import losses_of, material_of
from riskstudy.engine.sums.running_sums import Sums
from riskstudy.numerics.panels import Bounded

NEGLIGIBLE = 1e-12
"""Failures less likely than this are reported as warnings, and leave the risk standing."""

Channels = Callable[[Reduced, Array], tuple[list[Array], Array | float]]
"""Maps a sample and its cells to the values to average, NaN where missing, and a guide: a step function that
changes where they may jump. A narrow window can fall between two nodes, but the guide's steps cannot."""


class Means(NamedTuple):
    """For each channel and cell, E[value; it is not missing], its error, and the probability that it is missing."""

    value: Array
    error: Array
    missing: Array


class Expectations:
    """Each loss has its own integral, so that adding a loss changes no other's digits."""

    def __init__(self, scenario: Scenario, bound_rule: BoundRule, truths: Sequence[Params]) -> None:
        self.scenario, self.bound_rule, self.cells = scenario, bound_rule, np.arange(len(truths))
        self._domain = cache(partial(domain_for, scenario, bound_rule, truths))
        self._seen, self._failing = Seen(), np.zeros(len(truths))
        self._shared = cache(partial(shared_moments, seen=self._seen))

    @property
    def gives(self) -> frozenset[str]:
        """The parts of the rule's decisions, as far as they have been seen."""
        return frozenset().union(*self._seen.samples)

    def of_loss(self, position: int) -> Means:
        loss, channels = self.scenario.losses[position], partial(self._loss, position)
        weight = self.scenario.squared_error_weights.get(position)
        domain = self._domain(bool(weight and self.scenario.sphere))
        known = self._shared(domain) if weight else None
        means = self._means(domain, channels, 1, weight * known[:, -1:] if weight and known is not None else None)
        if domain.integrals:
            means.error[:] += 4 * LAST_TAIL * (loss.penalty or 0)
        if loss.fits(self.gives) or not self.gives:
            self._failing = np.maximum(self._failing, means.missing[0])
        return means

    def _loss(self, position: int, sample: Reduced, cells: Array) -> tuple[list[Array], Array | float]:
        loss, decisions, target = self.scenario.losses[position], sample.decisions, sample.target
        losses = losses_of(self.scenario, sample, [position]).get(position)
        if losses is None or loss.squared_error_weight(self.scenario.target.size or 1) is not None:
            return [np.full(decisions.count, np.nan) if losses is None else losses], 0.0
        action = tuple(
            decisions.parts[name] for name in loss.reads if isinstance(decisions.parts.get(name), np.ndarray)
        )
        breaks = loss.breaks(action if len(action) > 1 else action[0]) if len(action) == len(loss.reads) else []
        steps = [target < each for each in breaks if np.shape(each) in ((), np.shape(target))]
        guide = np.sum(steps, axis=0).reshape(decisions.count, -1).sum(axis=1) if steps else 0.0
        return [losses], guide

    def measures(self) -> list[dict[Channel, Sums]]:
        """Each cell's means by channel, as the sums of one group with a total weight of 1."""
        domain = self._domain(False)
        if not self._seen.samples or self.scenario.target.size:
            self._seen.samples.clear()
            self._means(domain, lambda sample, cells: ([], 0.0), 0)
        known = (measures.ingredients(material_of(self.scenario, sample)) for sample in self._seen.samples.values())
        names = list(dict.fromkeys(name for channels in known for name in channels))
        first = [name for name in names if measures.ingredient_of(name) != measures.CENTRE_COVERED]
        if not first:
            return [{} for _ in self.cells]
        shared = self._shared(domain) if first == [measures.ERROR, measures.SQUARED_ERROR] else None
        value, _, missing = self._means(domain, partial(self._ingredients, first, None), len(first), shared)
        if measures.CENTRE_COVERED in names:
            bias = (value / (1 - missing))[first.index(measures.ERROR)]
            centred = self._means(domain, partial(self._ingredients, [measures.COVERED], bias), 1)
            value, missing = np.vstack([value, centred.value]), np.vstack([missing, centred.missing])
            first.append(measures.CENTRE_COVERED)
        self._failing = np.maximum(self._failing, missing.min(axis=0))
        return [
            {
                name: Sums(np.array([mean]), mean * mean, np.array([lost]) if lost > NEGLIGIBLE else None)
                for name, mean, lost in zip(first, value[:, cell].tolist(), missing[:, cell].tolist(), strict=True)
            }
            for cell in self.cells
        ]

    def _ingredients(
        self, names: list[Channel], centres: Array | None, sample: Reduced, cells: Array
    ) -> tuple[list[Array], Array | float]:
        material = material_of(self.scenario, sample)
        ends: dict[Channel, Array] = {
            end: material.pop(end) - (0 if centres is None else centres[cells])
            for end in list(material)
            if measures.ingredient_of(end) in ("lower", "upper")
        }
        # Apart, so that coverage of the batch's mean estimate, which means nothing here, is not worked out.
        channels = measures.ingredients(material) | measures.ingredients(ends)
        blank = np.full(len(cells), np.nan)
        return [channels.get(name, blank) for name in names], sum((end > 0 for end in ends.values()), 0.0)

    def log(self, cell: int) -> Log:
        chance = float(self._failing[cell])
        log: Log = {}
        for kind, message in sorted(self._seen.notes.get(cell, ())):
            if kind != "warning" and chance <= NEGLIGIBLE:
                kind, message = "warning", f"{message} (on data too rare to count)"
            elif kind != "warning":
                message = f"{message} (it fails with probability {chance:.3g})"
            log[kind, message] = Incidents(1, 0)
        return log

    def _leaf(self, domain: IntegrationDomain, channels: Channels, points: Points) -> Bounded:
        """The channels' values, whether each is missing, the guide, and 1."""
        sample, cells = self._seen.sample(domain, points), points["cell"]
        values, guide = channels(sample, cells)
        count, table = len(values), np.ones((2 * len(values) + 2, len(cells)))
        table[:count], table[-2] = np.reshape(values, (count, len(cells))), guide
        table[count:-2] = missing = np.isnan(table[:count]) | sample.decisions.failed
        table[:count][missing] = 0
        return Bounded(table, np.broadcast_to(0.0, table.shape))

    def _means(self, domain: IntegrationDomain, channels: Channels, count: int, known: Array | None = None) -> Means:
        """They are integrated for the cells where they are not `known`, or are NaN there."""
        means, bounds = np.full((2, count, len(self.cells)), np.nan) if known is None else known.copy()
        missing = np.zeros(means.shape)
        if len(cells := self.cells[np.isnan(means).all(axis=0)]):
            floors = np.array([1e-300] * count + [NEGLIGIBLE / 10] * count + [1e-7, 0])
            value, error = expectation(domain, partial(self._leaf, domain, channels), cells, floors)
            # Dividing by the integral of 1 cancels any error in the density's constant.
            value, error = value / value[-1], error / value[-1]
            means[:, cells], missing[:, cells] = value[:count], (lost := value[count:-2].clip(0, 1))
            of_share = error[-1] + error[count:-2] * (lost > NEGLIGIBLE) / (1 - lost)
            bounds[:, cells] = error[:count] + abs(value[:count]) * of_share
        return Means(np.where(np.isnan(means), np.inf, means), np.where(np.isnan(bounds), np.inf, bounds), missing)


def domain_for(scenario: Scenario, bound_rule: BoundRule, truths: Sequence[Params], squared: bool) -> IntegrationDomain:
    """The domain with the fewest axes, for squared error in θ or for anything, or an `InputError` that says why not."""
    if bound_rule.randomised:
        raise InputError(f"its decisions are random, so its risk is no integral over the data. {SIMULATE}")
    normal = _normal_prior(scenario, bound_rule) if squared else None
    symmetric = squared and Rotation() in bound_rule.passes
    kind = RadialDomain if symmetric and (normal or not scenario.prior) else NoiseDomain
    return kind(scenario, bound_rule, truths, normal)


def _normal_prior(scenario: Scenario, bound_rule: BoundRule) -> NormalPrior | None:
    """A normal prior on normal means, where θ can be integrated out of squared error by hand."""
    sphere, normal = scenario.sphere, scenario.prior and scenario.prior.theta_normal()
    if not (sphere and normal and bound_rule.deterministic) or np.ptp(normal[1]):
        return None
    sd = float(np.hypot(sphere.sd, np.max(normal[1])))
    share = (float(np.max(normal[1])) / sd) ** 2
    return NormalPrior(np.broadcast_to(normal[0], sphere.p), sd, share, sphere.p * share * sphere.sd**2)
