"""Putting a cell's result together from runs that had other losses. No loss's sums depend on another's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from riskstudy.engine.job import Job
from riskstudy.engine.scores import Scores
from riskstudy.losses.base import Loss


class _Unscored(Loss):
    """Holds the place of a loss whose sums are known."""

    def fits(self, parts: Collection[str]) -> bool:
        return False

    def __call__(self, *_: Any) -> Any:
        raise NotImplementedError

    def bayes_action(self, posterior: Any) -> Any:
        raise NotImplementedError


def without_losses(job: Job, positions: Collection[int]) -> Job:
    """`job` with those losses left unscored, and the rest where they were."""
    losses = tuple(_Unscored() if at in positions else loss for at, loss in enumerate(job.scenario.losses))
    return replace(job, scenario=replace(job.scenario, losses=losses)) if positions else job


def gathered(sources: Sequence[tuple[Any, Mapping[int, int]]]) -> Any:
    """One tally, or one lot of scores, from several of the same replicates.

    With each comes a map from the positions that it is to fill to those that it has. The first gives all else.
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
