"""What every estimator provides: given the problem, a rule over batches of data sets."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias

from riskstudy.core.component import Component
from riskstudy.core.functions import UserFunction
from riskstudy.core.types import Array
from riskstudy.losses.base import Loss
from riskstudy.models.base import Model
from riskstudy.models.target import Target

Decision: TypeAlias = Mapping[str, Any]
"""A batch of decisions by part: `estimate`, `se`, `lower`, `upper`, `p_value`, `reject`, `predictive`, or any
other number. Each part is an array along the batch; `predictive` is an object that takes `[rows]` like one."""


def by_part(result: Any) -> dict[str, Any]:
    """What a rule returned, as a new `Decision`. Anything but a mapping is the estimate."""
    return dict(result) if isinstance(result, Mapping) else {"estimate": result}


@dataclass(frozen=True)
class Problem:
    """All that an estimator may know before it sees any data. `Estimator.rule` is given one."""

    model: Model
    """The model that it assumes, which need not be the true one."""
    target: Target
    """What it is to estimate."""
    losses: tuple[Loss, ...]
    """The losses that will score it."""
    level: float = 0.95
    """The level of its intervals and tests, unless it has its own."""
    simulated: bool = False
    """Whether its risk is found from random draws, whose error swamps the last digits of a numerical rule."""


@dataclass(frozen=True)
class Pole:
    """Where a rule for normal means may blow up: a point, or a flat through it."""

    center: Array
    basis: Array | None = None
    """Orthonormal columns that span the flat."""

    @property
    def codimension(self) -> int:
        """The number of directions that lead off it."""
        return len(self.center) - (0 if self.basis is None else self.basis.shape[1])

    @property
    def is_origin(self) -> bool:
        return self.basis is None and not self.center.any()

    def offset(self, y: Array) -> Array:
        """The part of each vector in `y` that is off the pole."""
        residual = y - self.center if self.center.any() else y
        # Transposed, so that the product is column-major like the batch.
        return residual if self.basis is None else residual - (self.basis @ (self.basis.T @ residual.T)).T


@dataclass(frozen=True)
class Share:
    """Which share of a user's result is meant for a rule's target, in a study with `[targets]`."""

    label: str
    labels: tuple[str, ...]
    """Those of all the study's targets."""
    sole: bool
    """Whether a result that names no target is for this one."""
    call: str | None = None
    """Rules with the same `call` return the same for the same data, so one call serves them all."""

    def is_by_target(self, result: Any) -> bool:
        return isinstance(result, Mapping) and (not result or any(label in result for label in self.labels))


@dataclass(frozen=True)
class Rule:
    """An estimator made ready for one problem. Only `decide` is needed; the rest lets the engine do better."""

    decide: Callable[..., Array | Decision]
    """Maps a batch to estimates or a `Decision`. It leaves the batch unchanged, each row's result depends on
    that row alone, and a row that fails is NaN."""
    reads: Literal["statistic", "observations"] = "statistic"
    """Whether `decide` gets the model's sufficient statistics, or the data sets themselves."""
    gives: frozenset[str] = frozenset({"estimate"})
    """The parts of its decisions."""
    function: UserFunction | None = None
    """The user's function behind it. Its results are checked, and its parts are known only once it has run."""
    looped: bool = False
    """Whether `decide` takes one data set at a time, in place of a batch."""
    equivariant: bool = False
    """Whether it claims to commute with rotations, so that the engine can work out `radial` from `decide`."""
    needs: frozenset[Literal["rng", "truth"]] = frozenset()
    """Keywords that `decide` takes: a generator, or the true `Params`, which makes it an oracle."""
    batch: int | None = None
    """For a slow rule, the most data sets to pass at once: a power of two, about a second's work or less."""
    failure: str = "the estimate is NaN"
    """What a NaN means."""
    conditional: bool = False
    """Whether there are always data sets on which it does not exist. Its risk is then that given its existence."""
    radial: Callable[[Array], Array] | None = None
    """For a rule that commutes with rotations, maps ‖y‖ to the signed length of the estimate along y: in a new
    array of floats, or as its argument."""
    pole: Pole | None = None
    """Where a rule for normal means may blow up, so that its risk there is estimated with care."""
    linear: tuple[Array, Array] | None = None
    """For a rule that is linear in θ's MLE, its slope and intercept: each one number, or one a coordinate."""
    risk: Callable[[Loss, Array], Array | None] | None = None
    """The exact risk at a batch of θ, for the losses under which there is a formula."""
    bayes_risk: Callable[[Loss, Any], float | None] | None = None
    """The exact Bayes risk under a `Joint` prior, where there is a formula."""
    share: Share | None = None
    """Set by the engine, for a user's rule in a study with `[targets]`."""
    keeps_results: bool = False
    """Set by the engine, for a user's function whose results a target or a loss reads as they are."""

    @property
    def randomised(self) -> bool:
        """Whether it draws random numbers, as far as has been seen."""
        return "rng" in self.needs or bool(self.function and self.function.draws_globally)

    @property
    def deterministic(self) -> bool:
        """Whether its decision depends on the data alone: it is neither randomised nor an oracle."""
        return not (self.needs or self.randomised)


class Estimator(Component):
    """A decision rule: a point estimate, an interval, a test or a prediction.

    A subclass gives `rule`. Its annotated attributes are its options.

    Examples
    --------
    >>> import riskstudy as rs
    >>> class Largest(rs.Estimator):
    ...     def rule(self, problem):
    ...         return rs.Rule(lambda x: x.max(axis=1), reads="observations")
    >>> rs.estimate(rs.models.Uniform(n=3), Largest(), [1.0, 4.0, 2.0])
    {'estimate': 4.0}
    """

    kind: ClassVar[str] = "estimator"

    @property
    def reads_losses(self) -> bool:
        """Whether it is told the study's losses. A built-in one is, only to fill in an option that was left out."""
        return not self.is_built_in() or any(getattr(self, name, "") is None for name in ("loss", "null"))

    @abstractmethod
    def rule(self, problem: Problem) -> Rule:
        """The rule for this problem, or an `InputError` that says why there is none. Called once a setting."""
