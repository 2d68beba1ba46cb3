"""From a job to its exact risks, measures and failures."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.randomness import watching_globals
from riskstudy.core.types import Params
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.decisions.incidents import Incidents
from riskstudy.engine.exact.expectations import NEGLIGIBLE, Expectations, domain_for
from riskstudy.engine.formulas import formula
from riskstudy.engine.job import BoundRule, Cell, Job
from riskstudy.engine.risk import Risk
from riskstudy.engine.scenario import Scenario
from riskstudy.engine.scoring.measures import Channel
from riskstudy.engine.sums.bands import as_infinite
from riskstudy.engine.sums.running_sums import RunningSums, Sums

_FORMULA_ERROR = 1e-9
_ROUNDING = 1e-12
"""A share of the risk that allows for the rounding of the rule and the loss."""
_UNSETTLED = 0.05


def require_exact(scenario: Scenario, bound_rule: BoundRule, truths: Sequence[Params]) -> None:
    """Refuse, with the reason, a bound rule whose risk neither a formula nor quadrature can give."""
    job = Job(scenario, (truths[0],), (Cell(0, bound_rule),))
    with steady_arithmetic():
        for loss in range(len(scenario.losses)):
            try:
                if not _known(job, bound_rule, [0], loss):
                    domain_for(scenario, bound_rule, truths, squared=loss in scenario.squared_error_weights)
            except InputError as error:
                raise InputError(f'method = "exact" cannot apply: {error}') from None


def exact_risks(job: Job) -> list[list[Risk]]:
    """The risk of each cell under each loss. `lower` and `upper` bound the numerical error."""
    return [risks for risks, _ in exact_cells(job, measures=False)]


def exact_cells(job: Job, measures: bool = True) -> list[tuple[list[Risk], RunningSums]]:
    """Each cell's risks, and the running sums of its failures and of the means behind its measures."""
    found: dict[int, tuple[list[Risk], RunningSums]] = {}
    with steady_arithmetic():
        for bound_rule, own in job.positions().items():
            attempt = partial(_of_bound_rule, job, bound_rule, own, measures)
            cells = watching_globals(attempt, bound_rule.tables.clear) if bound_rule.rule.function else attempt()
            found |= dict(zip(own, cells, strict=True))
    return [found[position] for position in range(len(job.cells))]


def _known(job: Job, bound_rule: BoundRule, positions: list[int], loss: int) -> list[Risk]:
    """The risks under one loss, if they need no integral."""
    rule, stated = bound_rule.rule, job.scenario.losses[loss]
    if not rule.function and not stated.fits(rule.gives):
        return [Risk("skipped", 0) for _ in positions]
    if values := formula(job, bound_rule, positions, loss):
        return [_risk(value, _FORMULA_ERROR * abs(value), stated.nonnegative, exact=value) for value in values]
    if bound_rule.singularity and bound_rule.singularity.infinite[loss]:
        return [as_infinite(Risk("ok", 0)) for _ in positions]
    return []


def _risk(value: float, error: float, nonnegative: bool, exact: float = np.nan) -> Risk:
    if not math.isfinite(value):
        return as_infinite(Risk("ok", 0, exact=exact))
    lower = max(value - error, 0.0 if nonnegative else -np.inf)
    return Risk("ok" if error < np.inf else "heavy_tail", 0, 0, value, 0.0, lower, value + error, exact)


def _of_bound_rule(
    job: Job, bound_rule: BoundRule, positions: list[int], measures: bool
) -> list[tuple[list[Risk], RunningSums]]:
    scenario, rule = job.scenario, bound_rule.rule
    work = Expectations(scenario, bound_rule, [job.truths[job.cells[position].point] for position in positions])
    by_loss = [
        _known(job, bound_rule, positions, loss) or _integrated(work, loss) for loss in range(len(scenario.losses))
    ]
    if rule.function and rule.function.draws_globally:
        log = {("error", "it drew random numbers on some data, so it has no exact risk"): Incidents(1, 0)}
        return [([Risk("failed", 0, 1) for _ in by_loss], RunningSums(0, {}, log)) for _ in positions]
    all_sums: list[dict[Channel, Sums]] = [{} for _ in positions]
    measurable = scenario.target.size is None or scenario.coordinates or (rule.gives | work.gives) - {"estimate"}
    if measures and measurable:
        # A formula may have given the risk where nothing can give the measures.
        with suppress(InputError):
            all_sums = work.measures()
    all_running_sums = [RunningSums(0, sums, work.log(cell)) for cell, sums in enumerate(all_sums)]
    return list(zip(map(list, zip(*by_loss, strict=True)), all_running_sums, strict=True))


def _integrated(work: Expectations, loss: int) -> list[Risk]:
    means, stated = work.of_loss(loss), work.scenario.losses[loss]
    if work.gives and not stated.fits(work.gives):
        return [Risk("skipped", 0) for _ in work.cells]
    found = []
    for mean, error, lost in zip(*(part[0].tolist() for part in means), strict=True):
        if lost > NEGLIGIBLE and not (work.bound_rule.drop_failures and lost < 1 - NEGLIGIBLE):
            found.append(Risk("failed", 0, 1))
            continue
        error += _ROUNDING * abs(mean)
        # An integral that is still this far from settled may have no value at all.
        error = np.inf if error > _UNSETTLED * abs(mean) + NEGLIGIBLE and not stated.penalty else error
        found.append(_risk(mean / (1 - lost), error / (1 - lost), stated.nonnegative))
        if lost > NEGLIGIBLE:
            found[-1].status, found[-1].failures = "conditional", 1
    return found
