"""A log of failures and warnings that stays small, however many replicates it covers."""

import re
from typing import NamedTuple, TypeAlias

_MOST_MESSAGES = 20
NUMBERS_VARY = " (numbers vary)"
"""Ends a message that stands for others that differ from it only in their numbers."""
FELL_BACK = " (its fallback took its place)"
"""Ends the message of a failure that exact risk logs as a warning, since it has no data sets to count."""
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_NUMBERS = re.compile(rf"\s*{_NUMBER}(?:[\s,]+{_NUMBER})*\s*")


class Incidents(NamedTuple):
    times: int
    first: int
    """The first replicate that it happened on."""


Log: TypeAlias = dict[tuple[str, str], Incidents]
"""What went wrong, by kind and message."""


def failures_in(log: Log) -> int:
    return sum(incidents.times for (kind, _), incidents in log.items() if kind != "warning")


def merged(first: Log, second: Log) -> Log:
    log = dict(first)
    for key, incidents in second.items():
        earlier = log.get(key, Incidents(0, incidents.first))
        log[key] = Incidents(earlier.times + incidents.times, min(earlier.first, incidents.first))
    return log


def message_pattern(message: str) -> str:
    """What a message has in common with those that differ from it only in their numbers."""
    return _NUMBERS.sub("#", message.removesuffix(NUMBERS_VARY))


def _grouped_by_pattern(log: Log) -> Log:
    """`log` with messages that differ only in their numbers counted together, under the earliest of them."""
    alike: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for key in sorted(log, key=lambda key: (log[key].first, key)):
        alike.setdefault((key[0], message_pattern(key[1])), []).append(key)
    grouped = {}
    for keys in alike.values():
        kind, message = keys[0]
        example = message if len(keys) == 1 else message.removesuffix(NUMBERS_VARY) + NUMBERS_VARY
        grouped[kind, example] = Incidents(sum(log[key].times for key in keys), log[keys[0]].first)
    return grouped


def bounded(log: Log) -> Log:
    """`log` with like messages grouped and all but the earliest groups pooled, since a message may quote the data."""
    log = _grouped_by_pattern(log) if len(log) > 1 else log
    if len(log) <= _MOST_MESSAGES:
        return log
    keys = sorted(log, key=lambda key: (log[key].first, key))
    short = {key: log[key] for key in keys[:_MOST_MESSAGES]}
    for key in keys[_MOST_MESSAGES:]:
        short = merged(short, {(key[0], "(other messages)"): log[key]})
    return short
