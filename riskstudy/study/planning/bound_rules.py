"""Making each line of `[estimators]` ready to run in each scenario."""

from functools import partial
from typing import Any

from riskstudy.core.component import as_table
from riskstudy.core.errors import InputError, located
from riskstudy.core.reads import Reads
from riskstudy.engine.exact import require_exact
from riskstudy.engine.job import BoundRule
from riskstudy.engine.prepare import NoRule, prepare
from riskstudy.engine.scenario import Scenario
from riskstudy.estimators.base import Estimator, Share
from riskstudy.models.base import Model
from riskstudy.study.config import LEAST_TIMEOUT
from riskstudy.study.planning.assumed import require_same_data, require_same_target
from riskstudy.study.planning.depends import Depends
from riskstudy.study.planning.design import Design, Point, Rival, values_at
from riskstudy.study.planning.design_points import DesignPoint, DesignPoints
from riskstudy.study.planning.once import Once
from riskstudy.study.planning.resolve import Resolver
from riskstudy.study.planning.targets import Abstaining
from riskstudy.study.planning.template import factors_in, filled
from riskstudy.study.workers.recovery import call_apart


class BoundRules:
    """Makes each rule once, for all the points that share its scenario and its options."""

    def __init__(
        self,
        design: Design,
        resolver: Resolver,
        design_points: DesignPoints,
        depends: Depends,
        session: str,
        reads: Reads,
    ) -> None:
        self._design, self._resolver, self._depends, self._session = design, resolver, depends, session
        self._reads = reads
        self._truths, self._once = design_points.truths, Once()
        self._in_fallback = tuple(sorted(factors_in(design.on_failure)))
        self._refusals: dict[str | None, list[InputError | None]] = {}
        """For each line at each setting, why it cannot estimate each of its targets, or None where it can."""
        self.isolated = False
        """Whether any must be run in worker processes."""

    def of(self, rival: Rival, point: Point, design_point: DesignPoint) -> BoundRule:
        scenario = design_point.scenario
        bound_rule = self._once(
            (rival, scenario), point, self._uses(rival), partial(self._made, rival, point, scenario)
        )
        if bound_rule.assumed:
            with located(f'[estimators] "{rival.label}": model'):
                require_same_data(bound_rule.assumed, scenario, design_point.truth)
        return bound_rule

    def _uses(self, rival: Rival) -> tuple[str, ...]:
        """The factors that the rival's rule depends on."""
        return self._design.in_model + rival.uses + self._in_fallback

    def _share(self, rival: Rival, point: Point) -> Share | None:
        if (label := self._design.target_at(point)) is None:
            return None
        levels = [point[name].shown for name in self._uses(rival)]
        return Share(label, self._design.targets, len(rival.targets) == 1, repr((rival.label, levels)))

    def require_some_target(self) -> None:
        """Refuse a built-in estimator that could estimate none of its targets."""
        for refusals in self._refusals.values():
            if all(refusals) and refusals[0]:
                raise refusals[0]

    def _made(self, rival: Rival, point: Point, scenario: Scenario) -> BoundRule:
        """A built-in estimator abstains from those of several targets that it has no rule for."""
        if (share := self._share(rival, point)) is None:
            return self._bound(rival, point, scenario, None)
        if share.label in rival.targets:
            refusals = self._refusals.setdefault(share.call, [])
            try:
                bound_rule = self._bound(rival, point, scenario, share)
            except NoRule as refusal:
                refusals.append(refusal)
            else:
                refusals.append(None)
                return bound_rule
        return prepare(Abstaining(), scenario, self._truths[scenario])

    def _bound(self, rival: Rival, point: Point, scenario: Scenario, share: Share | None) -> BoundRule:
        with located(f'[estimators] "{rival.label}"' + (f', for the target "{share.label}"' if share else "")):
            factors = values_at(point | rival.tuning)
            spec = as_table(filled(rival.spec, factors))
            policy = spec.pop("on_failure", filled(self._design.on_failure, factors))
            depends, timeout = self._depends.files(spec.pop("depends", ())), spec.pop("timeout", None)
            assumed = fallback = None
            if "model" in spec:
                with located("model"):
                    assumed = self._resolver.component(Model, spec.pop("model"))
                    require_same_target(assumed, scenario)
            if policy not in (None, "drop"):
                with located('on_failure, which is "drop" or an estimator'):
                    fallback = self._resolver.component(Estimator, policy)
            estimator = self._resolver.component(Estimator, spec)
            arguments = estimator, scenario, self._truths[scenario], assumed, fallback, policy == "drop", share
            has_function = estimator.wraps_function or (fallback is not None and fallback.wraps_function)
            bound_rule = self._prepared(arguments, has_function, timeout)
            bound_rule.depends = depends
            if scenario.method == "exact":
                require_exact(scenario, bound_rule, self._truths[scenario])
            return bound_rule

    def _prepared(self, arguments: tuple[Any, ...], has_function: bool, timeout: Any) -> BoundRule:
        """`prepare(*arguments)`, which tries a user's function, and so is kept apart whenever the run would be."""
        if timeout is not None and not has_function:
            raise InputError('"timeout" is for your own functions. Remove it.')
        if timeout is not None and (type(timeout) not in (int, float) or not LEAST_TIMEOUT <= timeout < 1e100):
            raise InputError(f"timeout = {timeout!r} should be a number of seconds, {LEAST_TIMEOUT} or more.")
        timeout = timeout or self._design.config.timeout
        if not (has_function and (timeout or self._design.config.isolate)):
            return prepare(*arguments)
        self.isolated = True
        bound_rule: BoundRule = call_apart(prepare, arguments, timeout, self._session, self._reads)
        bound_rule.timeout = timeout
        return bound_rule
