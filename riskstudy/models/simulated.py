"""A data set together with true values that were drawn with it."""

from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.models.batches import batch_of, split_batch
from riskstudy.models.parameter import Parameter


class Simulated:
    """What a generator returns if the truth is drawn with the data, as random effects are.

    Estimators get `data`. Targets, losses and oracles get the other values by name, as if `[truth]` gave them.

    Parameters
    ----------
    data
        One data set or, from a vectorized generator, a batch.
    **truth
        The true values behind it. In a batch, each has a row for every data set.

    Examples
    --------
    >>> import riskstudy as rs
    >>> def effects(rng):
    ...     theta = rng.normal(size=4)
    ...     return rs.Simulated(rng.normal(theta), theta=theta)
    >>> study = rs.Study(model=effects, estimators={"Half": lambda y: y / 2}, replications=2000)
    >>> round(study.run().risk.estimate.item())
    2
    """

    __slots__ = ("data", "truth")

    def __init__(self, data: Any, **truth: Any) -> None:
        self.data, self.truth = data, truth

    def __repr__(self) -> str:
        return f"Simulated({', '.join([repr(self.data), *(f'{name}={x!r}' for name, x in self.truth.items())])})"


def simulated_batch(drawn: Any, size: int) -> Simulated:
    """A batch of data sets with a batch of each true value. `drawn` is a `Simulated` for them all, or else a batch,
    whose rows may each be one."""
    if isinstance(drawn, Simulated):
        truth = {name: _column(name, value, size) for name, value in drawn.truth.items()}
        return Simulated(split_batch(drawn.data, size), **truth)
    if drawn.dtype != object or not any(isinstance(row, Simulated) for row in drawn):
        return Simulated(drawn)
    if len({frozenset(row.truth) if isinstance(row, Simulated) else None for row in drawn}) > 1:
        raise InputError("its data sets come with different true values. Give rs.Simulated the same names each time.")
    if absent := [name for row in drawn for name, value in row.truth.items() if value is None]:
        raise InputError(f"its true value {absent[0]} is None. Give a value for every data set.")
    truth = {name: batch_of(row.truth[name] for row in drawn) for name in drawn[0].truth}
    return Simulated(batch_of(row.data for row in drawn), **truth)


def _column(name: str, value: Any, size: int) -> Array:
    try:
        return np.full(size, value) if np.isscalar(value) else split_batch(value, size)
    except InputError:
        raise InputError(
            f"its true value {name} does not have a row for each of the {size} data sets. Put them along axis 0."
        ) from None


def parameters_in(batch: Simulated) -> dict[str, Parameter]:
    """The name and shape of each true value that was drawn."""
    return {name: Parameter(shape=values.shape[1:]) for name, values in batch.truth.items()}
