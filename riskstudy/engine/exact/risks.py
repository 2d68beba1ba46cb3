"""From a job to its exact risks, measures and failures."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.randomness import watching_globals
from riskstudy.core.types import Array, Params
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.decisions.incidents import Incidents, Log
from riskstudy.engine.exact.expectations import NEGLIGIBLE, Expectations, domain_for
from riskstudy.engine.exact.improper import integrated_risk
from riskstudy.engine.formulas import formula
from riskstudy.engine.job import BoundRule, Cell, Job
from riskstudy.engine.risk import WORST_FIRST, Risk, Status
from riskstudy.engine.samplers.data_sets import DataSets
from riskstudy.engine.samplers.streams import any_noise
from riskstudy.engine.scenario import Scenario
from riskstudy.engine.scoring.far_out import infinite_far_out
from riskstudy.engine.scoring.measures import Channel
from riskstudy.engine.scoring.probes import probe
from riskstudy.engine.sums.bands import as_infinite
from riskstudy.engine.sums.running_sums import RunningSums, Sums
from riskstudy.models.protocols import largest_count_of
from riskstudy.numerics.panels import Bounded
from riskstudy.priors.joint import Independent

_FORMULA_ERROR = 1e-9
_ROUNDING = 1e-12
"""A share of the risk that allows for the rounding of the rule and the loss."""
_NUMERICAL_RULE = 1e-8
"""The same for a built-in rule that searches or integrates, whose decisions are only so accurate."""
_UNSETTLED = 0.05


def require_exact(scenario: Scenario, bound_rule: BoundRule, truths: Sequence[Params]) -> None:
    """Refuse, with the reason, a bound rule whose risk neither a formula nor quadrature can give."""
    if scenario.sees or scenario.model.drawn_parameters:
        seen = ", ".join(sorted(scenario.sees or scenario.model.drawn_parameters))
        raise InputError(f'method = "exact" cannot apply: the target or a loss reads {seen}. Leave out "method".')
    if scenario.prior and not scenario.prior.proper:
        scenario, truths = replace(scenario, prior=None), [scenario.stand_in_truth()]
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
    if scenario.prior and not scenario.prior.proper:
        return [_under_improper_prior(scenario, bound_rule) for _ in positions]
    work = Expectations(scenario, bound_rule, [job.truths[job.cells[position].point] for position in positions])
    diverging = cache(partial(_diverging, job, bound_rule, positions))
    by_loss = [
        _known(job, bound_rule, positions, loss) or _integrated(work, loss, diverging)
        for loss in range(len(scenario.losses))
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


def _diverging(job: Job, bound_rule: BoundRule, positions: list[int]) -> list[set[int]]:
    """For each cell, the losses that grow too fast in some tail, farther out than quadrature goes."""
    scenario, noise = job.scenario, any_noise(1)
    summed = largest_count_of(scenario.model) is not None and not scenario.prior
    losses = range(0 if summed else len(scenario.losses))
    cells = (DataSets(scenario, job.truths[job.cells[position].point], noise) for position in positions)
    return [
        {loss for loss, seen in probe(bound_rule, cell, losses, rays=False).items() if seen.infinite}
        | infinite_far_out(bound_rule, cell)
        for cell in cells
    ]


def _under_improper_prior(scenario: Scenario, bound_rule: BoundRule) -> tuple[list[Risk], RunningSums]:
    """The risk at fixed θ, integrated against the prior's density."""
    assert isinstance(scenario.prior, Independent)
    ((name, prior),), others = scenario.prior.scalar_priors.items(), scenario.prior.fixed
    fixed, logs, statuses = replace(scenario, prior=None), list[Log](), set[Status]()

    def risk_at(loss: int, values: Array) -> Bounded:
        truths = tuple({**others, name: value} for value in values.tolist())
        job = Job(fixed, truths, tuple(Cell(point, bound_rule) for point in range(len(truths))))
        cells = _of_bound_rule(job, bound_rule, list(range(len(truths))), measures=False)
        logs.extend(running_sums.log for _, running_sums in cells if running_sums.log and not logs)
        statuses.update(risks[loss].status for risks, _ in cells)
        estimates, uppers = np.array([[risks[loss].estimate, risks[loss].upper] for risks, _ in cells]).T
        return Bounded(np.where(np.isnan(estimates), 0, estimates)[None], np.nan_to_num(uppers - estimates)[None])

    found = []
    for position, loss in enumerate(scenario.losses):
        statuses.clear()
        landmarks = np.append(0.0, np.ravel(getattr(loss, "null", None) or []))
        value, error = integrated_risk(partial(risk_at, position), prior, landmarks[np.isfinite(landmarks)])
        # A risk of zero at every node may only mean that its peak lies between them.
        risk = _risk(value, error if 0 <= error < _UNSETTLED * abs(value) else np.inf, loss.nonnegative)
        if (worst := min(statuses, key=WORST_FIRST.index)) in ("failed", "skipped"):
            risk = Risk(worst, 0, int(worst == "failed"))
        elif worst == "conditional":
            risk.status, risk.failures = worst, 1
        found.append(risk)
    return found, RunningSums(0, {}, logs[0] if logs else {})


def _integrated(work: Expectations, loss: int, diverging: Callable[[], list[set[int]]]) -> list[Risk]:
    means, stated = work.of_loss(loss), work.scenario.losses[loss]
    if work.gives and not stated.fits(work.gives):
        return [Risk("skipped", 0) for _ in work.cells]
    found = []
    for infinite, mean, error, lost in zip(diverging(), *(part[0].tolist() for part in means), strict=True):
        if lost > NEGLIGIBLE and not (work.bound_rule.drop_failures and lost < 1 - NEGLIGIBLE):
            found.append(Risk("failed", 0, 1))
            continue
        mean = np.inf if loss in infinite else mean
        error += (_NUMERICAL_RULE if work.bound_rule.rule.batch else _ROUNDING) * abs(mean)
        # An integral that is still this far from settled may have no value at all.
        error = np.inf if error > _UNSETTLED * abs(mean) + NEGLIGIBLE and not stated.penalty else error
        found.append(_risk(mean / (1 - lost), error / (1 - lost), stated.nonnegative))
        if lost > NEGLIGIBLE:
            found[-1].status, found[-1].failures = "conditional", 1
    return found
