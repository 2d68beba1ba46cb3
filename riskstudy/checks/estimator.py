"""The contract of an estimator."""

from typing import Any

import numpy as np

from riskstudy.checks.common import checking, mean_is, model_at, require
from riskstudy.core.types import Params
from riskstudy.engine.decisions.apply import decide
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.streams import Streams
from riskstudy.engine.scenario import Scenario
from riskstudy.engine.trials.estimator import try_rule
from riskstudy.estimators.base import Estimator, Problem
from riskstudy.losses.base import Loss
from riskstudy.models.target import Target


def check_estimator(
    estimator: Any, model: Any, truth: Params | None = None, *, target: Any = "theta", loss: Any = "squared"
) -> None:
    """Test that an estimator keeps its contract on one problem.

    Its rule must leave the data unchanged, give the parts that it declares in the target's shape, and give each data
    set the same result in a batch as alone. Any radial form or risk formula must agree with its decisions.

    Parameters
    ----------
    estimator : Estimator
        An instance, a function, or a config value.
    model : Model
        A model that it accepts.
    truth : mapping, optional
        The values of the parameters to draw data at. By default, each `Parameter`'s example.
    target, loss : optional
        As in a study.

    Raises
    ------
    InputError
        For the first broken promise, with what to mend.

    Examples
    --------
    >>> import riskstudy as rs
    >>> rs.check_estimator("james_stein", rs.models.NormalMeans(p=6))
    """
    estimator, loss, (model, truth) = Estimator.parse(estimator), Loss.parse(loss), model_at(model, truth)
    scenario = Scenario(model, Target.parse(target, model), (loss,))
    with checking(estimator):
        rule = estimator.rule(Problem(model, scenario.target, scenario.losses))
        try_rule(rule, scenario, [truth])
        draws = DataSets(scenario, truth, Streams("check").window(0, 5))
        decisions = decide(rule, draws)
        require(not decisions.failed.all(), f"it failed on every data set: {[n.message for n in decisions.notes]}.")
        require(
            rule.function or set(decisions.parts) == rule.gives,
            f"its rule declares {sorted(rule.gives)} but returns {sorted(decisions.parts)}. Correct Rule's gives.",
        )
        if rule.radial:
            y = draws.observations
            length = np.linalg.norm(y, axis=1)
            require(
                np.isclose(decisions.parts["estimate"], (rule.radial(length) / length)[:, None] * y, atol=1e-7),
                "its radial form does not give its estimates. Correct it, or leave it out.",
            )
        if rule.risk and (risk := rule.risk(loss, np.asarray(truth["theta"])[None])) is not None:
            many = DataSets(scenario, truth, Streams("check").window(0, 4000))
            require(
                not np.isfinite(risk[0]) or mean_is(loss.score(many.target, decide(rule, many).parts), risk[0]),
                "its risk formula disagrees with simulation. Correct it, or leave it out.",
            )
