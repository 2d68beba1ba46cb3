"""Frozen records of options that check themselves and explain what is wrong."""

import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from riskstudy.core.arithmetic import as_number
from riskstudy.core.errors import InputError, unknown


def plain(value: Any) -> Any:
    """`value` with tuples for lists and arrays, Python numbers for NumPy's, and 3 for 3.0."""
    if hasattr(value, "__array__"):
        value = np.asarray(value).tolist()
    if isinstance(value, list | tuple | range):
        return tuple(map(plain, value))
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value


def only_numbers(values: Iterable[Any]) -> bool:
    """Whether a list holds just Python's numbers. A walk through a config can then skip what may be a long one."""
    return {int, float}.issuperset(map(type, values))


def _holds_text(value: Any) -> bool:
    return any(map(_holds_text, value)) if isinstance(value, tuple) else isinstance(value, str)


class Validated(BaseModel):
    """Options given as keywords. A validator raises `InputError`; so does any wrong name or type."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        strict=True,
        allow_inf_nan=False,
        defer_build=True,
        arbitrary_types_allowed=True,
    )
    noun: ClassVar[str] = "option"

    def __init__(self, /, *unnamed: Any, **options: Any) -> None:
        if unnamed:
            names = ", ".join(f"{name}=…" for name in type(self).model_fields)
            raise InputError(f"give each {self.noun} by name, as in {type(self).__name__}({names}).")
        given = {name: plain(value) for name, value in options.items()}
        try:
            super().__init__(**given)
        except ValidationError as error:
            # Text is taken for arithmetic only where text is not wanted.
            refused = {str(problem["loc"][0]) for problem in error.errors() if problem["loc"]} & given.keys()
            if not (worked := {name: plain(as_number(given[name])) for name in refused if _holds_text(given[name])}):
                raise self._explain(error, options) from None
            try:
                super().__init__(**given | worked)
            except ValidationError as still:
                raise self._explain(still, options) from None

    @classmethod
    def _explain(cls, error: ValidationError, options: Mapping[str, Any]) -> InputError:
        # A misspelt name also leaves an option missing, and is the better clue.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        first = problems[0]
        if not first["loc"]:
            return InputError(str(first.get("ctx", {}).get("error", first["msg"])))
        name = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            return unknown(cls.noun, name, (field.alias or key for key, field in cls.model_fields.items()))
        if first["type"] == "missing" and name not in options:
            return InputError(f'the {cls.noun} "{name}" is missing. Add {name} = ….')
        same = [problem for problem in problems if problem["loc"][:1] == (name,)]
        for problem in same:
            if problem["type"] == "value_error":
                return InputError(f"{name}: {problem['ctx']['error']}")
        wanted = dict.fromkeys(_wanted(problem["type"], problem["msg"]) for problem in same)
        return InputError(f"{name} = {reprlib.repr(options.get(name))} should be {' or '.join(wanted)}.")


_WANTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "string_type": "text in quotes",
    "tuple_type": "a list",
    "dict_type": "a table",
    "missing": "a longer list",
    "too_short": "longer",
    "too_long": "a shorter list",
}


def _wanted(kind: str, message: str) -> str:
    return _WANTED.get(kind, message.removeprefix("Input should be "))
