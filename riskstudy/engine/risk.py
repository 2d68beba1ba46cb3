"""A cell's risk under one loss, as the tables show it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from riskstudy.core.types import Array

Status: TypeAlias = Literal["ok", "heavy_tail", "infinite", "failed", "conditional", "skipped"]
WORST_FIRST: tuple[Status, ...] = ("failed", "skipped", "conditional", "infinite", "heavy_tail", "ok")


class Checkpoint(NamedTuple):
    """A risk estimate as it stood after some number of replications."""

    mean: float
    influence: Array
    """Each independent group's share of the estimate's error. Those of two cells subtract, to pair them."""


@dataclass(slots=True)
class Risk:
    status: Status
    replications: int
    failures: int = 0
    estimate: float = np.nan
    mcse: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    exact: float = np.nan
    checkpoints: dict[int, Checkpoint] = field(default_factory=dict)
    """By number of replications. Empty for a risk that was not simulated, whose band then bounds its error."""
    unseen: float = 0.0
    """How much a heavy tail could add to the estimate, through losses too rare to have been drawn."""
    penalty: float = 0.0
    """If each loss was either zero or a fixed penalty, that penalty."""
    few_events: bool = False
    """Whether the losses drawn were all the same, or a few of them hold a notable share of the variance."""
