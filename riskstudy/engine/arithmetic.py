"""Floating-point arithmetic that is the same in every process."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _libraries(modules: int) -> ThreadpoolController:
    """The threaded libraries, looked for again whenever the number of imported `modules` has changed."""
    return ThreadpoolController()


@contextmanager
def steady_arithmetic() -> Iterator[None]:
    """One BLAS thread, so that last digits do not depend on the number of workers; and no warnings about inf."""
    with _libraries(len(sys.modules)).limit(limits=1), np.errstate(all="ignore"):
        yield
