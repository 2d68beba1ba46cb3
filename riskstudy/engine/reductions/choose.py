"""Choosing how a rule's losses are to be found. This is the only place that knows every reduction."""

from riskstudy.engine.reductions.base import Reduction, SufficientStatistic
from riskstudy.engine.reductions.counts import DistinctCounts, DistinctPairs
from riskstudy.engine.scenario import Scenario
from riskstudy.estimators.base import Rule
from riskstudy.models.protocols import largest_count_of


def reduction_for(rule: Rule, scenario: Scenario) -> Reduction:
    """The cheapest reduction that gives the rule's decisions in full."""
    model = scenario.model
    reads_count = largest_count_of(model) is not None and (rule.reads == "statistic" or model.n_values == 1)
    if reads_count and rule.deterministic and not (rule.keeps_results or model.drawn_parameters):
        if "predictive" not in rule.gives:
            return DistinctCounts()
        if scenario.target.is_random and not rule.function:
            return DistinctPairs()
    return SufficientStatistic() if rule.reads == "statistic" else Reduction()


def symmetric_losses(rule: Rule, scenario: Scenario) -> tuple[int, ...]:
    """The positions of the losses that `Rotation` can give for this rule: multiples of the squared error."""
    symmetric = scenario.sphere and (rule.radial or rule.equivariant) and rule.deterministic
    return tuple(scenario.squared_error_weights) if symmetric else ()
