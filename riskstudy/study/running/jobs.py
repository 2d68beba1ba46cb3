"""Grouping a plan's cells into jobs, so that cells which can share their noise do."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from riskstudy.engine.job import BoundRule, Cell, Job
from riskstudy.engine.samplers.streams import LONG_BLOCK
from riskstudy.study.planning.plan import Entry, Key

_MOST_CELLS, _MOST_IF_SLOW_TO_SCORE = 128, 8
_LONGEST_MIN_CHUNK = 2.0
"""Seconds that the smallest task of a job should stay under."""
_MOST_COORDINATE_VALUES = 2**23
"""How many errors of single coordinates a job may hold while a block is scored."""
_SLOW_BATCH = 0.25
"""The seconds to allow for one batch of a built-in rule that calls itself slow."""


def jobs_for(entries: Iterable[Entry]) -> dict[Job, list[Key]]:
    """The jobs, each with the key of each of its cells."""
    return jobs_of(dict.fromkeys(entry.key for entry in entries))


def jobs_of(keys: Iterable[Key]) -> dict[Job, list[Key]]:
    groups: dict[Hashable, list[Key]] = defaultdict(list)
    shapes: dict[BoundRule, Hashable] = {}
    for key in keys:
        scenario, bound_rule = key.scenario, key.bound_rule
        if bound_rule not in shapes:
            shapes[bound_rule] = (
                key.design_point.drawn_as or scenario,
                bound_rule.block(scenario),
                bound_rule.min_chunk(scenario),
                bound_rule.timeout,
            )
        groups[shapes[bound_rule]].append(key)
    return {job_of(chunk): chunk for group in groups.values() for chunk in _chunks(group)}


def job_of(keys: list[Key]) -> Job:
    """The job of cells that can share their noise."""
    points = {point: position for position, point in enumerate(dict.fromkeys(point for point, _ in keys))}
    cells = tuple(Cell(points[design_point], bound_rule) for design_point, bound_rule in keys)
    scenario = keys[0].scenario
    others = {position: point.scenario for point, position in points.items() if point.scenario is not scenario}
    return Job(scenario, tuple(design_point.truth for design_point in points), cells, others)


def _chunks(keys: list[Key]) -> Iterator[list[Key]]:
    """`keys` in runs that are few and quick enough for one job. Cells that share their calls stay side by side."""
    calls: dict[Hashable, list[Key]] = defaultdict(list)
    for key in keys:
        share = key.bound_rule.rule.share
        calls[(id(key.design_point.truth), share.call) if share and share.call else key].append(key)
    chunk: list[Key] = []
    seconds, held = 0.0, 0
    for together in calls.values():
        bound_rule = together[0].bound_rule
        # A trial on a few data sets says little about a whole batch.
        cost = bound_rule.seconds if bound_rule.rule.looped else _SLOW_BATCH * bool(bound_rule.rule.batch)
        cost *= not bound_rule.tabulated
        values = sum(point.scenario.coordinates * rule.block(point.scenario) for point, rule in together)
        most = _most_cells(together[0])
        too_many = len(chunk) >= most or held + values > _MOST_COORDINATE_VALUES
        if chunk and (too_many or seconds + cost > _LONGEST_MIN_CHUNK):
            yield chunk
            chunk, seconds, held = [], 0.0, 0
        chunk += together
        seconds, held = seconds + cost, held + values
    yield chunk


def _most_cells(key: Key) -> int:
    """A long block of a user's loss may take a while, so its cells are spread over more jobs."""
    own_loss = any(loss.is_users for loss in key.scenario.losses)
    return _MOST_IF_SLOW_TO_SCORE if own_loss and key.bound_rule.block(key.scenario) == LONG_BLOCK else _MOST_CELLS
