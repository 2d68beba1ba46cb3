"""What a method of computing posteriors provides. A new one is a subclass, and a line in `choose.BACKENDS`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.models.protocols import HasIndependentCoordinates
from riskstudy.posteriors.base import Posterior
from riskstudy.posteriors.unnormalised import UnnormalisedPosterior
from riskstudy.priors.joint import Independent


@dataclass(frozen=True)
class Backend(ABC):
    """One method, for one model and prior."""

    joint: Independent
    requested: bool = True
    """Whether the user named this method, and did not leave the choice to "auto"."""
    simulated: bool = False
    """Whether its data sets are the random draws of a study."""

    name: ClassVar[str]
    automatic: ClassVar[bool] = False
    """Whether "auto" may choose it."""
    random: ClassVar[bool] = False
    """Whether it draws random numbers."""

    @abstractmethod
    def check(self) -> None:
        """Raise an `InputError` that says why, if the method does not apply."""

    @abstractmethod
    def evaluations(self) -> float | None:
        """Roughly how often it evaluates the density for each data set, or None if one formula does it all."""

    @abstractmethod
    def posterior(self, density: UnnormalisedPosterior, rng: np.random.Generator) -> Posterior:
        """The posteriors of a batch. If `by_coordinate`, each row of `density` is one coordinate of a data set."""

    @property
    def most_rows(self) -> int | None:
        """A power of two that limits a batch, if memory does so before time."""
        return None

    @property
    def saving_on_summaries(self) -> int:
        """A power of two by which means and quantiles take fewer evaluations than other questions."""
        return 1

    @property
    def by_coordinate(self) -> bool:
        """Whether each coordinate of θ is solved by itself, as it can be if it has its own data and prior."""
        return self.joint.normalised and self.has_vector and isinstance(self.joint.model, HasIndependentCoordinates)

    @property
    def has_vector(self) -> bool:
        return any(self.joint.model.parameters[name].shape for name in self.joint.scalar_priors)

    @property
    def dimension(self) -> int:
        """How many unknown numbers are solved for together."""
        parameters = self.joint.model.parameters
        return 1 if self.by_coordinate else sum(parameters[name].size or 1 for name in self.joint.scalar_priors)

    def require_density(self) -> None:
        """Refuse a prior with point masses."""
        if any(prior.has_atoms for prior in self.joint.scalar_priors.values()):
            few = self.dimension <= 2
            mend = "Leave method out." if few else "With more than two unknown numbers, use a continuous prior."
            raise InputError(
                f'the method "{self.name}" needs a prior with a density, and this one has point masses. {mend}'
            )

    def require_at_most(self, dimension: int) -> None:
        """Refuse more unknown numbers than this."""
        if self.dimension > dimension:
            raise InputError(
                f'the method "{self.name}" takes up to {dimension} unknown numbers, and here are {self.dimension}. '
                "Use a conjugate prior, or fewer."
            )
