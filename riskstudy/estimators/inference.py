"""From a prior, and something to do with each posterior, to a rule."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from riskstudy.core.types import VITAL, Array
from riskstudy.estimators.base import Decision, Problem, Rule
from riskstudy.estimators.explained import Explained
from riskstudy.estimators.interpolated import OfNormalSample, OfOneNumber, OfTwoCoefficients, OfTwoNumbers
from riskstudy.estimators.linear import linear_rule
from riskstudy.models.normal_means import NormalMeans
from riskstudy.models.protocols import (
    conjugacy_of,
    largest_count_of,
    mle_variance_of,
    noise_sds_of,
    normal_sample_size_of,
    sphere_of,
)
from riskstudy.models.target import Precision
from riskstudy.posteriors.base import Posterior, Updater
from riskstudy.posteriors.choose import Method, updater
from riskstudy.posteriors.targets import mean_of, posterior_of
from riskstudy.posteriors.unnormalised import SIMULATION_TOLERANCE
from riskstudy.priors.joint import Independent


@dataclass(frozen=True)
class Inference:
    """A prior made ready for one problem."""

    problem: Problem
    update: Updater
    method: Method
    """As it was asked for."""

    def rule(
        self,
        act: Callable[[Any], Decision],
        gives: Collection[str] = ("estimate",),
        numerical: bool = False,
        lacking: str = "the target is not defined at every value that the posterior allows",
        searched: int | None = None,
        simple: bool = False,
        view: Callable[..., Any] = posterior_of,
    ) -> Rule:
        """The rule that acts on `view` of the target and each batch of posteriors.

        `lacking` says why a sound posterior can give NaN. An action that is `searched` for takes that many data
        sets at a time. A `simple` action changes in proportion to the target's units, and decides each coordinate of
        a vector as it would be alone.
        """
        update, target = self.update, self.problem.target
        needs: frozenset[Literal["rng"]] = frozenset({"rng"} if update.needs_rng else ())
        batch, failure = self._batch(update, numerical, searched), f"the posterior could not be found, or {lacking}"

        def decider(update: Updater) -> Callable[..., Decision]:
            @np.errstate(all="ignore")
            def decide(statistic: Any, rng: np.random.Generator | None = None) -> Decision:
                posterior = update(statistic, rng)
                return _explained(act(view(target, posterior)), posterior, lacking)

            return decide

        rule = Rule(decider(update), gives=frozenset(gives), needs=needs, batch=batch, failure=failure)
        # A test may accept on a stretch too narrow for a table to see.
        if not batch or needs or {"predictive", "reject"} & set(gives):
            return rule
        parts = tuple(sorted(gives))
        if one := self._of_one(simple):
            assert isinstance(one.joint, Independent)
            tolerance, monotone = (1e-6, False) if searched else (1e-8, target.is_theta)
            most = self._batch(one, numerical, searched) or batch
            return replace(
                rule, decide=OfOneNumber(decider(one), one.joint, parts, most, tolerance, monotone), batch=16 * batch
            )
        if (of_two := self._of_two()) and (simple or not target.shape):
            assert isinstance(update.joint, Independent)
            table = of_two(decider(update), update.joint, parts, batch, SIMULATION_TOLERANCE, target.shape)
            return replace(rule, decide=table, batch=16 * (update.batch or batch))
        return rule

    def _batch(self, update: Updater, numerical: bool, searched: int | None) -> int | None:
        target = self.problem.target
        by_formula = target.is_random and not update.batch and conjugacy_of(self.problem.model) != "pareto"
        if numerical or not (target.selects or by_formula or isinstance(target, Precision)):
            return min(update.numeric_batch, searched or update.numeric_batch)
        return update.batch

    def _of_one(self, by_coordinate: bool) -> Updater | None:
        """What updates on one continuous number, if the rule is a function of one or of each coordinate by itself."""
        model, joint, target = self.problem.model, self.update.joint, self.problem.target
        if type(joint) is not Independent or list(joint.scalar_priors) != ["theta"] or model.opaque:
            return None
        if (sphere := sphere_of(model)) and by_coordinate and target.is_theta:
            one = NormalMeans(p=1, sd=sphere.sd)
            return updater(one, replace(joint, model=one), self.method)
        single = model.n_statistic_values == 1 and largest_count_of(model) is None
        if single and not model.parameters["theta"].size and not target.size:
            return updater(model, joint, self.method) if self.problem.simulated else self.update
        return None

    def _of_two(self) -> type[OfTwoNumbers] | None:
        """The kind of table for a simulation that integrates two numbers, if the statistic is two continuous ones."""
        model, joint = self.problem.model, self.update.joint
        integrated = self.problem.simulated and self.update.method == "quadrature"
        if not integrated or type(joint) is not Independent or joint.fixed or model.opaque:
            return None
        if normal_sample_size_of(model):
            return OfNormalSample
        pair = model.n_statistic_values == 2 and [own.shape for own in model.parameters.values()] == [(2,)]
        normal = pair and conjugacy_of(model) == "normal" and mle_variance_of(model, np.zeros(2)) is not None
        return OfTwoCoefficients if normal and noise_sds_of(model) is None else None

    def summary(self, which: Literal["mean", "median", "mode"]) -> Rule:
        target, linear = self.problem.target, self.update.linear
        if linear and target.is_theta and (which == "mean" or linear.symmetric):
            return linear_rule(self.problem, linear.slope, linear.intercept)
        if which == "mean":
            rule = self.rule(_as_estimate, lacking="the target has no posterior mean", simple=True, view=mean_of)
        else:
            rule = self.rule(lambda law: _as_estimate(getattr(law, which)()), simple=True)

        def decide(statistic: Any, **extras: Any) -> Any:
            decision = rule.decide(statistic, **extras)
            return decision if isinstance(decision, Explained) else decision["estimate"]

        if which == "mean" and target.is_theta and self.update.radial:
            return replace(rule, decide=decide, radial=self.update.radial, batch=None)
        return replace(rule, decide=decide)


def _as_estimate(values: Array) -> Decision:
    return {"estimate": values}


def _explained(decision: Decision, posterior: Posterior, lacking: str) -> Decision:
    vital = next((decision[part] for part in VITAL if part in decision), None)
    if vital is None or not np.isnan(vital.min(initial=0)):
        return decision
    failed, reasons = np.isnan(vital).reshape(len(vital), -1).any(axis=1), posterior.failures()
    return Explained(decision, np.where(failed, np.where(reasons == "", lacking, reasons), ""))
