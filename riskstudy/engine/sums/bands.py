"""From running sums to a risk with an honest 95% band."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from riskstudy.core.types import Array
from riskstudy.engine.decisions.incidents import failures_in
from riskstudy.engine.job import Job
from riskstudy.engine.risk import Checkpoint, Risk, Status
from riskstudy.engine.scoring.moments import Moments
from riskstudy.engine.scoring.probes import Probed
from riskstudy.engine.sums.means import Means, means
from riskstudy.engine.sums.running_sums import RunningSums, Sums, group_sizes, most_unremarkable
from riskstudy.engine.sums.tails import unseen
from riskstudy.numerics.finiteness import BORDER

ALPHA = 0.05
"""One minus the confidence of every band and verdict."""
_NORMAL_REACH = float(-special.ndtri(ALPHA / 2))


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
    t = -special.stdtrit(np.where(found.by_parts, found.parts, found.count) - 1, ALPHA / 2)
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
    moments, probed = (known, None) if isinstance(known, Moments) else (None, known)
    risk.exact = moments.mean if moments else np.nan
    at_pole = bound_rule.singularity and bound_rule.singularity.infinite[loss]
    if np.inf in (mean.mean, risk.exact) or at_pole or (probed and probed.infinite):
        return as_infinite(risk)
    risk.estimate, risk.mcse, risk.lower, risk.upper = mean.mean, mean.error, mean.lower, mean.upper
    if mean.n == 1:
        return risk
    risk.checkpoints[total] = Checkpoint(mean.mean, mean.influence)
    sums, stated = running_sums.sums[loss], job.scenario.losses[loss]
    users_own, constant = stated.is_users, mean.error <= 1e-12 * abs(mean.mean)
    independent = job.scenario.method != "sobol" or not risk.mcse
    risk.few_events = constant or sums.tail(mean.n) is not None
    risk.penalty = stated.penalty or (_apparent_penalty(sums) if users_own else 0.0)
    if risk.penalty and independent:
        risk.lower, risk.upper = _binomial_band(mean, risk.penalty)
    if moments and independent:
        # The true variance allows for outcomes too rare to have been drawn.
        risk.mcse = float(np.sqrt(moments.variance / total))
        if not risk.penalty:
            risk.lower = min(risk.lower, mean.mean - _NORMAL_REACH * risk.mcse)
            risk.upper = max(risk.upper, mean.mean + _NORMAL_REACH * risk.mcse)
    if not moments:
        _allow_for_unseen(risk, sums, mean, probed)
        if constant and not risk.penalty and _size_is_unknown(mean, probed, users_own):
            risk.unseen = np.inf
    if np.inf in (risk.unseen, risk.upper):
        risk.status = "heavy_tail" if risk.status == "ok" else risk.status
        risk.lower, risk.upper = risk.lower if constant else _floor(sums, mean, risk.lower), np.inf
    if stated.nonnegative:
        risk.lower = max(risk.lower, 0.0)
    return holding_exact(risk)


def _allow_for_unseen(risk: Risk, sums: Sums, mean: _Mean, probed: Probed | None) -> None:
    """Extend the band by what losses too rare to have been drawn could add, as the largest ones and the probes show."""
    tail = sums.tail(mean.n)
    largest = most_unremarkable(float(sums.groups.sum()), sums.squares, mean.n) if tail is None else float(tail.max())
    if tail is not None and not (probed and probed.explains(largest, mean.n)):
        finite = probed is not None and probed.vouches_for(largest)
        risk.unseen = np.inf if sums.squares == np.inf else unseen(tail, mean.n, finite=finite, wary=probed is None)
        risk.upper = max(risk.upper, mean.mean + risk.unseen)
    if probed is None:
        return
    # Rare events may lower a loss too, which matters only where the losses drawn are nearly all the same.
    spread = np.sqrt(max(sums.squares / mean.n - mean.mean**2, 0) / mean.n)
    if (short := probed.short_of(mean.mean, mean.n)) > 2 * max(spread, 1e-12 * abs(mean.mean)):
        risk.lower, risk.mcse = risk.lower - short, max(risk.mcse, short / _NORMAL_REACH)
    hidden = np.inf if probed.tail_index >= BORDER else probed.beyond(largest)
    if hidden > (risk.upper - mean.mean) / 4:
        risk.unseen, risk.upper = max(risk.unseen, hidden), risk.upper + hidden
        if risk.mcse < hidden / _NORMAL_REACH < np.inf:
            risk.mcse = hidden / _NORMAL_REACH


def _size_is_unknown(mean: _Mean, probed: Probed | None, users_own: bool) -> bool:
    """Where every loss drawn was the same: whether others are possible, with nothing to say what they add."""
    has_rays = probed is not None and probed.shells is not None
    rises = probed is not None and probed.peak > abs(mean.mean) * (1 + 1e-9)
    return (rises or not has_rays) if users_own and mean.mean == 0 else (rises and not has_rays)


def holding_exact(risk: Risk) -> Risk:
    """`risk`, with its band extended to its exact value if a lack of rare events is why it missed."""
    if not (risk.few_events and np.isfinite(risk.exact)):
        return risk
    if risk.status == "heavy_tail" and risk.mcse <= 1e-12 * abs(risk.estimate):
        # The band was open for want of the size of the rare losses, which the exact value gives.
        risk.status, risk.upper, risk.unseen = "ok", risk.estimate, 0.0
    if not risk.lower <= risk.exact <= risk.upper:
        risk.lower, risk.upper = min(risk.lower, risk.exact), max(risk.upper, risk.exact)
        risk.mcse = max(risk.mcse, abs(risk.exact - risk.estimate) / _NORMAL_REACH)
    return risk


def as_infinite(risk: Risk) -> Risk:
    status: Status = "conditional" if risk.status == "conditional" else "infinite"
    return Risk(status, risk.replications, risk.failures, np.inf, np.nan, np.inf, np.inf, risk.exact)


def _apparent_penalty(sums: Sums) -> float:
    """The one non-zero value that a user's loss took, or 0 if it took none or several."""
    if sums.squares == 0:
        return 0.0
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
    return max(lower, float(capped - _NORMAL_REACH * error))
