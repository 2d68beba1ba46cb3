"""Covariance matrices that a config can name, as in { use = "ar1", rho = 0.5 }."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import scipy
from pydantic import Field, PositiveFloat

from riskstudy.core.component import as_table
from riskstudy.core.errors import InputError, unknown
from riskstudy.core.types import Array
from riskstudy.core.validated import Validated

Correlation = Annotated[float, Field(gt=-1, lt=1)]


class Structure(Validated):
    variance: PositiveFloat = 1.0
    """It multiplies the whole matrix."""

    @abstractmethod
    def matrix(self, p: int) -> Array:
        """The p × p matrix at a `variance` of 1."""


class Identity(Structure):
    def matrix(self, p: int) -> Array:
        return np.eye(p)


class Ar1(Structure):
    rho: Correlation

    def matrix(self, p: int) -> Array:
        return np.asarray(scipy.linalg.toeplitz(self.rho ** np.arange(p)))


class EqualCorrelation(Structure):
    rho: Correlation

    def matrix(self, p: int) -> Array:
        if 1 + (p - 1) * self.rho <= 0:
            raise InputError(f"{p} variables cannot all have the correlation {self.rho:g}. Keep rho above -1/{p - 1}.")
        return np.where(np.eye(p), 1, self.rho)


class Spiked(Structure):
    spikes: PositiveFloat | tuple[PositiveFloat, ...]
    """The first eigenvalues. The rest are 1."""

    def matrix(self, p: int) -> Array:
        if (count := np.size(self.spikes)) > p:
            raise InputError(f"spikes lists {count} eigenvalues but p = {p}. Give at most {p}.")
        return np.diag(np.append(self.spikes, np.ones(p - count)))


STRUCTURES: dict[str, type[Structure]] = {
    "identity": Identity,
    "ar1": Ar1,
    "equal_correlation": EqualCorrelation,
    "spiked": Spiked,
}


def as_matrix(spec: Any, p: int) -> Any:
    """The rows of a named structure, or of a number times the identity. Anything else is returned as it is."""
    if isinstance(spec, int | float) and not isinstance(spec, bool):
        return np.diag(np.full(p, spec)).tolist()
    if not isinstance(spec, str | Mapping):
        return spec
    options = as_table(spec)
    if (name := str(options.pop("use", ""))) not in STRUCTURES:
        raise unknown("covariance structure", name, STRUCTURES)
    structure = STRUCTURES[name](**options)
    return (structure.variance * structure.matrix(p)).tolist()
