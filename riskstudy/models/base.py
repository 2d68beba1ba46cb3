"""What every sampling distribution provides: its parameters, and a way to draw data sets."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from riskstudy.core.component import Component
from riskstudy.core.errors import InputError
from riskstudy.core.functions import UserFunction, as_argument
from riskstudy.core.randomness import seeded
from riskstudy.core.types import Array, Params
from riskstudy.models.batches import batch_of, blaming, count_numbers, repeated, split_batch
from riskstudy.models.noise import Noise, RandomNoise
from riskstudy.models.parameter import Parameter
from riskstudy.models.simulated import Simulated, parameters_in, simulated_batch

_WAYS_TO_DRAW = ("draw", "draw_batch", "draw_statistic")
_BOTH_FORMS = frozenset({"statistic", "observations"})


class _TrialDraw(NamedTuple):
    """What a few data sets, drawn at example values of the parameters, show about a model."""

    data_shape: tuple[int, ...] | None
    n_values: int
    n_statistic_values: int
    by_window: frozenset[str]


class _WatchedNoise(RandomNoise):
    gave_generator = False

    def rng(self, name: str) -> np.random.Generator:
        self.gave_generator = True
        return super().rng(name)

    def independent(self, name: str) -> Noise:
        return self


class Model(Component):
    """A family of distributions for one data set.

    A subclass gives `parameters`, and either `draw` (one data set) or `draw_batch` (many at once, which is faster).
    Its annotated attributes are its options. Everything else here has a default that is right for any model.
    A likelihood, a sufficient statistic and the like are added by subclassing `HasLikelihood` and its siblings.

    Examples
    --------
    >>> import riskstudy as rs
    >>> class Rayleigh(rs.Model):
    ...     n: int
    ...
    ...     @property
    ...     def parameters(self):
    ...         return {"theta": rs.Parameter(low=0)}
    ...
    ...     def draw(self, params, rng):
    ...         return rng.rayleigh(params["theta"], self.n)
    >>> Rayleigh(n=5).data_shape
    (5,)
    """

    kind: ClassVar[str] = "model"

    @model_validator(mode="after")
    def _draws_one_way(self) -> Self:
        ways = [name for name in _WAYS_TO_DRAW if self._overrides(name)]
        if not ways:
            raise InputError(f"{type(self).__name__} cannot draw data. Give it the method draw(self, params, rng).")
        if len(ways) > 1:
            raise InputError(
                f"{type(self).__name__} has both {ways[0]} and {ways[1]}, its own or inherited, and they could "
                "disagree. Keep one, or subclass Model itself."
            )
        return self

    @property
    @abstractmethod
    def parameters(self) -> dict[str, Parameter]:
        """The unknown parameters by name, `theta` first."""

    def draw(self, params: Params, rng: np.random.Generator) -> Any:
        """One data set at one value of the parameters: an array, a tuple such as (x, y), a table or any object.

        If true values are drawn too, it returns them with the data in a `Simulated`.
        """
        return self.sample(params, 1, rng)[0]

    def draw_batch(self, noise: Noise, params: Params) -> Any:
        """`noise.size` data sets along axis 0, or a tuple of such arrays.

        Each of `params` is one value for them all or, under a prior, has a leading axis with one for each.
        """
        if self._overrides("draw_statistic"):
            return self.complete(self.draw_statistic(noise, params), noise, params)
        params = as_argument(dict(params))
        varying = [name for name, value in params.items() if np.ndim(value) > len(self.parameters[name].shape)]

        def each(rngs: Iterable[Any]) -> Array:
            return batch_of(
                self.draw(params | {name: params[name][row] for name in varying}, rng) for row, rng in enumerate(rngs)
            )

        return seeded(self._draw_function, noise.each_rng, "data", noise.size, each)

    def sample(self, params: Params, size: int, rng: np.random.Generator) -> Any:
        """A batch of `size` data sets, drawn outside a study. Data sets that are not arrays fill an object array."""
        return self._observations(RandomNoise(size, rng), params)

    def draw_with_truth(self, noise: Noise, params: Params) -> Simulated:
        """`draw_batch`, with any true values that were drawn set apart. A user's is checked, and named in errors."""

        def draw() -> Simulated:
            batch = self.draw_batch(noise, params)
            ready = isinstance(batch, Simulated) or (self.is_built_in() and isinstance(batch, np.ndarray))
            return simulated_batch(batch if ready else split_batch(batch, noise.size), noise.size)

        return draw() if self.is_built_in() else blaming(self._draw_function, draw)

    def example_draw(self) -> Simulated:
        """Two data sets, with a batch of every true value behind them, whether it was given or drawn."""
        params = self._example_params
        drawn = self.draw_with_truth(RandomNoise(2, np.random.default_rng(0)), params)
        return Simulated(
            drawn.data, **{name: repeated(x, 2) for name, x in params.items() if name != "data"} | drawn.truth
        )

    @cached_property
    def drawn_parameters(self) -> dict[str, Parameter]:
        """The true values that come with each data set, from a user's code that returns `Simulated`."""
        if not self.opaque or self._overrides("draw_statistic"):
            return {}
        _ = self._trial_draw  # It says what to do if the model refuses the example values.
        return parameters_in(self.draw_with_truth(RandomNoise(2, np.random.default_rng(0)), self._example_params))

    @property
    def _example_params(self) -> Params:
        return {name: parameter.examples()[0] for name, parameter in self.parameters.items()}

    def statistic(self, data: Any) -> Any:
        """The sufficient statistics of a batch of data sets, which likelihoods read. By default, the data."""
        return data

    def draw_statistic(self, noise: Noise, params: Params) -> Any:
        """The statistics of `noise.size` data sets. `HasSufficientStatistic` draws them without the data."""
        return self.statistic(self._observations(noise, params))

    def complete(self, statistic: Any, noise: Noise, params: Params) -> Any:
        """The data sets whose statistics were drawn from this same noise."""
        redraw = self._overrides("statistic") and not self._overrides("draw_statistic")
        return self._observations(noise, params) if redraw else statistic

    @property
    def data_shape(self) -> tuple[int, ...] | None:
        """The shape of one data set, or None if it is not an array of one fixed shape."""
        return self._trial_draw.data_shape

    @property
    def n_values(self) -> int:
        """How many numbers one data set holds, which sets how many data sets are drawn at a time."""
        return self._trial_draw.n_values

    @property
    def n_statistic_values(self) -> int:
        """How many numbers the statistic of one data set holds."""
        return self._trial_draw.n_statistic_values if self._overrides("statistic") else self.n_values

    @property
    def one_at_a_time(self) -> bool:
        """Whether drawing a batch is a Python loop over its data sets."""
        return self._overrides("draw")

    @property
    def opaque(self) -> bool:
        """Whether it is a user's code, of which nothing is assumed: its likelihood may have peaks anywhere, say."""
        return self.wraps_function or not self.is_built_in()

    @property
    def draws_by_window(self) -> frozenset[str]:
        """Which of "statistic" and "observations" may come from `noise.rng`, and so depend on what is drawn together.

        The engine draws those in fixed windows of replicates, so that every estimator sees the same data sets.
        A user's model might turn to `noise.rng` only at some parameter values, and so always gets fixed windows.
        """
        if self.one_at_a_time:
            return frozenset()
        return _BOTH_FORMS if self.opaque else self._trial_draw.by_window

    def with_truth(self, params: Params) -> "Model":
        """This model, once it has seen one set of true values: a user's generator learns its parameters so."""
        return self

    def possible(self, data: Array) -> tuple[Array | bool, str]:
        """Which observed values this model could have produced, and in words what those are."""
        return True, "numbers"

    def observed(self, data: Any) -> Any:
        """One data set from a user as a batch of one, refused if this model could not have produced it."""
        if (shape := self.data_shape) is None:
            return batch_of([data])
        try:
            values = np.asarray(data, dtype=float)
        except (TypeError, ValueError):
            raise InputError("data: these are not numbers. Give a number or a list of numbers.") from None
        if values.squeeze().shape != tuple(length for length in shape if length != 1):
            wanted = " × ".join(map(str, shape)) or "1"
            raise InputError(
                f"data: one data set of this {self.config_name()} model is {wanted} number(s), but these have the "
                f"shape {values.shape}. Correct the data, or the model's size."
            )
        possible, words = self.possible(values)
        if (wrong := ~(np.isfinite(values) & possible)).any():
            raise InputError(f"data: {values[wrong][0]:g} cannot come from this model. Give finite {words}.")
        return values.reshape(1, *shape)

    @classmethod
    def needed_by(cls, name: str, model: "Model") -> Self:
        """`model` itself, or an `InputError` that says that the component called `name` is not for it."""
        if not isinstance(model, cls):
            raise InputError(f'{name} needs the model "{cls.config_name()}", not "{model.config_name()}".')
        return model

    def _overrides(self, name: str) -> bool:
        return getattr(type(self), name) is not getattr(Model, name)

    def _observations(self, noise: Noise, params: Params) -> Any:
        return self.draw_with_truth(noise, params).data

    @cached_property
    def _draw_function(self) -> UserFunction:
        """Stands for this model's draws in messages, and remembers any global generator that they use."""
        return UserFunction(Model.draw, f"{type(self).__name__}.{'draw' if self.one_at_a_time else 'draw_batch'}")

    @cached_property
    def _trial_draw(self) -> _TrialDraw:
        params = self._example_params
        noise = _WatchedNoise(8 if self.opaque else 2, np.random.default_rng(0))
        try:
            statistic = self.draw_statistic(noise, params)
            in_statistic = noise.gave_generator
            data = self.complete(statistic, noise, params)
        except InputError as error:
            at = ", ".join(f"{name} = {np.round(value, 3).tolist()}" for name, value in params.items())
            raise InputError(
                f"{str(error).rstrip('.')}. This was a trial draw at {at[:200]}. If the model does not allow that, "
                "give Parameter its low and high, or an example."
            ) from error
        by_window = _BOTH_FORMS if in_statistic else frozenset({"observations"} if noise.gave_generator else ())
        sizes = (max(1, *map(count_numbers, batch)) for batch in (data, statistic))
        return _TrialDraw(None if data.dtype == object else data.shape[1:], next(sizes), next(sizes), by_window)

    def _lacks(self, protocol: str, what: str) -> InputError:
        """The error for a request that needs a protocol which this model does not follow."""
        mend = "" if self.is_built_in() else f" Make {type(self).__name__} a subclass of riskstudy.{protocol}."
        return InputError(f"the {self.config_name()} model has no {what}.{mend}")
