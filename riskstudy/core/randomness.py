"""Reproducible randomness for a user's function, wherever it takes it from."""

import random
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from itertools import repeat
from typing import Any, TypeVar

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from riskstudy.core.functions import UserFunction

T = TypeVar("T")
EachRng = Callable[[str], Callable[[int], np.random.Generator]]
_watched = ContextVar("watched", default=False)


class _FromState(ISpawnableSeedSequence):
    """Seeds the children of a generator from its present state, where NumPy would count those spawned before."""

    bits: np.random.BitGenerator

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.ones(n_words, dtype=dtype)

    def spawn(self, n_children: int) -> list[Any]:
        return np.random.SeedSequence(self.bits.random_raw(4).tolist()).spawn(n_children)


def reseedable() -> np.random.Generator:
    """A generator whose state is to be set before each use. That fixes its children too, which SciPy's QMC draws on."""
    seeds = _FromState()
    seeds.bits = np.random.SFC64(seeds)  # type: ignore[arg-type]
    return np.random.Generator(seeds.bits)


def watching_globals(attempt: Callable[[], T], start_again: Callable[[], None]) -> T:
    """`attempt()`, with one look at the global generators in place of one around each batch of a user's function.

    If they turn out to have been used, the attempt is made again with every call looked at.
    """
    saved, token = _global_states(), _watched.set(True)
    try:
        result = attempt()
    finally:
        _watched.reset(token)
        used = _restore(saved)
    if not used:
        return result
    start_again()
    return attempt()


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
            words = source.bit_generator.random_raw(4).view(np.uint32)
            np.random.seed(words[:4])  # noqa: NPY002
            random.seed(int.from_bytes(words[4:].tobytes()))
            yield rng

    if _watched.get() and not function.draws_globally:
        return run(rngs())
    saved = _global_states()
    try:
        if not function.draws_globally:
            result = run(rngs())
            if not _restore(saved):
                return result
            function.draws_globally = True
        return run(seeding_globals())
    finally:
        _restore(saved)


def _global_states() -> tuple[Any, Any]:
    return np.random.get_state(), random.getstate()  # noqa: NPY002


def _restore(saved: tuple[Any, Any]) -> bool:
    """Put the global generators back as they were, and say whether they had moved."""
    (numpy_was, python_was), (numpy_is, python_is) = saved, _global_states()
    if python_was == python_is and numpy_was[2:] == numpy_is[2:] and (numpy_was[1] == numpy_is[1]).all():
        return False
    np.random.set_state(numpy_was)  # noqa: NPY002
    random.setstate(python_was)
    return True
