"""Checking that the model which an estimator assumes is about the same data and target as the true one."""

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Params
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.streams import Streams
from riskstudy.engine.scenario import Scenario
from riskstudy.models.base import Model
from riskstudy.models.parameter import in_words


def require_same_data(assumed: Model, scenario: Scenario, truth: Params) -> None:
    """A generator does not declare the size of its data, which may even vary with `truth`, so it is tried."""
    if assumed.wraps_function or assumed.data_shape is None or not scenario.model.wraps_function:
        return
    try:
        with steady_arithmetic():
            data = DataSets(scenario, truth, Streams("sizes").window(0, 2)).observations
    except InputError:
        return  # The run counts a generator's failures.
    if data.dtype == object and len(assumed.data_shape) > 1 and not assumed.opaque:
        data = assumed.statistic(data)  # A model of pairs such as (y, sd) stacks them.
    if data.dtype == object or data.ndim > max(2, 1 + len(assumed.data_shape)) or np.size(data[0]) != assumed.n_values:
        found = "something else" if data.dtype == object or data.ndim > 2 else np.size(data[0])
        raise InputError(
            f"it takes a list of {assumed.n_values} numbers a data set, but the generator gives {found}. "
            "Give both the same size."
        )


def require_same_target(assumed: Model, scenario: Scenario) -> None:
    if assumed.wraps_function:
        return
    shapes = scenario.target.under(assumed).shape, scenario.target.shape
    if shapes[0] != shapes[1]:
        own, true = (f"a vector of {shape[0]}" if len(shape) == 1 else in_words(shape) for shape in shapes)
        raise InputError(f"under it the target is {own}, but the true one is {true}. Choose a target that they share.")
