"""The risks of all a plan's cells: for a fixed number of replications, or until they are precise enough."""

from dataclasses import dataclass

from riskstudy.engine.bands import risks
from riskstudy.engine.formulas import with_formulas
from riskstudy.engine.job import Job
from riskstudy.engine.risk import Risk
from riskstudy.engine.sobol import sobol_count
from riskstudy.engine.tally import Channel, Sums, Tally
from riskstudy.study.config import Config
from riskstudy.study.jobs import Key, job_of, jobs_for
from riskstudy.study.plan import Plan
from riskstudy.study.progress import Progress
from riskstudy.study.runner import Work, run_all

_FIRST_LOOK = 2**10
"""With `precision`, cells are looked at after this many replications, and after each doubling."""


@dataclass(slots=True)
class Outcome:
    """What one cell came to."""

    risks: list[Risk]
    """One for each loss."""
    tally: Tally
    """Its failures, kept estimates, and the sums behind its measures."""


def estimate(plan: Plan, workers: int | None, progress: Progress) -> dict[Key, Outcome]:
    config = plan.config
    most = _rounded(config, config.max_replications if config.precision else config.replications)
    total = min(_FIRST_LOOK, most) if config.precision else most
    works = {Work(job, total): keys for job, keys in jobs_for(plan.entries + plan.unlisted).items()}
    outcomes: dict[Key, Outcome] = {}
    while works:
        progress.expect(sum(work.left * len(keys) for work, keys in works.items()))
        later: dict[Work, list[Key]] = {}
        for work, tallies in run_all(list(works), workers, progress.advance):
            keys = works[work]
            _record(outcomes, work.job, keys, tallies)
            unsettled = [
                (key, tally)
                for key, tally in zip(keys, tallies, strict=True)
                if total < most and not all(_precise(risk, config.precision or 0) for risk in outcomes[key].risks)
            ]
            if unsettled:
                rest = [key for key, _ in unsettled]
                later[Work(job_of(rest), min(2 * total, most), [tally for _, tally in unsettled])] = rest
        works, total = later, min(2 * total, most)
    return outcomes


def _rounded(config: Config, replications: int) -> int:
    return sobol_count(replications) if config.method == "sobol" else replications


def _record(outcomes: dict[Key, Outcome], job: Job, keys: list[Key], tallies: list[Tally]) -> None:
    for key, tally, own in zip(keys, tallies, with_formulas(job, risks(job, tallies)), strict=True):
        if key in outcomes:
            for risk, earlier in zip(own, outcomes[key].risks, strict=True):
                risk.checkpoints = risk.checkpoints and earlier.checkpoints | risk.checkpoints
        measured: dict[Channel, Sums] = {
            channel: sums for channel, sums in tally.sums.items() if not isinstance(channel, int)
        }
        outcomes[key] = Outcome(own, Tally(tally.count, measured, tally.log, kept=tally.kept))


def _precise(risk: Risk, precision: float) -> bool:
    """Whether more replications are pointless, or the error is small. The band must agree, as errors can mislead."""
    if risk.status in ("failed", "skipped") or risk.estimate == float("inf"):
        return True
    allowed = precision * abs(risk.estimate)
    return risk.mcse <= allowed and risk.upper - risk.lower <= 5 * allowed
