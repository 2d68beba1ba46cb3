"""From running sums to a risk with an honest 95% band."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from riskstudy.core.types import Array
from riskstudy.engine.decisions.incidents import failures_in
from riskstudy.engine.job import Job
from riskstudy.engine.risk import Checkpoint, Risk, Status
from riskstudy.engine.sums.means import Means, means
from riskstudy.engine.sums.running_sums import RunningSums, Sums, group_sizes
from riskstudy.engine.sums.tails import unseen

ALPHA = 0.05
"""One minus the confidence of every band and verdict."""


class _Mean(NamedTuple):
    n: int
    mean: float
    error: float
    lower: float
    upper: float
    influence: Array


def risks(job: Job, all_running_sums: Sequence[RunningSums]) -> list[list[Risk]]:
    """The risk of each cell under each loss."""
    scenario, total = job.scenario, all_running_sums[0].count
    losses = range(len(scenario.losses))
    absent = Sums.absent(total)
    with np.errstate(all="ignore"):
        all_sums = [running_sums.sums.get(loss, absent) for running_sums in all_running_sums for loss in losses]
        found = iter(_with_bands(means(all_sums, group_sizes(total), scenario.scrambles), total))
        return [
            [_risk(job, cell, loss, running_sums, next(found)) for loss in losses]
            for cell, running_sums in enumerate(all_running_sums)
        ]


def _with_bands(found: Means, total: int) -> list[_Mean]:
    """Student's band, widened by Hall's (1992) correction for skewness."""
    mean, error, influence = found.mean, found.error, found.influence[:, :total]
    t = stats.t.isf(ALPHA / 2, np.where(found.by_parts, found.parts, found.count) - 1)
    standardised = influence / np.sqrt(np.vecdot(influence, influence))[:, None]
    skew = np.nan_to_num(np.vecdot(standardised * standardised, standardised))
    lower = mean - error * np.maximum(t, _hall(t, skew))
    upper = mean + error * np.maximum(t, _hall(t, -skew))
    columns = (found.count.astype(int), mean, error, lower, upper)
    return list(map(_Mean, *(column.tolist() for column in columns), influence))


def _hall(t: Array, skew: Array) -> Array:
    """The studentised mean that Hall's cubic transformation maps to `t`, given the skewness of the mean."""
    shifted = t - skew / 6
    root = np.cbrt(1 + skew * shifted)
    return np.asarray(3 * shifted / (root**2 + root + 1))


def _risk(job: Job, cell: int, loss: int, running_sums: RunningSums, mean: _Mean) -> Risk:
    bound_rule, total = job.cells[cell].bound_rule, running_sums.count
    failures = failures_in(running_sums.log)
    if loss not in running_sums.sums and failures < total:
        return Risk("skipped", 0)
    risk = Risk("ok", total, failures if bound_rule.fallback and mean.n == total else total - mean.n)
    if mean.n < total:
        if not (bound_rule.drop_failures and mean.n):
            risk.status = "failed"
            return risk
        risk.status = "conditional"
    known = running_sums.known.get(loss)
    risk.exact = known.mean if known else np.nan
    if np.inf in (mean.mean, risk.exact) or (bound_rule.singularity and bound_rule.singularity.infinite[loss]):
        return as_infinite(risk)
    risk.estimate, risk.mcse, risk.lower, risk.upper = mean.mean, mean.error, mean.lower, mean.upper
    if mean.n == 1:
        return risk
    risk.checkpoints[total] = Checkpoint(mean.mean, mean.influence)
    sums, stated = running_sums.sums[loss], job.scenario.losses[loss]
    independent = job.scenario.method != "sobol"
    risk.penalty = stated.penalty or _apparent_penalty(sums, mean, stated.wraps_function)
    if risk.penalty and (independent or not risk.mcse):
        risk.lower, risk.upper = _binomial_band(mean, risk.penalty)
    if known and (independent or not risk.mcse):
        # The true variance allows for outcomes too rare to have been drawn.
        risk.mcse = float(np.sqrt(known.variance / total))
        reach = -special.ndtri(ALPHA / 2) * risk.mcse
        if not risk.penalty:
            risk.lower, risk.upper = min(risk.lower, mean.mean - reach), max(risk.upper, mean.mean + reach)
    if not known and (largest := sums.tail(mean.n)) is not None:
        risk.unseen = np.inf if sums.squares == np.inf else unseen(largest, mean.n)
        risk.upper = max(risk.upper, mean.mean + risk.unseen)
    if risk.unseen == np.inf:
        risk.status = "heavy_tail" if risk.status == "ok" else risk.status
        risk.lower, risk.upper = _floor(sums, mean, risk.lower), np.inf
    if stated.nonnegative:
        risk.lower = max(risk.lower, 0.0)
    return risk


def as_infinite(risk: Risk) -> Risk:
    status: Status = "conditional" if risk.status == "conditional" else "infinite"
    return Risk(status, risk.replications, risk.failures, np.inf, np.nan, np.inf, np.inf, risk.exact)


def _apparent_penalty(sums: Sums, mean: _Mean, users_own: bool) -> float:
    """The one non-zero value of a user's loss, if it has just one. If all were zero, 1 is the usual penalty."""
    if not users_own:
        return 0.0
    if sums.squares == 0:
        return 1.0
    penalty = sums.squares / sums.groups.sum()
    events = sums.groups / penalty
    two_valued = penalty > 0 and np.allclose(events, events.round(), rtol=0, atol=1e-6)
    return float(penalty) if two_valued else 0.0


def _binomial_band(mean: _Mean, penalty: float) -> tuple[float, float]:
    """The band of Clopper and Pearson (1934), which has width even with no events."""
    events = min(mean.mean / penalty, 1.0) * mean.n
    misses = mean.n - events
    lower = special.betaincinv(events, misses + 1, ALPHA / 2) if events > 0 else 0.0
    upper = special.betaincinv(events + 1, misses, 1 - ALPHA / 2) if misses > 0 else 1.0
    return penalty * float(lower), penalty * float(upper)


def _floor(sums: Sums, mean: _Mean, lower: float) -> float:
    """A lower bound that a few huge losses cannot spoil: capping the losses can only lower their mean."""
    if sums.largest is None or not np.isfinite(mean.error):
        return -np.inf
    top = np.sort(sums.largest)[-max(2, min(10, mean.n // 10)) :]
    capped = mean.mean - (top - top[0]).sum() / mean.n
    squares = max(sums.squares - top @ top, 0) + len(top) * top[0] ** 2
    if sums.squares > 1e12 * squares:
        return lower
    error = np.sqrt(max(squares / mean.n - capped**2, 0) / (mean.n - 1))
    return max(lower, float(capped - -special.ndtri(ALPHA / 2) * error))
