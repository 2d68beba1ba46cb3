"""What every prior provides."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, ClassVar, Self, cast

import numpy as np

from riskstudy.core.component import Component, describe
from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Array
from riskstudy.models.base import Model
from riskstudy.models.parameter import Parameter
from riskstudy.priors.by_coefficient import ByCoefficient
from riskstudy.priors.joint import Independent, Joint
from riskstudy.priors.scalar import ScalarPrior


class Prior(Component):
    """A distribution on a model's parameters, proper or not.

    A subclass gives `log_density`, and `support` if that is not the parameter's whole range. It is then normalised
    and drawn from numerically, and on an array it is independent over the coordinates. One with closed forms gives
    `scalar_prior` instead, and one that ties coordinates together gives `joint`.

    Examples
    --------
    >>> import riskstudy as rs
    >>> class Quartic(rs.Prior):
    ...     def log_density(self, theta):
    ...         return -(theta**4)
    >>> rs.check_prior(Quartic(), rs.models.Normal(n=5, sd=1))
    """

    kind: ClassVar[str] = "prior"

    @classmethod
    def parse(cls, spec: Any) -> Self:
        """As for any component; a table without `use` gives each parameter its own prior, or a fixed value.

        A list gives each coordinate of θ its own prior.
        """
        if _lists_priors(spec):
            return cast(Self, _Table.of({"theta": spec}))
        if isinstance(spec, Mapping) and spec and "use" not in spec:
            return cast(Self, _Table.of(spec))
        if hasattr(spec, "dist") and hasattr(spec, "kwds"):  # A frozen distribution of scipy.stats.
            names = [*(spec.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
            spec = {"use": "scipy", "name": spec.dist.name, **dict(zip(names, spec.args, strict=False)), **spec.kwds}
        return super().parse(spec)

    def log_density(self, theta: Array) -> Array:
        """The log density at each of an array of numbers, up to a constant."""
        mend = "" if self.is_built_in() else " Give it the method log_density(self, theta)."
        raise InputError(f"the {self.config_name()} prior is not for one number, so it cannot be used here.{mend}")

    @property
    def support(self) -> tuple[float, float] | None:
        """The ends of the range that `log_density` is for, or None for the whole range of the parameter."""
        return None

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        """This prior for one coordinate of the parameter `name`. A prior with no range of its own takes low to high."""
        low, high = self.support or (low, high)
        values = Parameter(low, high, shape=(3,)).examples()
        with np.errstate(all="ignore"):
            together, alone = self.log_density(values), [self.log_density(row) for row in values]
        if np.shape(together) != values.shape or not np.allclose(together, alone, equal_nan=True):
            raise InputError(f"{type(self).__name__}.log_density should give one value for each number. Do not sum.")
        return ScalarPrior.numerical(self.log_density, low, high, opaque=True)

    def joint(self, model: Model) -> Joint:
        """This prior on all the parameters of `model`, or an `InputError` if it does not fit."""
        return Independent.of(model, dict.fromkeys(list(model.parameters)[:1], self))


def bind(prior: Any, model: Model) -> Joint:
    """`prior` on the parameters of `model`, or an `InputError` if it does not fit."""
    return Prior.parse(prior).joint(model)


def _lists_priors(value: Any) -> bool:
    return isinstance(value, list | tuple) and not all(isinstance(item, Real | list | tuple) for item in value)


class _Table(Prior):
    """A prior or a fixed value for each parameter."""

    entries: dict[str, Any]

    @classmethod
    def of(cls, table: Mapping[str, Any]) -> "_Table":
        entries: dict[str, Any] = {}
        for name, value in table.items():
            fixed = isinstance(value, int | float | list | tuple) or hasattr(value, "__array__")
            with located(name):
                if name == "theta" and _lists_priors(value):
                    entries[name] = tuple(map(Prior.parse, value))
                else:
                    entries[name] = describe(value) if fixed else Prior.parse(value)
        return cls(entries=entries)

    @classmethod
    def config_name(cls) -> str:
        return "per-parameter"

    def spec(self) -> dict[str, Any]:
        return dict(describe(self.entries))

    def __hash__(self) -> int:
        return hash(tuple(self.entries))

    def joint(self, model: Model) -> Joint:
        if list(self.entries) == list(model.parameters) == ["theta"] and isinstance(self.entries["theta"], Prior):
            return self.entries["theta"].joint(model)
        return (ByCoefficient if _lists_priors(self.entries.get("theta")) else Independent).of(model, self.entries)
