"""What is estimated."""

from dataclasses import dataclass
from typing import Any

from riskstudy.core.errors import unknown
from riskstudy.core.types import Params
from riskstudy.models.base import Model
from riskstudy.models.noise import Noise


@dataclass(frozen=True)
class Target:
    """The quantity that estimators aim at, under the true model."""

    spec: Any
    model: Model

    @classmethod
    def parse(cls, spec: Any, model: Model) -> "Target":
        if spec not in model.parameters:
            raise unknown("target", spec, model.parameters)
        return cls(spec, model)

    @property
    def is_theta(self) -> bool:
        return bool(self.spec == "theta")

    @property
    def is_random(self) -> bool:
        """Whether it varies between data sets at fixed parameters, as a future observation does."""
        return False

    @property
    def size(self) -> int | None:
        """The number of coordinates of a vector, or None for a number."""
        return self.model.parameters[self.spec].size

    def value(self, params: Params, noise: Noise) -> Any:
        """The true value: one for all of the noise's data sets, or a batch if `params` or the target vary."""
        return params[self.spec]
