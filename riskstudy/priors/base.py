"""What every prior provides."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

from riskstudy.core.component import Component
from riskstudy.core.errors import InputError
from riskstudy.models.base import Model
from riskstudy.priors.scalar import ScalarPrior

if TYPE_CHECKING:
    from riskstudy.priors.joint import Joint


class Prior(Component):
    """A distribution on a model's parameters, proper or not.

    Most priors are for one number and define `scalar_prior`; on a vector they are independent over coordinates.
    A prior that ties coordinates together defines `joint` instead.
    """

    kind: ClassVar[str] = "prior"

    @classmethod
    def parse(cls, spec: Any) -> Self:
        """As for any component; a table without `use` gives each parameter its own prior, or a fixed value."""
        if isinstance(spec, Mapping) and spec and "use" not in spec:
            from riskstudy.priors.joint import _Table

            return cast(Self, _Table.of(spec))
        if hasattr(spec, "dist") and hasattr(spec, "kwds"):  # A frozen distribution of scipy.stats.
            names = [*(spec.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
            spec = {"use": "scipy", "name": spec.dist.name, **dict(zip(names, spec.args, strict=False)), **spec.kwds}
        return super().parse(spec)

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        """This prior for one coordinate of the parameter `name`. A prior with no range of its own takes low to high."""
        raise InputError(f"the {self.config_name()} prior is not for one number, so it cannot be used here.")

    def joint(self, model: Model) -> "Joint":
        """This prior on all the parameters of `model`, or an `InputError` if it does not fit."""
        from riskstudy.priors.joint import Independent

        return Independent.of(model, dict.fromkeys(list(model.parameters)[:1], self))
