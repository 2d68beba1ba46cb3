"""A user's function as a model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import PositiveInt, model_validator

from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.functions import Function, UserFunction, as_argument
from riskstudy.core.randomness import seeded
from riskstudy.core.types import Array, Params
from riskstudy.models.base import Model
from riskstudy.models.batches import (
    batch_of,
    blaming,
    count_numbers,
    flattened,
    numbers_in,
    one_each,
    repeated,
    split_batch,
)
from riskstudy.models.fitting import guesses_from_data, numerical_mle, simulated_information
from riskstudy.models.noise import Noise, RandomNoise
from riskstudy.models.parameter import Parameter, in_words
from riskstudy.models.protocols import HasInformation
from riskstudy.models.simulated import Simulated, parameters_in, simulated_batch

_OFFERED = ("rng", "size")
_UNKNOWN_WIDTH = 256


@dataclass(frozen=True)
class _Given(Parameter):
    """A parameter of a user's generator, which may be any value and reaches it as it was written."""

    def check(self, value: Any) -> Any:
        if np.isfinite([self.low, self.high]).any():
            Parameter(self.low, self.high, self.closed, self.shape).check(np.asarray(value).tolist())
        return _argument(value)


def _argument(value: Any) -> Any:
    """A generator gets a list of numbers as an array."""
    array = numbers_in(value) if isinstance(value, list | tuple | np.ndarray) else None
    return as_argument(value if array is None else array)


class CustomModel(Model):
    """Your own generator: a function of the truth's parameters, its options and `rng` that returns one data set.

    With `log_likelihood` it has an MLE and posteriors.
    """

    wraps_function: ClassVar[bool] = True

    function: Function
    options: dict[str, Any] = {}  # noqa: RUF012
    vectorized: bool = False
    """It takes `size` too, and returns that many data sets along axis 0. So does the likelihood take a batch."""
    likelihood: Function | None = None
    """Given as log_likelihood: a function of one data set, and of those parameters and options that it names."""
    ranges: dict[str, Any] = {}  # noqa: RUF012
    """[low, high] for each parameter that cannot take every value, as in { sigma = [0, inf] }."""
    shapes: dict[str, PositiveInt | tuple[PositiveInt, ...]] = {}  # noqa: RUF012
    """The length or shape of each parameter that is an array, as in { theta = 10 }, where no [truth] shows it."""
    truth: dict[str, Any] | None = None
    """An example of the true values, which the study supplies. Only their names and shapes are used."""

    def __new__(cls, /, **fields: Any) -> "CustomModel":
        given = (
            fields.get("likelihood") or fields.get("log_likelihood") or fields.get("options", {}).get("log_likelihood")
        )
        return super().__new__(_WithLikelihood if given else cls)

    def __init__(self, /, **fields: Any) -> None:
        options = dict(fields.pop("options", {}))
        if (likelihood := fields.pop("log_likelihood", options.pop("log_likelihood", None))) is not None:
            fields["likelihood"] = likelihood
        if "shapes" in fields and "function" in fields and UserFunction.of(fields["function"]).names("shapes"):
            options["shapes"] = fields.pop("shapes")
        super().__init__(**fields | {"options": options})

    def __hash__(self) -> int:
        return hash(self.function.name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CustomModel) and self._identity == other._identity

    @property
    def _identity(self) -> tuple[Any, ...]:
        return self.function.call, self.likelihood and self.likelihood.call, self.spec(), self.parameters

    def spec(self) -> dict[str, Any]:
        return Model.spec(self.model_copy(update={"truth": None}))

    @model_validator(mode="after")
    def _fits(self) -> Self:
        for name, ends in self.ranges.items():
            pair = numbers_in(ends)
            if pair is None or pair.shape != (2,) or not pair[0] < pair[1]:
                raise InputError(f"ranges: {name} = {ends!r} should be [low, high], as in [0, inf].")
        if self.vectorized and not self.function.names("size"):
            raise InputError(f"{self.function!r} is vectorized, so it needs the parameter size: how many data sets.")
        return self

    def with_truth(self, params: Params) -> Model:
        for name in params:
            if name in self.options:
                raise InputError(f'"{name}" is an option of the model too. Give it in one place.')
        fields = {name: getattr(self, name) for name in self.model_fields_set}
        model = CustomModel(**fields | {"truth": dict(params)})
        _ = model.n_values
        return model

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Those of the truth, or else those that the generator needs and no option gives."""
        given = self.truth
        if given is None:
            named = self.function.signature.parameters.values() if self.function.signature else []
            needed = (p.name for p in named if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
            given = {name: 0.0 for name in needed if name not in (*self.options, *self._offered)}
        for key, names in (("ranges", self.ranges), ("shapes", self.shapes)):
            for name in names:
                if name not in given:
                    with located(key):
                        raise unknown("parameter", name, given)
        found: dict[str, Parameter] = {}
        for name in sorted(given, key=lambda name: name != "theta"):
            shape = () if (numbers := numbers_in(given[name])) is None else numbers.shape
            low, high = self.ranges.get(name, (-np.inf, np.inf))
            stated = tuple(np.atleast_1d(self.shapes.get(name, shape)).astype(int).tolist())
            if self.truth is not None and stated != shape:
                raise InputError(
                    f"{name} is {in_words(shape)}, but the model's shapes say {in_words(stated)}. Change one."
                )
            found[name] = _Given(low, high, closed=True, shape=stated)
        return found

    @property
    def _offered(self) -> tuple[str, ...]:
        return _OFFERED if self.vectorized else _OFFERED[:1]

    @cached_property
    def _options(self) -> dict[str, Any]:
        return {name: _argument(value) for name, value in self.options.items()}

    @cached_property
    def _generate(self) -> Callable[..., Any]:
        options = {
            name: value
            for name, value in self._options.items()
            if self.function.names(name) or not (self.likelihood and self.likelihood.names(name))
        }
        self.function.check_call(0, options | dict.fromkeys(self.parameters), self._offered)
        return partial(self.function.call, **options)

    @property
    def n_values(self) -> int:
        return self._tried[0]

    @property
    def drawn_parameters(self) -> dict[str, Parameter]:
        return self._tried[1]

    @property
    def _example_params(self) -> Params:
        if self.truth is None:
            return super()._example_params
        truth = {}
        for name, parameter in self.parameters.items():
            with located(name):
                truth[name] = parameter.check(self.truth[name])
        return truth

    @cached_property
    def _tried(self) -> tuple[int, dict[str, Parameter]]:
        """`n_values` and `drawn_parameters`, from one trial draw."""
        _ = self._generate
        try:
            batch = self.draw_with_truth(RandomNoise(2, np.random.default_rng(0)), self._example_params)
        except InputError:
            if self.truth is not None:
                raise
            return _UNKNOWN_WIDTH, {}  # The values were made up, and it may refuse them.
        if self.truth is None and not (batch.truth or self.shapes):
            return _UNKNOWN_WIDTH, {}
        count = sum(count_numbers(part[0]) for part in (batch.data, *batch.truth.values()))
        # A power of two, so that data sets of a random size seldom change it.
        return 1 << (max(count, 1) - 1).bit_length(), parameters_in(batch)

    @property
    def one_at_a_time(self) -> bool:
        return not self.vectorized

    def draw_batch(self, noise: Noise, params: Params) -> Any:
        return self.draw_with_truth(noise, params).data

    def draw_with_truth(self, noise: Noise, params: Params) -> Simulated:
        ranks = {name: len(parameter.shape) for name, parameter in self.parameters.items()}
        varying = {name: v for name, v in params.items() if isinstance(v, np.ndarray) and v.ndim > ranks[name]}
        if self.vectorized and self.truth is None:  # It is only ever run under a prior, so trials must look the same.
            varying = {name: repeated(value, noise.size) for name, value in params.items()} | varying
        call = partial(self._generate, **{name: value for name, value in params.items() if name not in varying})

        def whole(rngs: Iterable[Any]) -> Any:
            rng = next(iter(rngs))
            result = call(**varying, size=noise.size, **({} if rng is None else {"rng": rng}))
            return result if isinstance(result, Simulated) else split_batch(result, noise.size)

        def each(rngs: Iterable[Any]) -> Any:
            if varying:
                rows = (dict(zip(varying, row, strict=True)) for row in zip(*varying.values(), strict=True))
                calls: Iterable[Callable[..., Any]] = (partial(call, **row) for row in rows)
            else:
                calls = repeat(call)
            return batch_of(make() if rng is None else make(rng=rng) for rng, make in zip(rngs, calls, strict=False))

        calls, run = (1, whole) if self.vectorized else (noise.size, each)
        draw = partial(seeded, self.function, noise.each_rng, "data", calls, run)
        batch: Simulated = blaming(self.function, lambda: simulated_batch(draw(), noise.size))
        return batch

    @property
    def data_shape(self) -> None:
        return None

    def _lacks(self, protocol: str, what: str) -> InputError:
        mend = "" if protocol == "HasNewObservation" else ' Add log_likelihood = "file.py:name".'
        return InputError(f"the model {self.function!r} has no {what}.{mend}")


class _WithLikelihood(CustomModel, HasInformation):
    """A generator that came with `log_likelihood`."""

    @classmethod
    def config_name(cls) -> str:
        return CustomModel.config_name()

    @cached_property
    def _read(self) -> tuple[list[str], Callable[..., Any]]:
        """The parameters that the likelihood names, and the likelihood with its options filled in."""
        assert self.likelihood is not None
        names = list(filter(self.likelihood.names, self.parameters))
        options = {name: value for name, value in self._options.items() if self.likelihood.names(name)}
        if not names:
            raise InputError(
                f"{self.likelihood!r} names no parameter. After the data, give it: {', '.join(self.parameters)}."
            )
        self.likelihood.check_call(1, options | dict.fromkeys(names))
        return names, partial(self.likelihood.call, **options)

    @np.errstate(all="ignore")
    def log_likelihood(self, statistic: Any, params: Params) -> Array:
        names, call = self._read
        assert self.likelihood is not None
        tails = {name: self.parameters[name].shape for name in names}
        flat, shape = flattened(params, tails, (len(statistic),))
        return np.reshape(blaming(self.likelihood, lambda: one_each(call, statistic, flat, self.vectorized)), shape)

    def guesses(self, statistic: Any) -> dict[str, Array]:
        return guesses_from_data(self.parameters, statistic)

    def mle(self, statistic: Any) -> dict[str, Array]:
        read = {name: self.parameters[name] for name in self._read[0]}
        found = numerical_mle(self.log_likelihood, read, guesses_from_data(read, statistic), statistic)
        return {name: found.get(name, np.full(len(statistic), np.nan)) for name in self.parameters}

    def information(self, params: Params) -> Array:
        (name, parameter), *others = self.parameters.items()
        if others or parameter.size or not self._read:
            raise InputError("a generator's Fisher information is found only where it has one scalar parameter.")
        return np.exp(self._log_information(np.asarray(params[name], dtype=float)))

    @cached_property
    def _log_information(self) -> Callable[[Array], Array]:
        return simulated_information(self, self.log_likelihood, next(iter(self.parameters)))
