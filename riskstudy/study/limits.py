"""The largest study that is accepted. Past any of these it is refused before it starts."""

from riskstudy.core.errors import InputError

MOST_CELLS = 1_000_000
"""Combinations of the factors, times estimators, times losses."""
MOST_RIVALS = 500
MOST_REPLICATIONS = 10**12
MOST_WIDTH = 10**7
"""Numbers in one data set."""
MOST_STORED = 10**8
"""Numbers held for the whole run: true parameter values, or the estimates of `keep`."""


def at_most(count: int, limit: int, what: str, mend: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} is past the limit of {limit:,}. {mend}")
