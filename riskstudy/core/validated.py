"""Frozen records of options that check themselves and explain what is wrong."""

import reprlib
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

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

    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**{name: plain(value) for name, value in options.items()})
        except ValidationError as error:
            raise self._explain(error, options) from None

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
