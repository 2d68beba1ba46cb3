"""Where a study's data sets come from: the scenario and the true values, or the prior, at each point of its grid."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Params
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.streams import LONG_RUN, Streams, any_noise
from riskstudy.engine.scenario import Scenario, Unscored
from riskstudy.engine.trials.model import try_model, try_under_prior
from riskstudy.losses.base import Loss
from riskstudy.models.base import Model
from riskstudy.models.parameter import params_at
from riskstudy.models.target import Target
from riskstudy.priors.base import Prior, bind
from riskstudy.priors.joint import Independent, Joint
from riskstudy.study.limits import MOST_STORED, MOST_WIDTH, at_most
from riskstudy.study.planning.design import Design, Point, values_at
from riskstudy.study.planning.measures import with_measures
from riskstudy.study.planning.once import Once
from riskstudy.study.planning.resolve import Resolver
from riskstudy.study.planning.template import factors_in, filled, formula
from riskstudy.study.planning.truth import has_shapes, require_shapes, require_visible_noise, true_values

_SMALL = 256
"""Data sets of up to this many numbers are all drawn in batches of one size."""


@dataclass(frozen=True, eq=False, slots=True)
class DesignPoint:
    """One true value, or one labelled prior, in one scenario."""

    scenario: Scenario
    truth: Params
    prior: str | None
    drawn_as: Scenario | None = None
    """With several targets, one scenario that stands for all that draw the same data sets."""


class DesignPoints:
    """Makes each model, scenario and set of true values once, for all the points that share it."""

    def __init__(self, design: Design, resolver: Resolver) -> None:
        self._design, self._config, self._resolver, self._once = design, design.config, resolver, Once()
        self._in_truth = tuple(sorted(factors_in(design.config.truth)))
        self._coordinates = 0
        self.truths: dict[Scenario, list[Params]] = {}
        """Each scenario's true values; under a prior, one empty mapping."""
        self.priors: dict[Scenario, Prior] = {}
        self._drawn_as: dict[Scenario, Scenario] = {}
        self.places = list(self._places())
        """Each point with its design point, in the order of the tables."""
        for scenario, truths in self.truths.items():
            if scenario.model.opaque and self._drawn_as[scenario] is scenario:
                _try_users_model(scenario, truths)

    def _places(self) -> Iterator[tuple[Point, DesignPoint]]:
        design = self._design
        if self._config.has_risks:
            for point in design.points(design.risk_factors):
                scenario = self._scenario(point, None)
                yield point, self._once(scenario, point, self._in_truth, partial(self._design_point, point, scenario))
        for point in design.points(design.bayes_factors):
            for label in self._config.bayes_risk:
                scenario = self._scenario(point, label)
                drawn_as = self._drawn_as[scenario]
                self.truths[scenario] = truths = self.truths.get(drawn_as, [{}])
                yield point, self._once(scenario, point, (), partial(DesignPoint, scenario, truths[0], label, drawn_as))

    def _given_truth(self, point: Point) -> dict[str, Any]:
        return self._resolver.truth(filled(self._config.truth or {}, values_at(point)))

    def _design_point(self, point: Point, scenario: Scenario) -> DesignPoint:
        with located("[truth]"):
            sizes = [parameter.size or 1 for parameter in scenario.model.parameters.values()]
            self._coordinates += sum(sizes)
            at_most(self._coordinates, MOST_STORED, "true coordinates", "Use fewer levels in [grid].")
        design_point = self.at(point, scenario)
        # Targets share their data sets by sharing the object that holds the true values.
        first = self._once(("truth", design_point.drawn_as), point, self._in_truth, lambda: design_point)
        design_point = design_point if first is design_point else replace(design_point, truth=first.truth)
        self.truths.setdefault(scenario, []).append(design_point.truth)
        return design_point

    def at(self, point: Point, scenario: Scenario) -> DesignPoint:
        """The checked true values at `point`, which need not be on the grid."""
        with located("[truth]"):
            truth = true_values(scenario.model, self._given_truth(point))
            require_visible_noise(scenario.model, truth)
            require_shapes(scenario.model, truth)
            if not scenario.target.varies:
                value = scenario.target.value(truth, any_noise(1))
                for loss in scenario.losses:
                    loss.check_truth(value)
        return DesignPoint(scenario, truth, None, self._drawn_as.get(scenario))

    def _model(self, point: Point) -> Model:
        with located("[model]"):
            model = self._resolver.component(Model, filled(self._config.model, values_at(point)))
        if self._config.truth is None and self._config.has_risks and (model.parameters or not model.drawn_parameters):
            raise InputError("the study has no true values. Add [truth], [bayes_risk] or both.")
        if self._config.has_risks and point.keys() >= set(self._in_truth):
            with located("[truth]"):
                model = model.with_truth(self._given_truth(point))
        return _checked_size(model)

    def _shaped(self, first: Model, point: Point) -> Model:
        """A generator learns its shapes and its size from the true values. Points that agree on them share a model."""
        given = self._given_truth(point)
        try:
            with located("[truth]"):
                own = first.with_truth(given)
        except InputError:
            if has_shapes(first, given):
                return first  # Where the generator fails, its cells will say so.
            raise
        first_kind = self._once("kind", point, self._design.in_model, lambda: self._kind(first, point))
        if (kind := self._kind(own, point)) == first_kind:
            return first
        return self._once(("model of kind", kind), point, self._design.in_model, lambda: _checked_size(own))

    def _kind(self, model: Model, point: Point) -> Hashable:
        """All that a scenario takes from a generator's true values: the size of its data, and the shapes."""
        factor, targets = self._design.target_factor, []
        for level in self._design.grid[factor] if factor else [None]:
            with suppress(InputError):  # The scenario that has this target will say what is wrong.
                targets.append(self._target(point | {factor: level} if factor and level else point, model).shape)
        shapes = (each.shape for each in (*model.parameters.values(), *model.drawn_parameters.values()))
        return max(model.n_values, _SMALL), *shapes, *targets

    def _scenario(self, point: Point, label: str | None) -> Scenario:
        """The scenario at `point`, for risks or else under the prior with this `label`."""
        design = self._design
        first = model = self._once("model", point, design.in_model, lambda: self._model(point))
        if label is None and model.wraps_function and self._in_truth:
            levels = design.in_model + self._in_truth
            model = self._once("own model", point, levels, lambda: self._shaped(first, point))
        in_prior = () if label is None else sorted(factors_in(self._config.bayes_risk[label]))
        uses = (*design.in_model, *design.scoring, *in_prior)
        scenario = self._once(("scenario", label, id(model)), point, uses, lambda: self._made(point, label, model))
        if scenario not in self._drawn_as:
            # Sobol points give a new observation dimensions of its own, which moves those of the data.
            kind = "drawn as", label, id(model), scenario.method == "sobol" and scenario.target.is_random
            but_target = [name for name in uses if name != design.target_factor]
            self._drawn_as[scenario] = self._once(kind, point, but_target, lambda: scenario)
        return scenario

    def _made(self, point: Point, label: str | None, model: Model) -> Scenario:
        config, factors, target = self._config, values_at(point), self._target(point, model)
        with located(f'loss, for the target "{target.label}"' if target.label else "loss"):
            losses = tuple(self._loss(filled(spec, factors), labels, target) for spec, labels in self._design.losses)
            if len({loss.name for loss in losses}) < len(losses):
                raise InputError('two losses have the same name. Give each a label = "…".')
        prior = joint = None
        if label is not None:
            with located(f'[bayes_risk] "{label}"'):
                prior = self._resolver.component(Prior, filled(config.bayes_risk[label], factors))
                _require_usable(joint := bind(prior, model), config.method)
        scenario = Scenario(model, target, losses, joint, config.level, config.seed, config.method, bool(config.keep))
        scenario = with_measures(replace(scenario, long_run=config.replications > LONG_RUN), config)
        if prior is not None:
            self.priors[scenario] = prior
        return scenario

    def _target(self, point: Point, model: Model) -> Target:
        label = self._design.target_at(point)
        spec = self._config.target if label is None else (self._config.targets or {})[label]
        with located("target" if label is None else f'[targets] "{label}"'):
            target = Target.parse(self._resolver.with_files(formula(spec, values_at(point))), model)
        return target if label is None else replace(target, label=label)

    def _loss(self, spec: Any, labels: tuple[str, ...], target: Target) -> Loss:
        loss = self._resolver.component(Loss, spec).at_level(self._config.level)
        if labels and target.label not in labels:
            return Unscored(label=loss.name)
        loss.check(target)
        return loss


def _require_usable(prior: Joint, method: str) -> None:
    """Refuse an improper prior, unless it is on one number and the risk is integrated over it."""
    numbers = not any(parameter.shape for parameter in prior.model.parameters.values())
    on_one_number = numbers and isinstance(prior, Independent) and len(prior.scalar_priors) == 1
    if not (prior.proper or (method == "exact" and on_one_number)):
        raise InputError(
            "this prior is improper, so θ cannot be drawn from it. Use a proper one. If just one "
            'number is unknown, method = "exact" gives the integrated risk.'
        )


def _try_users_model(scenario: Scenario, truths: list[Params]) -> None:
    """Draw a few data sets, at the true values or under the prior, so that mistakes show before the run."""
    with located("[model]"), steady_arithmetic():
        streams = Streams(f"trial {scenario.stream_key}")
        if scenario.prior and scenario.prior.proper and not scenario.model.one_at_a_time:
            try_under_prior(scenario.model, scenario.prior, streams)
        drawn = [params_at(DataSets(scenario, {}, any_noise(1)).given, 0)] if scenario.prior else truths
        try_model(scenario.model, drawn, streams)


def _checked_size(model: Model) -> Model:
    with located("[model]"):
        at_most(model.n_values, MOST_WIDTH, "numbers in a data set", "Use a smaller size.")
    return model
