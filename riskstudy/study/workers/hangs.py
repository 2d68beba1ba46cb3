"""Saying where a run is, when one call of a user's estimator goes on and on."""

import sys
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager

_LOOK_SECONDS = 10.0
_LOOKS = 3


@contextmanager
def reporting_hangs(calls: Callable[[], Mapping[Hashable, tuple[str, str]]]) -> Iterator[None]:
    """Look at `calls()` now and then, and name once each estimator that stays in one call.

    It gives each call that is under way with no time limit, with its estimator and its cell in words.
    """
    ended = threading.Event()

    def look() -> None:
        looks: dict[Hashable, int] = {}
        named: set[str] = set()
        while not ended.wait(_LOOK_SECONDS):
            now = calls()
            looks = {call: looks.get(call, 0) + 1 for call in now}
            for call, (estimator, cell) in now.items():
                if looks[call] > _LOOKS and estimator not in named:
                    named.add(estimator)
                    print(
                        f"{estimator} has been in one call for over {_LOOKS * _LOOK_SECONDS:g} s{cell}. If it hangs, "
                        'stop the run and set "timeout", which counts such a call as a failure.',
                        file=sys.stderr,
                    )

    threading.Thread(target=look, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
