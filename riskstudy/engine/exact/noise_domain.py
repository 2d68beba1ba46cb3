"""The general domain: an axis for each random number behind a data set."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.distributions.counts import Count
from riskstudy.engine.exact.axes import LAST_TAIL, Atoms, Axis, Counts, Points, Quantiles
from riskstudy.engine.exact.domains import SIMULATE, IntegrationDomain, NormalPrior
from riskstudy.engine.job import BoundRule
from riskstudy.engine.samplers.data_sets import DataSets, Given
from riskstudy.engine.samplers.paths import ChosenNoise
from riskstudy.engine.scenario import Scenario
from riskstudy.models.counting import span
from riskstudy.models.noise import Noise, Variate
from riskstudy.models.protocols import (
    HasCountStatistic,
    HasNewObservation,
    conjugacy_of,
    has_normal_mle,
    largest_count_of,
    mle_variance_of,
    noise_sds_of,
    observation_size_of,
)

_MOST_DIMENSIONS = 2
_MOST_COUNTS = 2**21
_MOST_COUNTS_UNDER_PRIOR = 2**14


def _keys(variate: Variate) -> list[tuple[str, int]]:
    return [(variate.name, column) for column in range(variate.width or 1)]


def _noise_at(points: Points) -> Noise:
    def look_up(variate: Variate) -> Array:
        columns = [points[key] for key in _keys(variate)]
        return columns[0] if variate.width is None else np.array(columns).T

    return ChosenNoise(len(points["cell"]), look_up)


class NoiseDomain(IntegrationDomain):
    """An axis for each number that the parameters, the data and the target are made from."""

    def __init__(
        self, scenario: Scenario, bound_rule: BoundRule, truths: Sequence[Params], prior: NormalPrior | None
    ) -> None:
        super().__init__(scenario, bound_rule)
        model, target = scenario.model, scenario.target
        self.truths = {name: np.array([truth[name] for truth in truths]) for name in truths[0]}
        fixed = not (scenario.prior or target.is_random)
        self._targets = np.array([target.of(truth) for truth in truths]) if fixed and not target.is_theta else None
        self._prior = prior
        self._whole = bound_rule.reads_observations
        self._counted = largest_count_of(model) is not None
        # Two independent observations take fewer axes than their statistic and what completes it.
        self._pair = (
            self._whole and model.n_statistic_values <= model.n_values == 2 and observation_size_of(model) is None
        )
        self._pair &= self._counted or conjugacy_of(model) is not None
        if self._counted and self._whole and model.n_values > 2:
            raise self._too_many()
        self.axes = self._axes()

    @cached_property
    def error_sds(self) -> Array | None:
        """If each axis is the normal error in one coordinate of θ's MLE, their sds."""
        model = self.scenario.model
        if self.scenario.prior or not has_normal_mle(model):
            return None
        size = model.parameters["theta"].size or 1
        variance = mle_variance_of(model, np.zeros(size))
        independent = size == 1 or noise_sds_of(model) is not None
        return np.sqrt(variance) if variance is not None and independent and len(self.axes) == size else None

    def _too_many(self) -> InputError:
        mend = SIMULATE
        if self.scenario.sphere and not self.scenario.prior:
            claim = " (equivariant = true, for your own)" if self.bound_rule.rule.function else ""
            mend += f" Under squared error, a rule that commutes with rotations{claim} needs just one."
        elif self._whole and self.scenario.model.n_statistic_values < self.scenario.model.n_values:
            mend = f"It reads all the observations, not their sufficient statistic. {mend}"
        return InputError(f"its loss depends on more than two random numbers, which is the limit. {mend}")

    def _axes(self) -> list[Axis]:
        scenario, model = self.scenario, self.scenario.model
        variates: dict[Variate, None] = {}

        def record(variate: Variate) -> Array:
            assert variate.quantile
            variates[variate] = None
            return variate.quantile(np.full((1, variate.width) if variate.width else 1, 0.4))

        listed = [("first", "second") if self._pair else ("statistic",), ("new",) * scenario.target.is_random]
        names = [name for part in listed for name in part] if self._counted else []
        points: Points = dict.fromkeys(("cell", *names), np.zeros(1, dtype=int))
        noise = ChosenNoise(1, record)
        params = self._params(points, noise)
        of_prior = len(variates)
        self._data(points, noise, params)
        if sum(variate.width or 1 for variate in variates) > _MOST_DIMENSIONS:
            raise self._too_many()
        axes: list[Axis] = [Quantiles(key, v.quantile or np.asarray) for v in variates for key in _keys(v)]
        if of_prior == 1 and scenario.prior and model.parameters["theta"].size is None and len(model.parameters) == 1:
            values, probabilities = scenario.prior.atoms()
            if probabilities.sum() > 1 - 1e-12:
                axes[0] = Atoms(
                    _keys(next(iter(variates)))[0], values[probabilities > 0], probabilities[probabilities > 0]
                )
        continuous = [axis for axis in axes if isinstance(axis, Quantiles)]
        if of_prior and (variate := list(variates)[-1]).gamma_shape and len(variates) > of_prior and not variate.width:
            continuous[-1].may_level_off = True
        if len(continuous) == 1 or (continuous and of_prior and not self.bound_rule.rule.batch):
            continuous[0].fine = True
        if names:
            self._check_counts(names)
        return axes + [Counts(name, partial(self._count_law, name)) for name in names]

    def _law(self, name: str, theta: Array) -> Count:
        model = self.scenario.model
        law = (
            HasCountStatistic.of(model).count_law(theta)
            if name == "statistic"
            else HasNewObservation.of(model).observation({"theta": theta})
        )
        assert isinstance(law, Count)
        return law

    def _count_law(self, name: str, points: Points) -> Count:
        return self._law(name, self._params(points, _noise_at(points))["theta"])

    def _check_counts(self, names: list[str]) -> None:
        prior = self.scenario.prior
        theta = prior.quantile(np.array([LAST_TAIL, 0.1, 0.5, 0.9, 1 - LAST_TAIL])) if prior else self.truths["theta"]
        theta = np.minimum(theta, 1e15)
        terms = np.prod([np.ptp(span(self._law(name, theta)), axis=0) + 1.0 for name in names], axis=0).max()
        if terms > (most := _MOST_COUNTS_UNDER_PRIOR if prior else _MOST_COUNTS):
            raise InputError(f"a sum over {terms:,.0f} outcomes is past the limit of {most:,}. {SIMULATE}")

    def _params(self, points: Points, noise: Noise) -> Params:
        if self.scenario.prior and not self._prior:
            return self.scenario.prior.draw(noise.independent("prior"))
        return {name: values.T.take(points["cell"], axis=-1).T for name, values in self.truths.items()}

    def _data(self, points: Points, noise: Noise, params: Params) -> tuple[Any, Any, Any]:
        """The statistic, the observations if any rule reads them, and the target."""
        scenario, model = self.scenario, self.scenario.model
        if self._prior:
            mean, sd, share, _ = self._prior
            errors = sd * noise.normal(model.n_values)
            return mean + errors, mean + errors, mean + share * errors
        observations = None
        if self._pair:
            observations = np.array([self._observation(points, noise, params, name) for name in ("first", "second")]).T
            statistic = model.statistic(observations)
        elif "statistic" in points:
            statistic = points["statistic"]
        elif scenario.sphere:
            statistic = params["theta"] + scenario.sphere.sd * noise.normal(model.n_values)
        else:
            statistic = model.draw_statistic(noise, params)
        if self._whole and observations is None:
            observations = model.complete(statistic, noise, params)
        if self._targets is not None:
            return statistic, observations, self._targets[points["cell"]]
        return statistic, observations, points["new"] if "new" in points else scenario.target.value(params, noise)

    def _observation(self, points: Points, noise: Noise, params: Params, name: str) -> Array:
        return (
            points[name]
            if self._counted
            else HasNewObservation.of(self.scenario.model).draw_observation(noise.independent(name), params)
        )

    def data_sets(self, points: Points) -> DataSets:
        noise = _noise_at(points)
        params = self._params(points, noise)
        statistic, observations, target = self._data(points, noise, params)
        nodes = Given(
            self.scenario,
            noise.size,
            True,
            params=params,
            statistic=statistic,
            observations=observations,
            target=target,
        )
        nodes.spread, nodes.repeated = self._prior.spread if self._prior else 0.0, self.scenario.target.is_random
        return nodes
