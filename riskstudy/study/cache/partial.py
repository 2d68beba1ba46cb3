"""A job's results so far, put together from new tasks and from earlier runs, which may have had other losses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from riskstudy.engine.job import Job
from riskstudy.engine.scenario import Scenario, Unscored
from riskstudy.engine.sums.running_sums import RunningSums
from riskstudy.engine.sums.scores import Scores
from riskstudy.engine.sums.tree_reducer import Span, TreeReducer, root_of
from riskstudy.study.planning.plan import Key
from riskstudy.study.workers.tasks import Reason, not_run, why_given_up


class Known(NamedTuple):
    """What need not be run of one cell."""

    spans: dict[Span, Any]
    """Its results on spans that do not overlap, with all the losses that are not in `scored`."""
    scored: dict[int, RunningSums]
    """By position, the losses that are known on every replicate."""


class PartialResults:
    """The results of a job that is to have `total` replications.

    `known` is for each cell. All have the same spans, and the same losses scored.
    """

    def __init__(self, job: Job, keys: list[Key], total: int, known: Sequence[Known]) -> None:
        self.job, self.keys, self.total = job, keys, total
        self.scored = [each.scored for each in known]
        self.reducer = TreeReducer(job.block, total)
        self.saved = set(known[0].spans)
        """The spans that the cache already has."""
        self.given_up: dict[int, Reason] = {}
        for span in known[0].spans:
            self.add(span, [each.spans[span] for each in known])

    def job_to_run(self) -> Job:
        """The job with the known losses left unscored, and the rest where they were."""
        job, scored = self.job, self.scored[0]

        def unscored(scenario: Scenario) -> Scenario:
            losses = tuple(Unscored() if at in scored else loss for at, loss in enumerate(scenario.losses))
            return replace(scenario, losses=losses)

        return job.changed(unscored) if scored else job

    def add(self, span: Span, results: list[Any]) -> None:
        for position, result in enumerate(results):
            if result.log and (reason := why_given_up(result.log)):
                self.given_up[position] = reason
        self.reducer.add(span, results)
        if self.reducer.complete and not self.job.scenario.keep:  # Kept estimates are too large to store twice.
            # The whole is stored too. A rerun reads just that, and a longer run its parts.
            self.reducer.held[root_of(self.job.block, self.total)] = self.reducer.finished()

    def finish(self) -> list[RunningSums]:
        """Each cell's sums, once every span is in. A cell that was given up shows no sign of when that was."""
        finished = self.reducer.finished()
        self.reducer.held.clear()
        for cell, scored in enumerate(self.scored):
            if cell in self.given_up:
                finished[cell] = not_run(self.total, self.given_up[cell])
            elif scored:
                losses = [(scored.get(at, finished[cell]), {at: at}) for at in range(len(self.job.scenario.losses))]
                finished[cell] = gathered([(finished[cell], {}), *losses])
                scored.clear()
        return finished


def gathered(sources: Sequence[tuple[Any, Mapping[int, int]]]) -> Any:
    """One cell's sums or scores, from several of the same replicates. No loss's sums depend on another's.

    With each source comes a map from the positions of the losses that it is to give to those at which it has them.
    The first source gives all but the losses.
    """
    first = sources[0][0]
    moves = [(result, now, then) for result, own in sources for now, then in own.items()]

    def channels(field: str) -> dict[Any, Any]:
        losses = {now: held[then] for result, now, then in moves if then in (held := getattr(result, field))}
        return losses | {name: each for name, each in getattr(first, field).items() if isinstance(name, str)}

    if isinstance(first, Scores):
        light = tuple(now for result, now, then in moves if then in result.light_tailed)
        return replace(first, values=channels("values"), known=channels("known"), light_tailed=light)
    return replace(first, sums=channels("sums"), known=channels("known"))
