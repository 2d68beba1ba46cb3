"""Batches of a user's data sets: a stacked array if they are numeric arrays of one shape, else an object array."""

import copy
import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.functions import UserFunction
from riskstudy.core.types import Array, Params

_PLAIN = (np.ndarray, np.number, np.bool_, int, float, list)
_MOST_NUMBERS = 2**21


def numbers_in(value: Any) -> Array | None:
    """A new array of `value`, if it is a number or an even nest of numbers."""
    try:
        array = np.array(value)
    except ValueError:  # It is ragged.
        return None
    return array if array.dtype.kind in "biufc" else None


def batch_of(data_sets: Iterable[Any]) -> Array:
    # A generator may fill the same array again and again.
    items = [item.copy() if type(item) is np.ndarray else item for item in data_sets]
    kinds = set(map(type, items))
    if type(None) in kinds:
        raise InputError("it returned nothing. End it with `return data`.")
    plain = all(issubclass(kind, _PLAIN) and not issubclass(kind, np.ma.MaskedArray) for kind in kinds)
    stacked = numbers_in(items) if plain else None
    return np.fromiter(items, dtype=object, count=len(items)) if stacked is None else stacked


def split_batch(result: Any, size: int) -> Array:
    """What a vectorized generator returns: an array, a list of data sets, or a tuple or table of those."""
    if isinstance(result, Mapping):
        rows = zip(*(split_batch(part, size) for part in result.values()), strict=True)
        return batch_of(dict(zip(result, row, strict=True)) for row in rows)
    if isinstance(result, tuple):
        return batch_of(zip(*(split_batch(part, size) for part in result), strict=True))
    batch = batch_of(result) if isinstance(result, list) else np.array(result)
    if batch.shape[:1] != (size,):
        raise InputError(
            f"it returned the shape {batch.shape} for size = {size}. Put the data sets along axis 0, "
            "or draw one at a time: drop vectorized = true, or in a class define draw."
        )
    return batch


def stacked(batch: Array) -> Any:
    """A copy of a batch. Data sets that are tuples or dicts become one tuple or dict, with a batch in each place."""
    if batch.dtype == object and batch.ndim == 1:
        kinds = set(map(type, batch))
        if kinds == {tuple} and len(set(map(len, batch))) == 1:
            return tuple(map(_place, zip(*batch, strict=True)))
        if kinds == {dict} and len(set(map(frozenset, batch))) == 1:
            return {key: _place([data[key] for data in batch]) for key in batch[0]}
    return copied(batch)


def _place(values: Sequence[Any]) -> Any:
    absent = any(value is None for value in values)
    return stacked(np.fromiter(values, dtype=object) if absent else batch_of(values))


def copied(value: Any) -> Any:
    """A copy that a user's function may change."""
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.copy(order="K")
    if isinstance(value, np.ndarray) and value.ndim == 1:
        return np.fromiter(map(copied, value), dtype=object, count=len(value))
    return tuple(map(copied, value)) if type(value) is tuple else copy.deepcopy(value)


def repeated(value: Any, size: int) -> Array:
    """A read-only batch with `value` in every row."""
    one = value[None] if isinstance(value, np.ndarray) else np.array([None]) if value is None else batch_of([value])
    return np.broadcast_to(one, (size, *one.shape[1:]))


def count_numbers(data: Any) -> int:
    """How many numbers one data set holds, in containers and objects of any kind. Text counts by its bytes."""
    count, parts, seen = 0, [data], dict[int, Any]()
    while parts:
        part = parts.pop()
        if isinstance(part, str | bytes):
            count += 1 + len(part) // 8
        elif isinstance(part, np.ndarray) and part.dtype == object:
            parts += part.flat
        elif isinstance(shape := getattr(part, "shape", None), tuple):
            count += math.prod(shape)
        elif part is None or isinstance(part, int | float | ModuleType) or callable(part):
            count += 1
        elif isinstance(part, Mapping | tuple | list | set | deque):
            parts += () if id(part) in seen else part.values() if isinstance(part, Mapping) else part
            seen[id(part)] = part
        elif id(part) not in seen:
            seen[id(part)] = part
            parts += [getattr(part, name, None) for name in getattr(part, "__slots__", ())]
            parts.append(getattr(part, "__dict__", ()))
    return count


def blaming(function: UserFunction, run: Callable[[], Any]) -> Any:
    """`run()`, with any error as an `InputError` that names the user's function."""
    try:
        return run()
    except InputError as error:
        raise InputError(f"{function!r}: {error}") from error
    except Exception as error:
        raise InputError(f"{function!r} failed: {type(error).__name__}: {error}") from error


def flattened(
    params: Params, tails: Mapping[str, tuple[int, ...]], least: tuple[int, ...] = ()
) -> tuple[dict[str, Array], tuple[int, ...]]:
    """The parameters in `tails`, which gives each one's own shape, as plain batches; and the shape they came in."""
    fronts = [np.shape(params[name])[: np.ndim(params[name]) - len(tail)] for name, tail in tails.items()]
    shape = np.broadcast_shapes(least, *fronts)
    return {name: np.broadcast_to(params[name], shape + tail).reshape(-1, *tail) for name, tail in tails.items()}, shape


def one_each(call: Callable[..., Any], data: Array, params: Mapping[str, Array], vectorized: bool) -> Array:
    """call(data set, **parameters) for each row of `params`, going through `data` again and again."""
    count, data = len(next(iter(params.values()))), data.view()
    data.flags.writeable = False
    if vectorized:
        step = max(_MOST_NUMBERS // max(data[:1].size, 1), 1)
        pieces = [np.arange(start, min(start + step, count)) for start in range(0, count, step)]
        return np.concatenate([np.empty(0), *(_batch(call, data, params, rows) for rows in pieces)])
    results, data_sets = np.empty(count), list(data)
    for row, values in enumerate(zip(*params.values(), strict=True)):
        try:
            result = call(data_sets[row % len(data)], **dict(zip(params, values, strict=True)))
        except (OverflowError, ZeroDivisionError):  # The search for the tails goes very far out.
            result = np.nan
        if not isinstance(result, float) and (result is None or np.size(result) != 1):
            raise InputError("it should return one number. Sum over the observations.")
        results[row] = result if isinstance(result, float) else np.asarray(result).item()
    return results


def _batch(call: Callable[..., Any], data: Array, params: Mapping[str, Array], rows: Array) -> Array:
    # A batch as long as a data set would let a parameter broadcast along the wrong axis without an error.
    padded = np.append(rows, rows[0]) if len(rows) > 1 and len(rows) in data.shape[1:] else rows
    result = np.asarray(
        call(data[padded % len(data)], **{name: values[padded] for name, values in params.items()}), float
    )
    if result.shape != padded.shape:
        raise InputError(
            f"it returned the shape {result.shape} for a batch of {len(padded)}. Return one number for each data set."
        )
    return result[: len(rows)]
