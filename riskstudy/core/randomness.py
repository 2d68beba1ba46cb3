"""Reproducible randomness for a user's function, wherever it takes it from."""

import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import repeat
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.random.mtrand import get_bit_generator, set_bit_generator

T = TypeVar("T")
EachRng = Callable[[str], Callable[[int], np.random.Generator]]
_watched = ContextVar("watched", default=False)


class _Function(Protocol):
    """What seeding needs of a `UserFunction`."""

    draws_globally: frozenset[str]

    def names(self, parameter: str) -> bool: ...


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
    token = _watched.set(True)
    try:
        with globals_kept() as used:
            result = attempt()
    finally:
        _watched.reset(token)
    if not used:
        return result
    start_again()
    return attempt()


def seeded(function: _Function, each_rng: EachRng, name: str, calls: int, run: Callable[[Iterable[Any]], T]) -> T:
    """`run(rngs)`, which makes `calls` calls of `function`, taking the next of `rngs` just before each.

    Each is that call's own generator, or None if the function has no `rng`. Seeding a global generator for every
    call is slow, so it starts, and the calls are made again, once the function is seen to use that one. The
    caller's global generators are left as they were.
    """

    def rngs() -> Iterable[Any]:
        return map(each_rng(name), range(calls)) if function.names("rng") else repeat(None, calls)

    def seeding(libraries: frozenset[str]) -> Iterator[Any]:
        for source, rng in zip(map(each_rng(f"{name} globals"), range(calls)), rngs(), strict=True):
            words = source.bit_generator.random_raw(4)
            if "numpy" in libraries:
                np.random.seed(words[:2].view(np.uint32))  # noqa: NPY002
            if "python" in libraries:
                random.seed(int.from_bytes(words[2:].tobytes()))
            yield rng

    if _watched.get() and not function.draws_globally:
        return run(rngs())
    while True:
        known = function.draws_globally
        with globals_kept() as used:
            result = run(seeding(known) if known else rngs())
        if used <= known:
            return result
        function.draws_globally |= used


@contextmanager
def globals_kept() -> Iterator[set[str]]:
    """Puts NumPy's and Python's global generators back as they were. The set then names those that had moved.

    Meanwhile NumPy's is its default kind, as in a worker, whatever `set_bit_generator` has made it.
    """
    callers_bits, callers_state = get_bit_generator(), _numpy_state()
    bits = callers_bits
    if not isinstance(bits, np.random.MT19937):
        set_bit_generator(bits := np.random.MT19937(0))
    numpy_was = _comparable(callers_state if bits is callers_bits else _numpy_state())
    python_was, moved = random.getstate(), set[str]()
    try:
        yield moved
    finally:
        if get_bit_generator() is not bits or _comparable(_numpy_state()) != numpy_was:
            moved.add("numpy")
        if moved or bits is not callers_bits:
            set_bit_generator(callers_bits)
            np.random.set_state(callers_state)  # noqa: NPY002
        if python_was != random.getstate():
            moved.add("python")
            random.setstate(python_was)


def _numpy_state() -> Any:
    return np.random.get_state(legacy=False)  # noqa: NPY002


def _comparable(state: Any) -> tuple[Any, ...]:
    return state["state"]["key"].tobytes(), state["state"]["pos"], state["has_gauss"], state["gauss"]
