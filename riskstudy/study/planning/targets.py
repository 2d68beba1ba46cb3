"""The `[targets]` table, and the key `targets` by which a loss or an estimator keeps to some of them."""

from collections.abc import Mapping
from typing import Any

from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.types import PARTS
from riskstudy.estimators.base import Estimator, Problem, Rule


def labels_of(targets: Mapping[str, Any] | None) -> tuple[str, ...]:
    """The checked labels of `[targets]`, or none for a study without that table."""
    if targets is not None and not targets:
        raise InputError('[targets] is empty. Add a line such as Effect = "theta", or remove it.')
    for label in targets or ():
        if not label.strip() or label in PARTS:
            raise InputError(f'[targets]: the label "{label}" is empty or names a part of a result. Choose another.')
    return tuple(targets or ())


def with_targets(spec: Any, labels: tuple[str, ...]) -> tuple[Any, tuple[str, ...]]:
    """A loss or an estimator without its key `targets`, and the targets that it is for: by default, all."""
    if not (labels and isinstance(spec, Mapping) and "targets" in spec):
        return spec, labels
    named = (spec["targets"],) if isinstance(spec["targets"], str) else spec["targets"]
    with located("targets"):
        if not isinstance(named, list | tuple) or not named:
            raise InputError(f'{named!r} names no target. Give a label or a list, as in ["{labels[0]}"].')
        for label in named:
            if label not in labels:
                raise unknown("target", label, labels)
    return {key: item for key, item in spec.items() if key != "targets"}, tuple(named)


class Abstaining(Estimator):
    """Takes the place of an estimator for a target that it does not estimate, so that its rows are `skipped`."""

    def rule(self, problem: Problem) -> Rule:
        return Rule(_no_decision, gives=frozenset())


def _no_decision(statistic: Any) -> dict[str, Any]:
    return {}
