"""The engine's records as bytes: a line of JSON, and then their arrays. Reading them back runs no code."""

import json
import math
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np

from riskstudy.engine.decisions.batch import Decisions, Note
from riskstudy.engine.decisions.incidents import Incidents
from riskstudy.engine.risk import Checkpoint, Risk
from riskstudy.engine.scoring.moments import Moments
from riskstudy.engine.scoring.probes import Probed
from riskstudy.engine.sums.running_sums import RunningSums, Sums
from riskstudy.engine.sums.scores import Scores

_RECORDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (Checkpoint, Decisions, Incidents, Moments, Note, Probed, Risk, Scores, Sums, RunningSums)
}
_FIELDS = {
    kind: attrgetter(*([field.name for field in fields(kind)] if is_dataclass(kind) else kind._fields))
    for kind in _RECORDS.values()
}
_PLAIN = frozenset({type(None), bool, int, float, str})
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def encoded(value: Any) -> bytes:
    arrays: dict[bytes, int] = {}
    return b"".join([_to_json(_flat(value, arrays)).encode(), b"\n", *arrays])


def _flat(value: Any, arrays: dict[bytes, int]) -> Any:
    """`value` as a plain value, or as a list that starts with what it is. `arrays` gives each one's offset."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is np.ndarray:
        return ["array", value.dtype.str, arrays.setdefault(value.tobytes(), sum(map(len, arrays))), *value.shape]
    if kind in (dict, list, tuple):
        parts: Iterable[Any] = chain.from_iterable(value.items()) if kind is dict else value
    elif isinstance(value, np.generic):
        return value.item()
    else:
        parts = _FIELDS[kind](value)
    flat = [kind.__name__]
    for part in parts:
        flat.append(part if type(part) in _PLAIN else _flat(part, arrays))
    return flat


def decoded(data: bytes) -> Any:
    offset = data.index(b"\n") + 1

    def built(flat: list[Any]) -> Any:
        kind = flat[0]
        if kind == "array":
            return np.frombuffer(data, flat[1], math.prod(flat[3:]), offset + flat[2]).reshape(flat[3:]).copy()
        parts = [built(part) if type(part) is list else part for part in flat[1:]]
        if kind == "dict":
            return dict(zip(parts[::2], parts[1::2], strict=True))
        return parts if kind == "list" else tuple(parts) if kind == "tuple" else _RECORDS[kind](*parts)

    flat = json.loads(data[:offset])
    return built(flat) if type(flat) is list else flat
