"""What every loss provides."""

import inspect
import math
from abc import abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np

from riskstudy.core.component import Component
from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution
from riskstudy.losses.search import best_action
from riskstudy.models.base import Model
from riskstudy.models.batches import stacked
from riskstudy.models.parameter import in_words
from riskstudy.models.target import DATA, DECISION, Target

_SEARCHABLE = {("estimate",), ("reject",), ("lower", "upper")}


class Loss(Component):
    """L(θ, a) over a batch of actions. θ is one value for them all, or a batch of its own.

    A subclass gives `__call__`. Its Bayes action is found by a numerical search, unless it gives `bayes_action` too.

    Examples
    --------
    >>> import riskstudy as rs
    >>> class Cubic(rs.Loss):
    ...     def __call__(self, theta, action):
    ...         return abs(action - theta) ** 3
    >>> rs.check_loss(Cubic())
    """

    kind: ClassVar[str] = "loss"
    reads: ClassVar[tuple[str, ...]] = ("estimate",)
    """The parts of a decision that it scores. A rule that lacks one is skipped under this loss."""
    nonnegative: ClassVar[bool] = True
    """Whether it is never below zero. A user's subclass is not taken to be, unless it says so."""
    summary: ClassVar[Literal["mean", "median"] | None] = None
    """The summary of the posterior that is its Bayes action, if that is one of these."""
    numerical: ClassVar[bool] = False
    """Whether its Bayes action takes a quadrature or a search, even where the posterior has a closed form."""

    label: str | None = None
    """Its name in tables and figures."""

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        super().__pydantic_init_subclass__(**keywords)
        own = {name for base in cls.__mro__ if not base.__module__.startswith("riskstudy.") for name in vars(base)}
        if not cls.is_built_in() and "nonnegative" not in own:
            cls.nonnegative = False
        if not cls.is_built_in() and "numerical" not in own:
            cls.numerical = True

    @abstractmethod
    def __call__(self, theta: Array, action: Any) -> Array:
        """One loss for each data set. `action` is the part that it reads, or a tuple of several."""

    def bayes_action(self, posterior: Distribution) -> Any:
        """The actions with the least expected loss, given the posteriors of the target. NaN where there is none."""
        self.check_searchable()
        return self._pack(best_action(self._losses, self.reads, posterior, self._action_limits))

    def is_numerical(self, target: Target) -> bool:
        """`numerical`, for this target."""
        return self.numerical

    @property
    def is_users(self) -> bool:
        """Whether it is a user's function or class, of which nothing is assumed."""
        return self.wraps_function or not self.is_built_in()

    @property
    def is_searched(self) -> bool:
        """Whether its Bayes action is left to the numerical search."""
        return type(self).bayes_action is Loss.bayes_action

    def check_searchable(self) -> None:
        """Refuse a loss whose kind of action the search cannot find."""
        if self.reads not in _SEARCHABLE:
            raise InputError(
                f'a Bayes action can be found for "estimate", "reject" or ["lower", "upper"], but the loss '
                f"{self.name} scores {list(self.reads)}. Change what it scores, or choose another estimator."
            )

    @property
    def _action_limits(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def _pack(self, parts: list[Any]) -> Any:
        return tuple(parts) if len(self.reads) > 1 else parts[0]

    def _losses(self, thetas: Array, parts: list[Array]) -> Array:
        return self(thetas, self._pack(parts))

    @property
    def gives(self) -> frozenset[str]:
        """The parts of `bayes_decision`."""
        return frozenset(self.reads)

    def bayes_decision(self, posterior: Distribution) -> dict[str, Any]:
        """The Bayes action by part, with anything else that is worth reporting about it."""
        action = self.bayes_action(posterior)
        return dict(zip(self.reads, action if len(self.reads) > 1 else [action], strict=True))

    def breaks(self, action: Any) -> list[Any]:
        """The values of θ at which the loss of `action` jumps or has a corner."""
        return list(action) if isinstance(action, tuple) else [action]

    def expected(self, posterior: Distribution, action: Any) -> Array:
        """The posterior expected loss of one action for each row."""
        return posterior.expected_loss(self, action, self.breaks(action))

    def fits(self, parts: Collection[str]) -> bool:
        """Whether it can score a decision with these parts."""
        return all(name in parts for name in self.reads)

    def sees(self, model: Model) -> tuple[str, ...]:
        """What a user's loss asks for by name, after its first two arguments: "data", "decision" or true values."""
        return () if self.is_built_in() else asked_for(inspect.signature(self.__call__), model)

    def score(self, theta: Array, decision: Mapping[str, Any], seen: Mapping[str, Array] | None = None) -> Array:
        """The loss of each decision. `seen` has a batch of each thing that it `sees`."""
        parts = [decision[name] for name in self.reads]
        losses = self._seeing(theta, self._pack(parts), seen) if seen else self(theta, self._pack(parts))
        if not self.is_built_in() and np.shape(losses) != (len(parts[0]),):
            raise InputError(
                f"the loss {type(self).__name__} gave the shape {np.shape(losses)} for {len(parts[0])} data sets. "
                "Give one loss for each, summed over the coordinates."
            )
        return losses

    def _seeing(self, theta: Array, action: Any, seen: Mapping[str, Array]) -> Array:
        return self(theta, action, **{name: stacked(batch) for name, batch in seen.items()})

    def at_level(self, level: float) -> Self:
        """This loss in a study whose intervals have the given level."""
        return self

    def check(self, target: Target) -> None:
        """Refuse a target that this loss cannot score."""
        if not self.is_built_in() and self.reads == ("estimate",) and not self.sees(target.model):
            with np.errstate(all="ignore"):
                self.score(target.examples()[0], {"estimate": target.examples()})

    def check_truth(self, value: Any) -> None:
        """Refuse a true value of the target at which this loss is not defined."""

    @property
    def name(self) -> str:
        """The label, or else the config name with any options."""
        use, *options = self.spec().items()
        listed = ", ".join(f"{key}={value}" for key, value in options)
        return self.label or (f"{use[1]}({listed})" if listed else use[1])

    @property
    def exponential_rate(self) -> float:
        """c, if the loss grows like exp(c·error), and else 0. It lets a tail be judged where the loss overflows."""
        return 0.0

    @property
    def penalty(self) -> float | None:
        """For a loss that is either zero or a fixed penalty, the largest penalty."""
        return None

    def squared_error_weight(self, size: int) -> float | None:
        """w, if this loss is w·‖a − θ‖² for a target of `size` coordinates."""
        return None

    def _require_number(self, target: Target) -> None:
        if target.size is not None:
            kind = f"a vector of {target.size}" if len(target.shape) == 1 else in_words(target.shape)
            raise InputError(
                f"the {self.config_name()} loss is for one number, but the target is {kind}. "
                'Pick one, as in target = "theta[0]".'
            )


class ErrorLoss(Loss):
    """A function of the error a − θ alone."""

    @abstractmethod
    def of_error(self, error: Array) -> Array:
        """One loss for each data set, in a new array."""

    def __call__(self, theta: Array, action: Array) -> Array:
        return self.of_error(error_of(theta, action))


def asked_for(signature: inspect.Signature | None, model: Model) -> tuple[str, ...]:
    """Those of a loss's further arguments that a study fills in. A fixed parameter does not displace a default."""
    return tuple(
        argument.name
        for argument in (list(signature.parameters.values())[2:] if signature else ())
        if argument.name in (DATA, DECISION, *model.drawn_parameters)
        or (argument.name in model.parameters and argument.default is argument.empty)
    )


def check_shapes(theta: Any, action: Any) -> None:
    """Refuse actions that do not match θ one to one, although NumPy would broadcast them."""
    shape = np.asarray(action).shape
    if not shape or np.asarray(theta).shape not in (shape, shape[1:]):
        raise InputError(
            f"actions of shape {shape} do not fit a target of shape {np.shape(theta)}. "
            "Give one action a data set, each shaped like the target."
        )


def error_of(theta: Any, action: Any) -> Array:
    """a − θ, as a new array."""
    check_shapes(theta, action)
    error: Array = np.subtract(action, theta, dtype=float)
    return error


def flat_rows(batch: Array) -> Array:
    """A batch of matrices or higher arrays as a batch of vectors. Any other batch is left as it is."""
    return batch.reshape(len(batch), math.prod(batch.shape[1:])) if batch.ndim > 2 else batch


def over_coordinates(terms: Array, average: bool) -> Array:
    """One loss a data set, from one term a coordinate."""
    if terms.ndim == 1:
        return terms
    terms = flat_rows(terms)
    total: Array = np.einsum("ij->i", terms)
    return total / terms.shape[1] if average else total
