"""Applying an estimator to one observed data set."""

import warnings
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError, located
from riskstudy.distributions.base import Distribution
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.decisions.apply import apply
from riskstudy.engine.decisions.predictives import one_a_row
from riskstudy.engine.samplers.streams import Streams
from riskstudy.estimators.base import Estimator, Problem
from riskstudy.losses.base import Loss
from riskstudy.models.base import Model
from riskstudy.models.target import Target
from riskstudy.posteriors.single import Single


def estimate(
    model: Any,
    estimator: Any,
    data: Any,
    *,
    target: Any = "theta",
    loss: Any = "squared",
    level: float = 0.95,
    seed: int = 0,
) -> dict[str, Any]:
    """Apply an estimator to one observed data set, just as a study applies it to a simulated one.

    Parameters
    ----------
    model, estimator
        Objects, functions or config values, as in a study.
    data
        One data set of the model.
    target, loss, level : optional
        As in a study. The loss matters only to a rule that minimises one.
    seed : int
        For a rule that draws random numbers.

    Returns
    -------
    dict
        The parts of its decision, such as `estimate`, `se`, `lower`, `upper` and `p_value`. Each is a float, or an
        array shaped like the target; `predictive` is a distribution.

    Raises
    ------
    InputError
        If the data do not fit the model, or the estimator fails on them.

    Examples
    --------
    >>> import riskstudy as rs
    >>> rs.estimate(rs.models.Binomial(n=10), "mle", 3)
    {'estimate': 0.3}
    """
    if isinstance(level, bool) or not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise InputError(f"level = {level!r} should be a number between 0 and 1, as in 0.95.")
    with located("model"):
        model = Model.parse(model)
    batch = model.observed(data)
    with located("target"):
        target = Target.parse(target, model)
    with located("loss"):
        loss = Loss.parse(loss).at_level(level)
    with located("estimator"), steady_arithmetic():
        rule = Estimator.parse(estimator).rule(Problem(model, target, (loss,), level))
        if "truth" in rule.needs:
            raise InputError("an oracle needs the true values, which real data do not come with. Use it in a study.")
        given = batch if rule.reads == "observations" else model.statistic(batch)
        decisions = apply(rule, given.copy(), Streams(f"estimate {seed}").window(0, 1), target.shape)
        if decisions.failed[0]:
            raise InputError(f"it failed on these data: {'; '.join(note.message for note in decisions.notes)}")
    for note in decisions.notes:
        warnings.warn(note.message, stacklevel=2)
    return {name: _only_row(name, part) for name, part in decisions.parts.items()}


def _only_row(name: str, part: Any) -> Any:
    if name == "predictive":
        return Single(part, "the predictive") if isinstance(part, Distribution) else one_a_row(part, 1)[0]
    values = np.array(part, dtype=float)[0]
    return values if values.ndim else float(values)
