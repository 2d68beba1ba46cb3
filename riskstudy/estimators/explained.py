"""A batch of decisions that says why some of them failed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from riskstudy.core.types import Array


class Explained(dict[str, Any]):
    def __init__(self, parts: Mapping[str, Any], reasons: Array) -> None:
        """`reasons` has a message for each row, which is "" where the row is sound."""
        super().__init__(parts)
        self.reasons = reasons

    @property
    def rows_by_reason(self) -> dict[str, Array]:
        return {reason: np.flatnonzero(self.reasons == reason) for reason in dict.fromkeys(self.reasons) if reason}
