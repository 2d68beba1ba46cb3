"""From a config to the rows of its tables and the jobs that fill them. Every mistake surfaces here."""

import uuid
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Params
from riskstudy.core.workspace import forget_files, loaded_sources
from riskstudy.engine.generator_trial import try_generator
from riskstudy.engine.job import Contender, Scenario
from riskstudy.engine.prepare import prepare
from riskstudy.engine.streams import Streams
from riskstudy.estimators.base import Estimator
from riskstudy.losses.base import Loss
from riskstudy.models.base import Model
from riskstudy.models.target import Target
from riskstudy.priors.base import Prior
from riskstudy.priors.joint import bind
from riskstudy.study.assumed import require_same_data, require_same_target
from riskstudy.study.config import LEAST_TIMEOUT, Config
from riskstudy.study.depends import Depends
from riskstudy.study.design import Design, Point, Rival, shown, values_at
from riskstudy.study.limits import MOST_STORED, MOST_WIDTH, at_most
from riskstudy.study.resolve import Resolver, require_visible_noise, true_values
from riskstudy.study.template import factors_in, filled, formula
from riskstudy.study.workers.pool import session_here
from riskstudy.study.workers.supervisor import call_apart

T = TypeVar("T")

_BAYES_RULE = Rival("Bayes rule", "Bayes rule", None, {}, None, ())


@dataclass(frozen=True, eq=False, slots=True)
class Site:
    """One true value, or one prior, in one scenario: where data sets come from."""

    scenario: Scenario
    truth: Params
    prior: str | None


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    """One estimator at one point: a row of the risk or Bayes risk table for each loss."""

    point: Point
    rival: Rival
    site: Site
    contender: Contender


class Plan:
    def __init__(self, config: Config, folder: Path) -> None:
        self.config, self.design = config, Design(config)
        forget_files()
        self.name = uuid.uuid4().hex
        """Workers keep what they have loaded for as long as they serve the plan of this name."""
        self.isolated = False
        """Whether its cells must be run in worker processes."""
        self.depends = Depends(folder)
        self.depends.files(config.depends)
        self._resolver = Resolver(folder, config.seed)
        self._made: dict[Hashable, Any] = {}
        self._truths: dict[Scenario, list[Params]] = {}
        self._in_truth = tuple(sorted(factors_in(config.truth)))
        self._in_fallback = tuple(sorted(factors_in(self.design.on_failure)))
        self._stored = 0
        self._priors: dict[Scenario, Prior] = {}
        places = list(self._places())
        for scenario, truths in self._truths.items():
            if scenario.model.wraps_function:
                with located("[model]"):
                    try_generator(scenario, truths)
        self.entries = [
            Entry(point, rival, site, self._contender(rival, point, site.scenario))
            for point, site in places
            for rival in self.design.rivals
            if self._takes_part(rival, point)
        ]
        for entry in self.entries:
            if assumed := entry.contender.sources[1]:
                with located(f'[estimators] "{entry.rival.label}": model'):
                    require_same_data(assumed, entry.site.scenario, entry.site.truth)
        self.sources = loaded_sources()
        """The text of the users' files."""
        if not self.entries:
            raise InputError("when: no cell is left. Loosen the condition.")
        self.bayes_rules = self._bayes_rules() if config.bayes_risk and config.regret is not False else {}
        """For a site under a prior and the position of a loss, the entry that regret is measured against."""
        self.unlisted = [entry for entry in self.bayes_rules.values() if entry.rival is _BAYES_RULE]
        """Those of them that the study does not list, which must be run too."""
        if config.keep:
            kept = sum(entry.site.scenario.target.size or 1 for entry in self.entries)
            count = config.max_replications if config.precision else config.replications
            at_most(kept * count, MOST_STORED, "kept estimates", 'Use fewer replications, or leave out "keep".')

    def is_oracle(self, entry: Entry) -> bool:
        """Whether the estimator is said to be one, sees the truth, or reads a factor of the parameter space."""
        return (
            entry.rival.oracle
            or "truth" in entry.contender.rule.needs
            or any(name in self.design.space for name in entry.rival.uses)
        )

    def _bayes_rules(self) -> dict[tuple[Site, int], Entry]:
        from riskstudy.study.bayes_rules import bayes_rule

        listed: dict[Site, dict[Contender, Entry]] = {}
        for entry in self.entries:
            if entry.site.prior is not None:
                listed.setdefault(entry.site, {})[entry.contender] = entry
        found = {}
        for site, own in listed.items():
            scenario, point = site.scenario, next(iter(own.values())).point
            for position, loss in enumerate(scenario.losses):
                if rule := bayes_rule(scenario, self._priors[scenario], loss, own, bool(self.config.regret)):
                    found[site, position] = own.get(rule) or Entry(point, _BAYES_RULE, site, rule)
        return found

    def _once(self, kind: Hashable, point: Point, uses: tuple[str, ...], make: Callable[[], T]) -> T:
        """`make()`, shared by all the points that agree on the factors in `uses`."""
        key = (kind, *[point[name].shown for name in uses])
        if key not in self._made:
            try:
                self._made[key] = make()
            except InputError as error:
                at = ", ".join(f"{name} = {shown(point[name])}" for name in uses)
                error.args = (f"{error} (At {at}.)" if at and "(At " not in str(error) else str(error),)
                raise
        made: T = self._made[key]
        return made

    def _takes_part(self, rival: Rival, point: Point) -> bool:
        if rival.when is not None:
            with located(f'[estimators] "{rival.label}"'):
                if not self.design.allows(rival.when, point | rival.tuning):
                    return False
        # Under a prior there is no point of the parameter space for an oracle to read.
        return all(name in point for name in rival.uses)

    def _places(self) -> Iterator[tuple[Point, Site]]:
        design = self.design
        if self.config.truth is not None:
            for point in design.points(design.risk_factors):
                scenario = self._scenario(point, None)
                yield point, self._once(scenario, point, self._in_truth, partial(self._site, point, scenario))
        for point in design.points(design.bayes_factors):
            for label in self.config.bayes_risk:
                scenario = self._scenario(point, label)
                self._truths[scenario] = [{}]
                yield point, self._once(scenario, point, (), partial(Site, scenario, {}, label))

    def _given_truth(self, point: Point) -> dict[str, Any]:
        return self._resolver.truth(filled(self.config.truth, values_at(point)))

    def _site(self, point: Point, scenario: Scenario) -> Site:
        with located("[truth]"):
            sizes = [parameter.size or 1 for parameter in scenario.model.parameters.values()]
            self._stored += sum(sizes)
            at_most(self._stored, MOST_STORED, "true coordinates", "Use fewer levels in [grid].")
            truth = true_values(scenario.model, self._given_truth(point))
            require_visible_noise(scenario.model, truth)
            if not scenario.target.is_random:
                value = scenario.target.value(truth, Streams("").window(0, 1))
                for loss in scenario.losses:
                    loss.check_truth(value)
        self._truths.setdefault(scenario, []).append(truth)
        return Site(scenario, truth, None)

    def _model(self, point: Point) -> Model:
        with located("[model]"):
            model = self._resolver.component(Model, filled(self.config.model, values_at(point)))
        if self.config.truth is not None and point.keys() >= set(self._in_truth):
            with located("[truth]"):
                model = model.with_truth(self._given_truth(point))
        with located("[model]"):
            at_most(model.width, MOST_WIDTH, "numbers in a data set", "Use a smaller size.")
        return model

    def _scenario(self, point: Point, label: str | None) -> Scenario:
        config, design = self.config, self.design
        prior_spec = None if label is None else config.bayes_risk[label]

        def make() -> Scenario:
            factors = values_at(point)
            model = self._once("model", point, design.in_model, lambda: self._model(point))
            with located("target"):
                target = Target.parse(self._resolver.with_files(formula(config.target, factors)), model)
            with located("loss"):
                losses = tuple(self._loss(filled(spec, factors), target) for spec in design.losses)
                if len({loss.name for loss in losses}) < len(losses):
                    raise InputError('two losses have the same name. Give each a label = "…".')
            prior = None
            if label is not None:
                with located(f'[bayes_risk] "{label}"'):
                    stated = self._resolver.component(Prior, filled(prior_spec, factors))
                    prior = bind(stated, model)
                    if not prior.proper:
                        raise InputError("this prior is improper, so θ cannot be drawn from it. Use a proper one.")
            made = Scenario(model, target, losses, prior, config.level, config.seed, config.method, bool(config.keep))
            if prior:
                self._priors[made] = stated
            return made

        uses = design.in_model + design.scoring + tuple(sorted(factors_in(prior_spec)))
        return self._once(("scenario", label), point, tuple(dict.fromkeys(uses)), make)

    def _loss(self, spec: Any, target: Target) -> Loss:
        loss = self._resolver.component(Loss, spec).at_level(self.config.level)
        loss.check(target)
        return loss

    def _prepared(self, arguments: tuple[Any, ...], has_function: bool, timeout: Any) -> Contender:
        """`prepare(*arguments)`, which tries a user's function, and so is kept apart whenever the run would be."""
        if timeout is not None and not has_function:
            raise InputError('"timeout" is for your own functions. Remove it.')
        if timeout is not None and (type(timeout) not in (int, float) or not LEAST_TIMEOUT <= timeout < 1e100):
            raise InputError(f"timeout = {timeout!r} should be a number of seconds, {LEAST_TIMEOUT} or more.")
        timeout = timeout or self.config.timeout
        if not (has_function and (timeout or self.config.isolate)):
            return prepare(*arguments)
        self.isolated = True
        contender: Contender = call_apart(prepare, arguments, timeout, session_here(self.name))
        contender.timeout = timeout
        return contender

    def _contender(self, rival: Rival, point: Point, scenario: Scenario) -> Contender:
        def make() -> Contender:
            with located(f'[estimators] "{rival.label}"'):
                factors = values_at(point | rival.tuning)
                spec = filled(rival.spec, factors)
                spec = dict(spec) if isinstance(spec, Mapping) else {"use": spec}
                policy = spec.pop("on_failure", filled(self.design.on_failure, factors))
                depends, timeout = self.depends.files(spec.pop("depends", ())), spec.pop("timeout", None)
                assumed = fallback = None
                if "model" in spec:
                    with located("model"):
                        assumed = self._resolver.component(Model, spec.pop("model"))
                        require_same_target(assumed, scenario)
                if policy not in (None, "drop"):
                    with located('on_failure, which is "drop" or an estimator'):
                        fallback = self._resolver.component(Estimator, policy)
                estimator = self._resolver.component(Estimator, spec)
                arguments = estimator, scenario, self._truths[scenario], assumed, fallback, policy == "drop"
                has_function = estimator.wraps_function or (fallback is not None and fallback.wraps_function)
                contender = self._prepared(arguments, has_function, timeout)
                contender.depends = depends
                if scenario.method == "exact":
                    from riskstudy.engine.exact import require_exact

                    require_exact(scenario, contender, self._truths[scenario])
                return contender

        uses = dict.fromkeys(self.design.in_model + rival.uses + self._in_fallback)
        return self._once((rival, scenario), point, tuple(uses), make)
