"""Running a job over a range of replicates.

Sums are always formed in one order: blocks first, then neighbours in a binary tree. So however the work is cut
up, put off or resumed, the result has the same bytes.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from riskstudy.core.randomness import watching_globals
from riskstudy.core.types import Array
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.decisions.incidents import Incidents
from riskstudy.engine.job import BoundRule, Job
from riskstudy.engine.reductions.base import Reduced
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.draws import batches, streams_for, windows
from riskstudy.engine.samplers.streams import Streams
from riskstudy.engine.scoring.importance import reweight_near_pole
from riskstudy.engine.scoring.measures import ERROR, SQUARED_ERROR, SUCCEEDED, TRUE_VALUE
from riskstudy.engine.scoring.moments import known_apart_from
from riskstudy.engine.scoring.scorer import decisions_of, losses_of, material_of
from riskstudy.engine.sums.running_sums import RunningSums
from riskstudy.engine.sums.scores import Scores
from riskstudy.engine.sums.successes import unpacked
from riskstudy.engine.watch import show_cell

T = TypeVar("T")


def simulate(job: Job, start: int, size: int, total: int) -> list[RunningSums] | list[Scores]:
    """Each cell's result on the `size` replicates from `start`, or those of them that are below `total`.

    `size` is a power of two that divides `start`, and at least the job's `min_chunk`. Less than a block gives scores.
    """

    def attempt() -> list[RunningSums] | list[Scores]:
        streams = streams_for(job.scenario, job.truths[0])
        if size < job.block:
            return _block(job, streams, start, min(start + size, total), lambda scores: scores)
        return _tree(job, streams, start, size, total)

    def forget_decisions() -> None:
        for cell in job.cells:
            cell.bound_rule.tables.clear()

    with steady_arithmetic():
        return watching_globals(attempt, forget_decisions)


def _tree(job: Job, streams: Streams, start: int, size: int, total: int) -> list[RunningSums]:
    if size == job.block:
        return _block(job, streams, start, min(start + size, total), Scores.running_sums)
    middle = start + size // 2
    first = _tree(job, streams, start, size // 2, total)
    if middle >= total:
        return first
    return [a + b for a, b in zip(first, _tree(job, streams, middle, size // 2, total), strict=True)]


def _block(job: Job, streams: Streams, start: int, stop: int, finish: Callable[[Scores], T]) -> list[T]:
    """Score every cell on replicates within one block, finishing each while its values are still in the cache."""
    scenario, min_chunk = job.scenario, job.min_chunk
    layout: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    scenarios = list(map(job.scenario_of, job.cells))
    own = {cell.bound_rule: each for cell, each in zip(job.cells, scenarios, strict=True)}
    steps = {bound_rule: bound_rule.step(each) for bound_rule, each in own.items()}
    for position, (point, bound_rule) in enumerate(job.cells):
        layout[steps[bound_rule]][id(job.truths[point])].append(position)
    pieces: dict[int, list[Scores]] = defaultdict(list)
    finished: dict[int, T] = {}
    for step, points in layout.items():
        for low, high, calls in windows(start, stop, step, min_chunk, scenario.model):
            noise = streams.window(low, high)
            for positions in points.values():
                whole = DataSets(scenario, job.truths[job.cells[positions[0]].point], noise)
                for first, last, draws in batches(whole, streams, low, calls):
                    by_scenario = {scenario: draws}
                    for position in positions:
                        bound_rule, scored = job.cells[position].bound_rule, scenarios[position]
                        if scored not in by_scenario:
                            by_scenario[scored] = draws if isinstance(draws, str) else draws.scored_in(scored)
                        drawn = by_scenario[scored]
                        show_cell(job.cells[position])
                        pieces[position].append(
                            Scores(last - first, {}, {("data", drawn): Incidents(last - first, first)})
                            if isinstance(drawn, str)
                            else score(bound_rule, drawn, first)
                        )
                        if last == stop:
                            finished[position] = finish(Scores.join(pieces.pop(position)))
    return [finished[position] for position in range(len(job.cells))]


def score(bound_rule: BoundRule, drawn: DataSets, start: int) -> Scores:
    """What `bound_rule` scores on the `drawn` data sets, the first of which is replicate `start`."""
    scenario, scores = drawn.scenario, None
    for reduction, positions in bound_rule.passes.items():
        reduced = decisions_of(bound_rule, reduction, drawn)
        reduced = reduced.by_replicate(drawn) if scenario.keep else reduced
        material = material_of(scenario, reduced)
        losses = losses_of(scenario, reduced, positions)
        reweight_near_pole(losses, bound_rule, reduction, drawn)
        if ERROR in material and scenario.squared_error_weights.get(0) == 1:
            material[SQUARED_ERROR] = losses[0]
        if scores is None:
            log = (reduced.attempted or reduced.decisions).log(
                start, reduced.repeats.index if reduced.repeats else None
            )
            known = {} if start else known_apart_from(bound_rule, drawn)
            kept = _to_keep(reduced, drawn.target_per_row) if scenario.keep else {}
            scores = Scores(drawn.noise.size, {}, log, known, kept, reduced.repeats, bound_rule.light_tailed)
            if scenario.records_successes:
                scores.values |= reduced.decisions.blanked({SUCCEEDED: np.ones(reduced.decisions.count)})
        scores.values |= losses | material
    assert scores
    if bound_rule.scored_on is not None:
        return scores.only(unpacked(bound_rule.scored_on, start, scores.count))
    return scores


def _to_keep(reduced: Reduced, target_per_row: bool) -> dict[str, Array]:
    """What `keep` saves: each part, with NaN where the rule failed, and the target if each row has its own."""
    decisions = reduced.decisions
    kept = {name: np.array(part, dtype=float) for name, part in decisions.parts.items() if name != "predictive"}
    if decisions.notes:
        failed = decisions.failed
        kept = {name: np.where(failed, np.nan, part.T).T for name, part in kept.items()}
    kept |= {TRUE_VALUE: np.asarray(reduced.target, dtype=float)} if target_per_row else {}
    return {name: part.reshape(len(part), -1) if part.ndim > 2 else part for name, part in kept.items()}
