"""What is estimated: a parameter, a function of the parameters, or a future observation."""

from dataclasses import dataclass, field
from typing import Any

from riskstudy.core.errors import unknown
from riskstudy.core.types import Params
from riskstudy.models.base import Model
from riskstudy.models.noise import Noise


@dataclass(frozen=True)
class Target:
    """The quantity that estimators aim at, under the true model."""

    spec: Any = field(hash=False)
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

    def of(self, params: Params) -> Any:
        """g(θ), for one value of the parameters or a batch."""
        return params[self.spec]

    def value(self, params: Params, noise: Noise) -> Any:
        """The true value: one for all of the noise's data sets, or a batch if `params` or the target vary."""
        return self.of(params)
