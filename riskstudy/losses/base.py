"""What every loss provides."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from riskstudy.core.component import Component
from riskstudy.core.types import Array
from riskstudy.models.target import Target


class Loss(Component):
    """L(θ, a) over a batch of actions. θ is one value for them all, or a batch of its own."""

    kind: ClassVar[str] = "loss"
    reads: ClassVar[tuple[str, ...]] = ("estimate",)
    """The parts of a decision that it scores. A rule that lacks one is skipped under this loss."""

    label: str | None = None
    """Its name in tables and figures."""

    @abstractmethod
    def __call__(self, theta: Array, action: Any) -> Array:
        """One loss for each data set. `action` is the part that it reads, or a tuple of several."""

    def score(self, theta: Array, decision: Mapping[str, Any]) -> Array:
        parts = tuple(decision[name] for name in self.reads)
        return self(theta, parts if len(parts) > 1 else parts[0])

    def check(self, target: Target) -> None:
        """Refuse a target that this loss cannot score."""

    @property
    def name(self) -> str:
        """The label, or else the config name with any options."""
        use, *options = self.spec().items()
        listed = ", ".join(f"{key}={value}" for key, value in options)
        return self.label or (f"{use[1]}({listed})" if listed else use[1])

    @property
    def penalty(self) -> float | None:
        """For a loss that is either zero or a fixed penalty, the largest penalty."""
        return None

    def squared_error_weight(self, size: int) -> float | None:
        """w, if this loss is w·‖a − θ‖² for a target of `size` coordinates."""
        return None
