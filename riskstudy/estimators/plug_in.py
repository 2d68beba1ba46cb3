"""Rules for θ, carried over to any other target."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.estimators.base import Decision, Estimator, Problem, Rule, by_part
from riskstudy.models.protocols import HasNewObservation
from riskstudy.models.target import Target

E = TypeVar("E", bound=Estimator)

_BY_COORDINATE = frozenset({"se", "lower", "upper"})
_MILD_POLE = 5
"""From this many dimensions off a pole, the squared error of a James-Stein rule has a finite variance."""


def for_any_target(make: Callable[[E, Problem], Rule]) -> Callable[[E, Problem], Rule]:
    """Extends a rule for θ: it estimates g(θ) by g(θ̂), and a new observation by its mean at θ̂."""

    @wraps(make)
    def rule(self: E, problem: Problem) -> Rule:
        model, target = problem.model, problem.target
        if target.is_theta or "theta" not in model.parameters:
            return make(self, problem)
        inner = make(self, replace(problem, target=Target.parse("theta", model)))
        if target.reads != ("theta",):
            raise InputError(f"{self.config_name()} estimates θ alone. Choose a target that is a function of theta.")
        if inner.pole and inner.pole.codimension < _MILD_POLE:
            raise InputError(
                f"{self.config_name()} blows up at its centre, and with so few means its error bars hold only for θ "
                'itself. Set positive_part = true, or leave "target" out.'
            )
        coordinate = target.selects[1] if target.selects else None
        dropped = _BY_COORDINATE if coordinate is None else frozenset()

        def aim(theta: Array) -> Array:
            return (
                HasNewObservation.of(model).observation({"theta": theta}).mean()
                if target.is_random
                else target.of({"theta": theta})
            )

        def decide(data: Any) -> Decision:
            parts = by_part(inner.decide(data))
            for name in _BY_COORDINATE & parts.keys():
                part = parts.pop(name)
                if not dropped:
                    parts[name] = part[:, coordinate]
            return parts | {"estimate": np.asarray(aim(parts["estimate"]))}

        return Rule(
            decide, inner.reads, inner.gives - dropped, batch=inner.batch, failure=inner.failure, pole=inner.pole
        )

    return rule
