"""Grouping a plan's cells into jobs, so that cells which can share their noise do."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import TypeAlias

from riskstudy.engine.job import Cell, Contender, Job
from riskstudy.study.planning.plan import Entry
from riskstudy.study.planning.sites import Site

Key: TypeAlias = tuple[Site, Contender]
"""What a cell's risk depends on. Entries with the same key share one cell."""

_MOST_CELLS = 128
_LONGEST_GRAIN = 2.0
"""Seconds that the smallest task of a job should stay under."""
_SLOW_BATCH = 0.25
"""The seconds to allow for one batch of a built-in rule that calls itself slow."""


def jobs_for(entries: Iterable[Entry]) -> dict[Job, list[Key]]:
    """The jobs, each with the key of each of its cells."""
    return jobs_of(dict.fromkeys((entry.site, entry.contender) for entry in entries))


def jobs_of(keys: Iterable[Key]) -> dict[Job, list[Key]]:
    groups: dict[Hashable, list[Key]] = defaultdict(list)
    shapes: dict[Contender, Hashable] = {}
    for key in keys:
        scenario, contender = key[0].scenario, key[1]
        if contender not in shapes:
            shapes[contender] = scenario, contender.block(scenario), contender.grain(scenario), contender.timeout
        groups[shapes[contender]].append(key)
    return {job_of(chunk): chunk for group in groups.values() for chunk in _chunks(group)}


def job_of(keys: list[Key]) -> Job:
    points = {site: point for point, site in enumerate(dict.fromkeys(site for site, _ in keys))}
    cells = tuple(Cell(points[site], contender) for site, contender in keys)
    return Job(keys[0][0].scenario, tuple(site.truth for site in points), cells)


def _chunks(keys: list[Key]) -> Iterator[list[Key]]:
    chunk: list[Key] = []
    seconds = 0.0
    for key in keys:
        contender = key[1]
        # A trial on a few data sets says little about a whole batch.
        cost = contender.seconds if contender.rule.looped else _SLOW_BATCH * bool(contender.rule.batch)
        cost *= contender.route != "table"
        if chunk and (len(chunk) == _MOST_CELLS or seconds + cost > _LONGEST_GRAIN):
            yield chunk
            chunk, seconds = [], 0.0
        chunk.append(key)
        seconds += cost
    yield chunk
