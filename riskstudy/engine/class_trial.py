"""Trying a user's model or estimator class on a few data sets, to catch the slips that would give a wrong number."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.randomness import globals_kept
from riskstudy.core.types import Params
from riskstudy.engine.apply import apply
from riskstudy.engine.decisions import Decisions, ShapeError
from riskstudy.engine.draws import Draws
from riskstudy.engine.generator_trial import check_independent, numbers_of
from riskstudy.engine.job import Scenario
from riskstudy.engine.returned import checked_batch
from riskstudy.engine.streams import Streams
from riskstudy.estimators.base import Rule
from riskstudy.models.base import Model
from riskstudy.models.noise import RandomNoise
from riskstudy.models.parameter import params_at
from riskstudy.models.protocols import HasLikelihood


def agree(first: Any, second: Any, tolerance: float = 1e-7) -> bool:
    """Whether two arrays have one shape, and the same values to within rounding."""
    return np.shape(first) == np.shape(second) and np.allclose(
        first, second, tolerance, tolerance / 100, equal_nan=True
    )


def try_model_class(model: Model, truths: Sequence[Params]) -> None:
    """Raise `InputError` unless its data are repeatable, fresh and independent, and a likelihood broadcasts."""
    name = type(model).__name__
    # Data may be certain at one end of the parameter space, so one true value with fresh data is enough.
    truth = next((truths[at] for at in (len(truths) // 2, 0, -1) if _is_fresh(model, truths[at])), None)
    if truth is None:
        raise InputError(f"{name} would give the same data again and again. Draw from the generator that it is given.")
    if not model.one_at_a_time:
        check_independent(model, name, Streams("trial"), truth)
    if isinstance(model, HasLikelihood):
        _check_likelihood_broadcasts(model, truth)


def _is_fresh(model: Model, truth: Params) -> bool:
    rngs = [np.random.default_rng(seed) for seed in (0, 0, 1)]
    with globals_kept():
        first, again, other = (numbers_of(model.sample(truth, 16, rng)) for rng in rngs)
    if not agree(first, again):
        raise InputError(
            f"{type(model).__name__} gives two data sets for the same random numbers. "
            "Draw from the generator or noise that it is given, and keep no state between calls."
        )
    drew = rngs[0].random() != np.random.default_rng(0).random() and not model._draw_function.draws_globally
    return drew or not first.any() or not np.array_equal(first, other, equal_nan=True)


def _check_likelihood_broadcasts(model: HasLikelihood, truth: Params) -> None:
    """Posteriors and searches ask for many values of the parameters at once, so each must meet its own data set."""
    # An odd count that differs from the data's width, so that a confusion of axes cannot go unseen.
    count = 7 if 7 not in (model.data_shape or ()) else 11
    statistic = model.draw_statistic(RandomNoise(count, np.random.default_rng(0)), truth)
    shares = np.linspace(0, 0.5, 2 * count).reshape(2, count)
    grid = {
        name: truth[name] + np.multiply.outer(shares, parameter.examples()[-1] - truth[name])
        for name, parameter in model.parameters.items()
    }
    problem = (
        f"{type(model).__name__}.log_likelihood should give one number for each data set, under parameters that may "
        "have leading axes, (..., data sets). Write np.expand_dims(theta, -1) to meet the data, and sum over axis=-1."
    )
    try:
        alone = [
            [model.log_likelihood(statistic[[row]], params_at(params_at(grid, k), row))[0] for row in range(count)]
            for k in range(2)
        ]
        holds = agree(model.log_likelihood(statistic, grid), alone)
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"{problem} It raised {type(error).__name__}: {error}") from error
    if not holds:
        raise InputError(problem)


def try_rule_class(rule: Rule, scenario: Scenario, truth: Params) -> None:
    """Raise `InputError` unless a rule's results are repeatable, shaped like the target, and each from one data set."""
    count = 5 if 5 not in (*(scenario.model.data_shape or ()), *scenario.target.shape) else 11
    draws = Draws(scenario, truth, Streams("trial").window(0, count))
    data = draws.observations if rule.reads == "observations" else draws.statistic

    def run(rows: Any) -> Decisions:
        given = np.array(data[rows], order="K")
        params = params_at(draws.params, rows) if draws.per_row else draws.params
        decisions = apply(rule, given, draws.noise, scenario.target.shape, params, draws.per_row)
        if given.dtype != object and not agree(given, data[rows]):
            raise InputError("it changes the data, which the other estimators share. Work on a copy.")
        return decisions

    whole = run(slice(None))
    if whole.failed.all():
        return  # The run counts a rule's failures.
    try:
        checked_batch(whole.parts, count, scenario.target.shape)
    except ShapeError as error:
        raise InputError(str(error)) from None
    if _disagree(whole, run(slice(None))):
        raise InputError('it gives two answers for the same data. To draw random numbers, set needs={"rng"} in Rule.')
    if "rng" not in rule.needs and any(_disagree(whole.take(rows), run(rows)) for rows in (slice(1), slice(3, 5))):
        raise InputError("its result for one data set depends on the rest of the batch. Work along axis 1.")


def _disagree(first: Decisions, second: Decisions) -> bool:
    """Whether two results differ where both succeeded, by more than an iterative method's tolerance."""
    both = ~first.failed & ~second.failed
    names = first.parts.keys() & second.parts.keys() - {"predictive"}
    return not all(agree(first.parts[name][both], second.parts[name][both], 1e-5) for name in names)
