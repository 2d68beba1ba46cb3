"""Trying a user's estimator in a study with several targets, to see that it calls them by their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from riskstudy.core.errors import InputError, unknown
from riskstudy.core.types import PARTS, Params
from riskstudy.engine.decisions.apply import call
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.streams import Streams
from riskstudy.engine.scenario import Scenario
from riskstudy.estimators.base import Rule, Share


def try_targets(rule: Rule, share: Share, scenario: Scenario, truths: Sequence[Params]) -> Share | None:
    """`share`, or None for a class whose rule is for its problem's target alone. A wrong label is an `InputError`."""
    noise = Streams(f"trial {scenario.stream_key}").window(0, 1 if rule.looped else 7)
    draws = DataSets(scenario, truths[len(truths) // 2], noise)
    result = call(rule, getattr(draws, rule.reads), noise, draws.params, draws.per_row)[0].result
    result = result[0] if rule.looped and rule.function else result
    if not (rule.function or share.is_by_target(result)):
        return None
    plain = isinstance(result, Mapping) and not share.is_by_target(result) and (share.sole or {*PARTS} & {*result})
    if isinstance(result, Mapping) and not plain:
        # A result that has every target may have more, since a function can serve several studies.
        missing = [label for label in share.labels if label not in result]
        for name in result if missing else ():
            if name not in share.labels:
                raise InputError(
                    f"{rule.function or 'it'} returns {unknown('target', name, missing)} "
                    "Any other result goes inside the mapping of a target."
                )
    return share if rule.function else replace(share, call=f"{share.call} from its {rule.reads}")
