"""The conditions that batches are computed under: the same arithmetic in every process, and memory that is reused."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache

import numpy as np
from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _libraries(modules: int) -> ThreadpoolController:
    """The threaded libraries, looked for again whenever the number of imported `modules` has changed."""
    return ThreadpoolController()


@cache
def _reuse_freed_memory() -> None:
    """Free one large array, which is never touched and so costs nothing.

    glibc returns freed memory to the system beyond twice the largest block freed so far (see mallopt(3)).
    Left at the size of one batch, that makes each batch fault its temporaries in anew, and can double a study's time.
    """
    np.empty(12 << 20, dtype=np.uint8)


@contextmanager
def steady_arithmetic() -> Iterator[None]:
    """One BLAS thread, so that last digits do not depend on the number of workers; and no warnings about inf."""
    _reuse_freed_memory()
    with _libraries(len(sys.modules)).limit(limits=1), np.errstate(all="ignore"):
        yield
