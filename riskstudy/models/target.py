"""What is estimated: a parameter, a function of the parameters, or a future observation."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from riskstudy.core.arithmetic import evaluate
from riskstudy.core.component import as_table
from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.functions import UserFunction, names_function
from riskstudy.core.types import Array, Params
from riskstudy.models.base import Model
from riskstudy.models.batches import copied, stacked
from riskstudy.models.noise import Noise, RandomNoise
from riskstudy.models.parameter import N_EXAMPLES, Parameter, in_words
from riskstudy.models.protocols import HasNewObservation
from riskstudy.numerics.matrices import inverse
from riskstudy.numerics.near_end import each_of

NEW_OBSERVATION, PRECISION = "new_observation", "precision"
DATA, DECISION = "data", "decision"
"""The names by which a target or a loss asks for the data set, and for the estimator's result."""
_MIXES_COORDINATES = re.compile(r"\[|\b(sum|mean)\b|\b(max|min)\s*\((?![^()]*,)")
_NAME = re.compile(r"\b(?P<name>[^\W\d]\w*)\s*(\[\s*(?P<index>-?\d+)\s*\])?")


class Through(NamedTuple):
    """A target as a function of one parameter, or of one coordinate, that acts on each number by itself."""

    name: str
    coordinate: int | None
    function: Callable[[Array], Array] | None
    """None if the target is that parameter or coordinate."""


@dataclass(frozen=True)
class Target:
    """The quantity that estimators aim at: a parameter, a function of the parameters, or a new observation.

    An `Estimator` finds it in `problem.target`.
    """

    spec: Any = field(hash=False)
    """Text, or a table with a function under "use"."""
    model: Model
    label: str | None = None
    """Its name in `[targets]`, if the study has that table."""

    @classmethod
    def parse(cls, spec: Any, model: Model) -> "Target":
        """The target that `spec` describes: a parameter's name, an expression in the parameters,
        "new_observation", "precision", a function, or a table with a function under "use"."""
        if isinstance(spec, str) and spec in model.parameters and spec not in model.drawn_parameters:
            return Target(spec, model)
        table = as_table(spec)
        if names_function(table.get("use")):
            target: Target = _Function(table | {"use": UserFunction.of(table["use"])}, model)
        elif not isinstance(spec, str):
            raise InputError(f'{spec!r} is not a target. Write it in quotes, as in "log(theta)" or "file.py:name".')
        elif spec == NEW_OBSERVATION:
            target = _NewObservation(spec, model)
        elif spec == PRECISION and model.parameters.get("theta", Parameter()).positive_definite:
            target = Precision(spec, model)
        elif spec.isidentifier() and spec not in model.drawn_parameters:
            raise unknown("target", spec, [*true_names(model), NEW_OBSERVATION])
        else:
            target = _Expression(spec, model)
        _ = target.shape  # Trying it once brings any mistake to light before the run.
        return target

    def under(self, model: Model) -> "Target":
        """The same target, in the terms of the model that an estimator assumes."""
        if model is self.model or model == self.model:
            return self
        with located(f"the target, under the assumed {model.config_name()} model"):
            return replace(self.parse(self.spec, model), label=self.label)

    @property
    def name(self) -> str:
        return str(self.spec)

    @property
    def is_theta(self) -> bool:
        return bool(self.spec == "theta")

    @property
    def is_random(self) -> bool:
        """Whether it varies between data sets at fixed parameters, as a future observation does."""
        return False

    @cached_property
    def sees(self) -> tuple[str, ...]:
        """What it reads that comes with each data set: true values that were drawn, "data" or "decision"."""
        return tuple(x for x in self.reads if x in self.model.drawn_parameters or x not in self.model.parameters)

    @property
    def varies(self) -> bool:
        """Whether each data set has its own value of it, even at fixed parameters."""
        return self.is_random or bool(self.sees)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of one value, and so of one estimate: () for a number."""
        return self.model.parameters[self.spec].shape

    @property
    def size(self) -> int | None:
        """The number of coordinates of an array, or None for a number."""
        return math.prod(self.shape) if self.shape else None

    @property
    def reads(self) -> tuple[str, ...]:
        """The parameters that it depends on, and anything that it `sees`."""
        return (self.spec,)

    @property
    def through(self) -> Through | None:
        """Its form, if its posterior follows from that of one number."""
        return Through(self.spec, None, None)

    @property
    def selects(self) -> tuple[str, int | None] | None:
        """If it is a parameter or one coordinate of a parameter: the name, and any index."""
        return self.through[:2] if self.through and self.through.function is None else None

    @property
    def limits(self) -> tuple[float, float]:
        """The ends of its range, as far as they are known."""
        parameter = self.model.parameters[self.selects[0]] if self.selects else Parameter()
        return parameter.low, parameter.high

    def examples(self) -> Array:
        """A small batch of made-up values, shaped like it and within its limits."""
        return Parameter(*self.limits, shape=self.shape).examples()

    def of(self, params: Params) -> Any:
        """g(θ), for one value of the parameters or a batch."""
        return params[self.spec]

    def value(self, params: Params, noise: Noise) -> Any:
        """The true value: one for all of the noise's data sets, or a batch if `params` or the target vary."""
        return self.of(params)


class _Derived(Target, ABC):
    """A function of the parameters, and of anything that comes with each data set."""

    @abstractmethod
    def _over(self, batch: dict[str, Array], rows: int) -> Array:
        """Its values at a batch of every parameter that it reads."""

    @cached_property
    def shape(self) -> tuple[int, ...]:
        # A user's generator may take whole numbers, text or matrices, so only its own truth is a safe example.
        truth = getattr(self.model, "truth", None)
        if self.sees:
            drawn = self.model.example_draw()
            values: Array = self.of({DATA: drawn.data} | drawn.truth)
        else:
            values = self.of(truth)[None] if truth else self.of(examples(self.model))
        if values.size == 0:
            raise InputError(f"{self.name} has shape {values.shape[1:]}. A target holds at least one number.")
        return values.shape[1:]

    def of(self, params: Params) -> Any:
        if lacking := [name for name in self.sees if name not in params]:
            raise InputError(f"the target {self.name} depends on {lacking[0]}, and not on the parameters alone.")
        values = {name: np.asanyarray(params[name]) for name in self.reads}
        own = {
            name: value.ndim - 1 if name in self.sees else len(self.model.parameters[name].shape)
            for name, value in values.items()
        }
        rows = [len(value) for name, value in values.items() if value.ndim > own[name]]
        count = max(rows, default=1)
        batch = {name: np.broadcast_to(v, (count, *v.shape[v.ndim - own[name] :])) for name, v in values.items()}
        result = self._over(batch, count)
        return result if rows else result[0]

    def value(self, params: Params, noise: Noise) -> Any:
        value = self.of(params)
        if self.sees and value.shape[1:] != self.shape:
            mend = 'Say so beside "use", as in shape = 5' if DECISION in self.sees else "Give it one shape in each cell"
            raise InputError(
                f"the target {self.name} is {in_words(value.shape[1:])} here, and not {in_words(self.shape)}. {mend}."
            )
        if np.ndim(value) == len(self.shape) and not np.isfinite(value).all():
            at = ", ".join(f"{name} = {np.asarray(params[name]).tolist()}" for name in self.reads)
            raise InputError(f"the target {self.name} is not finite at {at}. Leave that value out of [truth].")
        return value


class _Expression(_Derived):
    @cached_property
    def reads(self) -> tuple[str, ...]:
        words = {use["name"] for use in _NAME.finditer(self.spec)}
        return tuple(name for name in dict.fromkeys([*true_names(self.model), DATA]) if name in words)

    @cached_property
    def through(self) -> Through | None:
        uses = {(use["name"], use["index"]) for use in _NAME.finditer(self.spec) if use["name"] in self.reads}
        if len(uses) != 1 or self.sees:
            return None
        ((name, index),) = uses
        if len(self.model.parameters[name].shape) > 1 and index is not None:
            return None
        text = _NAME.sub(lambda use: f"{name} " if use["name"] == name else use[0], self.spec)
        coordinate = None if index is None else int(index)
        if text.strip() == name:
            return Through(name, coordinate, None)
        if _MIXES_COORDINATES.search(text):
            return None
        return Through(name, coordinate, partial(_evaluate_at, text, name))

    def _over(self, batch: dict[str, Array], rows: int) -> Array:
        # With the batch along the last axis, theta[1] is a coordinate and a number broadcasts against a vector.
        names = dict.fromkeys(true_names(self.model)) | {name: _rolled(v, 1) for name, v in batch.items()}
        with located(f'"{self.spec}"'):
            result = np.asarray(evaluate(self.spec, names))
            if result.dtype.kind not in "biuf" or result.shape[-1:] != (rows,):
                choices = ", ".join(true_names(self.model))
                raise InputError(f"this is not a function of the parameters. Write it in terms of: {choices}.")
        return _rolled(result, -1).astype(float, copy=False)


def _rolled(array: Array, by: int) -> Array:
    """`array` with its first axis moved to the end (by 1), or its last to the front (by −1)."""
    axes = tuple(range(array.ndim))
    return array.transpose(axes[by:] + axes[:by])


def _evaluate_at(text: str, name: str, values: Array) -> Array:
    return np.asarray(evaluate(text, {name: values}), dtype=float)


class _Function(_Derived):
    """A user's function of the parameters that it names, or of θ if it names none. It may ask for `data` and
    `decision` too."""

    @property
    def name(self) -> str:
        return repr(self.spec["use"])

    @cached_property
    def _named(self) -> tuple[str, ...]:
        extras = [name for name in (*self.model.drawn_parameters, DATA, DECISION) if name not in self.spec]
        return tuple(filter(self.spec["use"].names, dict.fromkeys([*self.model.parameters, *extras])))

    @cached_property
    def _unnamed(self) -> tuple[str, ...]:
        """θ, if it is to be the first argument under another name."""
        signature, names = self.spec["use"].signature, true_names(self.model)
        first = next(iter(signature.parameters), None) if signature else None
        return () if first in self._named or set(names) & set(self._named) else names[:1]

    @property
    def reads(self) -> tuple[str, ...]:
        return self._unnamed + self._named

    @cached_property
    def shape(self) -> tuple[int, ...]:
        if DECISION not in self.sees:
            return super().shape
        # It cannot be tried before there is an estimator, whose result is checked against this shape.
        _, stated = self._options, np.atleast_1d(self.spec.get("shape", np.empty(0, dtype=int)))
        if stated.dtype.kind != "i" or stated.ndim > 1 or (stated < 1).any():
            raise InputError(f"shape = {self.spec['shape']!r} should be a length, or a list such as [3, 3].")
        return tuple(stated.tolist())

    @property
    def through(self) -> Through | None:
        name, *others = self.reads
        if others or self.sees or self.size is not None or self.model.parameters[name].shape:
            return None
        return Through(name, None, lambda values: np.reshape(self.of({name: values.ravel()}), values.shape))

    @cached_property
    def _options(self) -> dict[str, Any]:
        own = ("use", "vectorized", *["shape"] * (DECISION in self.sees and not self.spec["use"].names("shape")))
        options = {key: value for key, value in self.spec.items() if key not in own}
        self.spec["use"].check_call(len(self._unnamed), options, self._named)
        return options

    def _call(self, values: Mapping[str, Any]) -> Array:
        function, options = self.spec["use"], self._options
        try:
            with np.errstate(all="ignore"):
                result = function(*map(values.get, self._unnamed), **{x: values[x] for x in self._named}, **options)
                if result is None:
                    raise TypeError("it returned nothing")
                return np.asarray(result, dtype=float)
        except Exception as error:
            raise InputError(f"the target {self.name} failed: {type(error).__name__}: {error}") from error

    def _each(self, batch: dict[str, Array]) -> Array:
        rows = zip(*map(each_of, batch.values()), strict=True)
        return np.array([self._call(dict(zip(batch, row, strict=True))) for row in rows])

    def _over(self, batch: dict[str, Array], rows: int) -> Array:
        if not self.spec.get("vectorized"):
            try:
                return self._each(batch | {name: copied(batch[name]) for name in self.sees})
            except ValueError as error:
                if isinstance(error, InputError):
                    raise
                raise InputError(f"the target {self.name} changes its shape. Give it one shape in each cell.") from None
        result = self._batch(batch, rows)
        alone = self._batch({name: value[-1:] for name, value in batch.items()}, 1)
        if not np.allclose(result[-1:], alone, rtol=1e-8, atol=0, equal_nan=True):
            raise InputError(f"the target {self.name} mixes rows. Work along axis 1, or drop vectorized = true.")
        return result

    def _batch(self, batch: dict[str, Array], rows: int) -> Array:
        result = self._call(batch | {name: stacked(batch[name]) for name in self.sees})
        if result.shape[:1] != (rows,):
            raise InputError(
                f"the target {self.name} returned shape {result.shape} for a batch of {rows}. "
                "Return one value a row, or drop vectorized = true."
            )
        return result


class Precision(_Derived):
    """The inverse of a covariance matrix θ. That of a singular estimate is NaN."""

    @property
    def reads(self) -> tuple[str, ...]:
        return ("theta",)

    @property
    def through(self) -> None:
        return None

    def _over(self, batch: dict[str, Array], rows: int) -> Array:
        return inverse(batch["theta"])


class _NewObservation(Target):
    """One more observation from the same distribution, independent of the data."""

    @property
    def is_random(self) -> bool:
        return True

    @cached_property
    def shape(self) -> tuple[int, ...]:
        params = getattr(self.model, "truth", None) or examples(self.model)
        drawn = np.asarray(self.value(params, RandomNoise(N_EXAMPLES, np.random.default_rng(0))))
        return drawn.shape[1:]

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(self.model.parameters)

    @property
    def through(self) -> None:
        return None

    def of(self, params: Params) -> Any:
        raise InputError('a new observation is not a function of the parameters. Predict it with "plug_in" or "bayes".')

    def value(self, params: Params, noise: Noise) -> Any:
        return HasNewObservation.of(self.model).draw_observation(noise.independent(NEW_OBSERVATION), params)


def true_names(model: Model) -> tuple[str, ...]:
    """The names of the model's parameters and of the true values that it draws, `theta` first."""
    return tuple(sorted(model.parameters | model.drawn_parameters, key=lambda name: name != "theta"))


def examples(model: Model) -> dict[str, Array]:
    """A small batch of distinct values inside the range of each parameter."""
    return {name: parameter.examples() for name, parameter in model.parameters.items()}
