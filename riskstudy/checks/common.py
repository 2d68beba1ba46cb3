"""What the contract tests of every kind of component share."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cloudpickle
import numpy as np

from riskstudy.core.component import Component
from riskstudy.core.errors import InputError
from riskstudy.core.randomness import globals_kept
from riskstudy.core.types import Array, Params
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.models.base import Model

MOST_ERRORS = 5.5
"""How many standard errors a simulated mean may be out. A correct class passes this in all but 1 of 10⁷ tries."""


@contextmanager
def checking(component: Component) -> Iterator[None]:
    """Check that `component` can be sent to a worker, and turn any error inside into an `InputError` that names it."""
    name = type(component).__name__
    try:
        with steady_arithmetic(), globals_kept():
            yield
            try:
                pickle.loads(cloudpickle.dumps(component))
            except Exception as error:
                raise InputError(f"it cannot be pickled for the workers ({error}). Keep plain data in it.") from error
    except InputError as error:
        raise InputError(str(error) if str(error).startswith(name) else f"{name}: {error}") from error
    except Exception as error:
        raise InputError(f"{name} failed: {type(error).__name__}: {error}") from error


def require(holds: Any, problem: str) -> None:
    """Raise `InputError(problem)` unless every entry of `holds` is true."""
    if not np.all(holds):
        raise InputError(problem)


def mean_is(values: Array, expected: Any) -> bool:
    """Whether the mean of independent `values` along axis 0 agrees with `expected`, given its standard error."""
    room = MOST_ERRORS * values.std(axis=0) / np.sqrt(len(values)) + 1e-6 * np.abs(expected).max()
    return bool((np.abs(values.mean(axis=0) - expected) <= room).all())


def model_at(model: Any, truth: Params | None) -> tuple[Model, dict[str, Any]]:
    """The model that `model` describes, and `truth` checked against it; by default, example values."""
    parsed = Model.parse(model)
    if truth is None:
        return parsed, {name: parameter.examples()[0] for name, parameter in parsed.parameters.items()}
    parsed = parsed.with_truth(truth)
    require(set(truth) == set(parsed.parameters), f"truth should give each of: {', '.join(parsed.parameters)}.")
    return parsed, {name: own.check(np.asarray(truth[name]).tolist()) for name, own in parsed.parameters.items()}
