"""Checking that the model which an estimator assumes is about the same data and target as the true one."""

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Params
from riskstudy.engine.draws import Draws
from riskstudy.engine.job import Scenario
from riskstudy.engine.simulate import steady_arithmetic
from riskstudy.engine.streams import Streams
from riskstudy.models.base import Model


def require_same_sizes(assumed: Model, scenario: Scenario, truth: Params) -> None:
    """A generator does not declare the size of its data, so that is read from a few data sets."""
    if assumed.wraps_function:
        return
    if scenario.model.wraps_function:
        with steady_arithmetic():
            data = Draws(scenario, truth, Streams("sizes").window(0, 8)).observations
        if data.dtype == object or np.size(data[0]) != assumed.width:
            found = "something else" if data.dtype == object else np.size(data[0])
            raise InputError(
                f"it takes {assumed.width} numbers a data set, but the generator gives {found}. "
                "Give both the same size."
            )
    sizes = scenario.target.under(assumed).size, scenario.target.size
    if sizes[0] != sizes[1]:
        own, true = ("one number" if size is None else f"a vector of {size}" for size in sizes)
        raise InputError(f"under it the target is {own}, but the true one is {true}. Choose a target that they share.")
