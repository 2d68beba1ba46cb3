"""Reproducible randomness for a user's function, wherever it takes it from."""

import random
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import Any, TypeVar

import numpy as np

from riskstudy.core.functions import UserFunction

T = TypeVar("T")
EachRng = Callable[[str], Callable[[int], np.random.Generator]]


def seeded(function: UserFunction, each_rng: EachRng, name: str, calls: int, run: Callable[[Iterable[Any]], T]) -> T:
    """`run(rngs)`, which makes `calls` calls of `function`, taking the next of `rngs` just before each.

    Each is that call's own generator, or None if the function has no `rng`. Seeding the global generators for
    every call is slow, so it starts, and the calls are made again, once the function is seen to use them. The
    caller's global generators are left as they were.
    """

    def rngs() -> Iterable[Any]:
        return map(each_rng(name), range(calls)) if function.names("rng") else repeat(None, calls)

    def seeding_globals() -> Iterator[Any]:
        for source, rng in zip(map(each_rng(f"{name} globals"), range(calls)), rngs(), strict=True):
            words = source.integers(2**32, size=8, dtype=np.uint32)
            np.random.seed(words[:4])  # noqa: NPY002
            random.seed(int.from_bytes(words[4:].tobytes()))
            yield rng

    saved = _global_states()
    try:
        if not function.draws_globally:
            result = run(rngs())
            if _same(saved, _global_states()):
                return result
            function.draws_globally = True
        return run(seeding_globals())
    finally:
        if function.draws_globally or not _same(saved, _global_states()):
            np.random.set_state(saved[0])  # noqa: NPY002
            random.setstate(saved[1])


def _global_states() -> tuple[Any, Any]:
    return np.random.get_state(), random.getstate()  # noqa: NPY002


def _same(first: tuple[Any, Any], second: tuple[Any, Any]) -> bool:
    return bool(first[1] == second[1] and first[0][2:] == second[0][2:] and (first[0][1] == second[0][1]).all())
