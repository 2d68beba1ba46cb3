"""Priors from scipy.stats."""

from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, model_validator

from riskstudy.core.errors import InputError
from riskstudy.distributions.lookup import frozen
from riskstudy.distributions.named import Named
from riskstudy.models.base import Model
from riskstudy.priors.base import Prior
from riskstudy.priors.composite import on_points
from riskstudy.priors.scalar import ScalarPrior

_MOST_POINTS = 10_000


class Scipy(Prior):
    """Any scipy.stats distribution by name, with its shape options, `loc` and `scale` beside the name."""

    model_config = ConfigDict(extra="allow")

    name: str
    """A name in scipy.stats, such as "cauchy", "halfnorm", "invgamma" or "poisson"."""

    @model_validator(mode="after")
    def _known(self) -> Self:
        frozen(self.name, self.model_extra or {}, discrete=True)
        return self

    def spec(self) -> dict[str, Any]:
        return super().spec() | dict(sorted((self.model_extra or {}).items()))

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        law = frozen(self.name, self.model_extra or {}, discrete=True)
        if hasattr(law.dist, "pdf"):
            named = Named.of(self.name, self.model_extra or {})
            return ScalarPrior.of(named, draw=named.draw)
        first = max(law.support()[0], law.median() - _MOST_POINTS // 2)
        values = first + np.arange(_MOST_POINTS)
        if (masses := law.pmf(values)).sum() < 1 - 1e-10:
            raise InputError(
                f"the {self.name} prior spreads over more than {_MOST_POINTS:,} values. Use a narrower one."
            )
        return on_points(values, masses)
