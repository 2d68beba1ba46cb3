"""Trying a target or a loss that reads the data or the decision, which takes an estimator and drawn data sets."""

from collections.abc import Sequence

from riskstudy.core.errors import InputError
from riskstudy.core.types import Params
from riskstudy.engine.job import BoundRule
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.streams import Streams
from riskstudy.engine.scenario import Scenario
from riskstudy.engine.scoring.scorer import decisions_of, losses_of


def try_scoring(bound_rule: BoundRule, scenario: Scenario, truths: Sequence[Params]) -> None:
    """Score a few data sets, so that a mistake is an `InputError` before the run."""
    noise = Streams(f"trial {scenario.stream_key}").window(0, 2 if bound_rule.rule.looped else 7)
    reduced = decisions_of(bound_rule, bound_rule.reduction, DataSets(scenario, truths[len(truths) // 2], noise))
    losses_of(scenario, reduced)
    errors = [note.message for note in reduced.decisions.notes if note.kind == "error"]
    if scenario.target.sees and errors and reduced.decisions.failed.all() and not bound_rule.rule.function:
        raise InputError(
            f"it cannot estimate a target that depends on {', '.join(scenario.target.sees)} ({errors[0]}). "
            "Use your own function, or name the model that it is to assume."
        )
