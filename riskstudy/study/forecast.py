"""A short pilot of a study: what goes wrong in it, and what the whole run would take."""

import time
import tracemalloc
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.decisions.incidents import Log, failures_in, merged
from riskstudy.engine.job import Job
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.streams import Streams
from riskstudy.engine.sums.running_sums import RunningSums
from riskstudy.engine.sums.tree_reducer import Span
from riskstudy.study.planning.plan import Entry, Key, Plan
from riskstudy.study.running.jobs import jobs_for
from riskstudy.study.running.pools import pool_for
from riskstudy.study.workers.pool import Pool
from riskstudy.study.workers.tasks import ReplicateRange, Task, simulated

_SECONDS = 3.0
"""The pilot stops after this long, once every estimator has been tried."""
_LEAST_SECONDS = 0.1
"""A job's time is scaled up from at least this much of it."""
_BYTES_A_LOSS, _BYTES_A_MEASURE = 4700, 300
"""What a cell holds for each until the tables are written, with its rows in them."""


@dataclass
class Tried:
    """One estimator's part in the pilot."""

    cells: int = 0
    data_sets: int = 0
    log: Log = field(default_factory=dict)
    handled: bool = False
    """Whether `on_failure` says what to do where it fails."""
    example: tuple[Entry, int] | None = None
    """A cell and a replicate on which it failed."""

    @property
    def failures(self) -> int:
        return failures_in(self.log)

    @property
    def warnings(self) -> int:
        return sum(each.times for each in self.log.values()) - self.failures


@dataclass(frozen=True)
class Forecast:
    estimators: dict[str, Tried]
    replications: int
    seconds: float
    """On one core, with nothing cached."""
    stored_bytes: float
    """What is held until the tables are written."""
    working_bytes: float
    """What each worker holds at once."""


def forecast(plan: Plan) -> Forecast:
    total = plan.config.most_replications
    pilot = _Pilot(plan, total)
    jobs = jobs_for(plan.to_run)
    allowed, deadline = max(_SECONDS / len(jobs), _LEAST_SECONDS), np.inf
    order = list(jobs)
    # Jobs are tried in a shuffled order, so that those that fit in the time stand for the rest.
    with pool_for(plan, jobs, workers=1) as pool:
        for position in np.random.default_rng(0).permutation(len(order)):
            job = order[position]
            untried = any(not pilot.tried[pilot.entries[key].rival.label].data_sets for key in jobs[job])
            if untried or time.perf_counter() < deadline:
                spent = pilot.run(pool, job, jobs[job], allowed)
                # Counted back from the end of the first job, so that starting a worker takes none of the time.
                deadline = min(deadline, time.perf_counter() - spent + _SECONDS)
    seconds = stored = 0.0
    for job, keys in jobs.items():
        labels = [pilot.entries[key].rival.label for key in keys]
        seconds += pilot.seconds.get(job) or sum(float(np.mean(pilot.shares[label])) for label in labels)
        stored += sum(pilot.stored[label] for label in labels)
    widest = max(plan.entries, key=lambda entry: entry.design_point.scenario.model.n_values)
    return Forecast(pilot.tried, total, seconds, stored, _working_bytes(widest))


def _working_bytes(entry: Entry) -> float:
    """Twice the most that is allocated while one window of the entry's data sets is drawn: rules work on a copy."""
    scenario, truth = entry.design_point.scenario, entry.design_point.truth
    draws = DataSets(scenario, truth, Streams(scenario.stream_key).window(0, entry.bound_rule.step(scenario)))
    tracemalloc.start()
    try:
        with steady_arithmetic():
            getattr(draws, entry.bound_rule.form)
        return 2 * tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


class _Pilot:
    def __init__(self, plan: Plan, total: int) -> None:
        self.total = total
        self.entries = {entry.key: entry for entry in plan.to_run}
        cells = Counter(entry.rival.label for entry in plan.to_run)
        self.tried = {label: Tried(count) for label, count in cells.items()}
        self.seconds: dict[Job, float] = {}
        self.shares: dict[str, list[float]] = {label: [] for label in cells}
        """The seconds a cell of the jobs that each estimator was in."""
        self.stored: dict[str, float] = {}

    def run(self, pool: Pool, job: Job, keys: list[Key], allowed: float) -> float:
        """Run spans that double in length, and scale up the last. Gives the seconds that they took."""
        done, spent, size, rate = 0, 0.0, job.min_chunk, 0.0
        while done < self.total and (spent < allowed or (done == job.min_chunk and spent < _SECONDS)):
            ((_, outcome),) = pool.each([Task(simulated, job, ReplicateRange(Span(done, size), self.total))])
            taken, count = outcome.seconds, min(size, self.total - done)
            done, spent, rate = done + count, spent + taken, taken / count
            size = done
            for key, result in zip(keys, outcome.results, strict=True):
                entry = self.entries[key]
                self._note(entry, count, result.log)
                channels = result.sums if isinstance(result, RunningSums) else result.values
                own = sum(_BYTES_A_LOSS if isinstance(channel, int) else _BYTES_A_MEASURE for channel in channels)
                kept = sum(values.nbytes for values in result.kept.values()) / count * self.total
                self.stored[entry.rival.label] = max(self.stored.get(entry.rival.label, 0), own + kept)
        self.seconds[job] = spent + rate * (self.total - done)
        for key in keys:
            self.shares[self.entries[key].rival.label].append(self.seconds[job] / len(keys))
        return spent

    def _note(self, entry: Entry, count: int, log: Log) -> None:
        tried = self.tried[entry.rival.label]
        tried.data_sets += count
        tried.log = merged(tried.log, log)
        tried.handled = entry.bound_rule.drop_failures or entry.bound_rule.fallback is not None
        failures = [each.first for (kind, _), each in log.items() if kind != "warning"]
        if failures and tried.example is None:
            tried.example = entry, min(failures)
