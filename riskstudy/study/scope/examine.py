"""How far each `dominates` verdict holds: by an argument if there is one, and else by the search."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskstudy.analysis.paths import is_number, size_of
from riskstudy.analysis.radial import EVALUATIONS
from riskstudy.core.reads import recorded
from riskstudy.core.types import Array
from riskstudy.engine.job import BoundRule
from riskstudy.study.cache.cells import Cache
from riskstudy.study.cache.names import summary
from riskstudy.study.planning.design_points import DesignPoint
from riskstudy.study.planning.plan import Key, Plan
from riskstudy.study.running.estimate import Estimate
from riskstudy.study.scope.arguments import Answer, Question, answers
from riskstudy.study.scope.duels import Claim, Duel, Space, claims_of
from riskstudy.study.scope.search import REGIONS, Searched, search
from riskstudy.study.tables.run import Run
from riskstudy.study.workers.recovery import call_apart

_MOST_VERDICTS = 2048
"""How many are examined by default. Those that involve the reference go first."""
_COLUMNS = ["scope", "fails_at", "fails_by", "grounds", "checked", "excess", "inside"]


def examine(
    run: Run, cells: pd.DataFrame, estimate: Estimate, cache_file: Path | None, verdicts: pd.DataFrame
) -> pd.DataFrame:
    """The `Examine` of a run's `cells`. `estimate` runs a plan as the study was run, on its workers and cache."""
    challenge, reference = run.plan.config.challenge, cells.reference.to_numpy()
    order = np.argsort(~(reference[verdicts.cell] | reference[verdicts.rival_cell]), kind="stable")
    chosen = verdicts.take(order if challenge else order[:_MOST_VERDICTS])
    claims = list(claims_of(run, cells, chosen))
    argued = argue(run, claims, cache_file)
    unproven = [claim for claim in claims if not all(argued[duel].argument for duel in claim)]
    wanted = unproven and challenge is not False
    searched = search(run, unproven, estimate, bool(challenge), hints_for(run, argued)) if wanted else {}
    rows = [_row(claim, [argued[duel] for duel in claim], searched.get(claim)) for claim in claims]
    table = pd.DataFrame(rows, chosen.index, _COLUMNS, dtype=object).reindex(verdicts.index)
    return table.assign(scope=table.scope.fillna("grid"), inside=table.inside.notna())


def argue(run: Run, claims: Sequence[Claim], cache_file: Path | None = None) -> dict[Duel, Answer]:
    """What the arguments say of each duel. What they say of users' functions, which may be slow, is cached."""
    plan, found = run.plan, {duel: Answer() for claim in claims for duel in claim}
    duels = [duel for duel in found if _worth_arguing(run, duel)]
    costly = {duel for duel in duels if any(each.rule.function for each in duel.rules)}
    if not (cache_file and costly):
        return found | _answered(plan, duels)
    with Cache(cache_file, plan.depends.files(plan.config.depends), plan.reads, prune=False) as stored:
        known = {duel: answer for duel in costly if (answer := _recalled(stored, duel))}
        new = _answered(plan, [duel for duel in duels if duel not in known])
        for duel in costly.intersection(new):
            for key, label in _places(stored, duel):
                stored.keep_record(key, label, list(new[duel]))
    return found | known | new


def _answered(plan: Plan, duels: Sequence[Duel]) -> dict[Duel, Answer]:
    """Users' functions are run apart whenever the study runs them so. Duels that end in an error are left out."""
    found: dict[Duel, Answer] = {}
    groups: dict[tuple[bool, float | None], list[Duel]] = defaultdict(list)
    for duel in duels:
        apart = plan.isolated and any(each.rule.function for each in duel.rules)
        groups[apart, max((each.timeout for each in duel.rules if each.timeout), default=None)].append(duel)
    for (apart, timeout), own in groups.items():
        questions = [Question(duel.scenario, duel.loss, *duel.rules) for duel in own]
        with suppress(Exception):  # The rules are given data that the study would never draw.
            if apart:
                given = call_apart(answers, (questions,), timeout, plan.name, plan.reads)
            else:
                given = recorded(plan.reads, answers, questions)
            found |= zip(own, given, strict=True)
    return found


def _places(stored: Cache, duel: Duel) -> list[tuple[Key, str]]:
    """An answer is stored once for each rule, so that it lapses when anything that either has read changes."""
    keys = [Key(duel.grid[0], rule) for rule in duel.rules]
    names = [stored.names.of(key) for key in keys]
    label = " ".join([*(name.decisions for name in names), names[0].losses[duel.loss], summary([duel.risks])])
    return [(key, f"argument {side} {label}") for side, key in enumerate(keys)]


def _recalled(stored: Cache, duel: Duel) -> Answer | None:
    own, other = (stored.record(key, label) for key, label in _places(stored, duel))
    return Answer(*own) if own and other else None


def _worth_arguing(run: Run, duel: Duel) -> bool:
    """Whether an argument may apply, and would not call a looped function more often than the study did."""
    if not duel.symmetric:
        return all(each.tabulated for each in duel.rules) or all(each.rule.linear for each in duel.rules)
    config = run.plan.config
    affordable = config.challenge or config.most_replications * len(duel.grid) >= EVALUATIONS
    return bool(affordable) or not any(each.rule.looped for each in duel.rules)


def hints_for(run: Run, argued: dict[Duel, Answer]) -> dict[Duel, Array]:
    """For each duel, a θ at which an argument, or else the study's own risks in another setting, show it to be lost."""
    points: dict[BoundRule, list[DesignPoint]] = defaultdict(list)
    for point, rule in run.outcomes:
        if point.prior is None and is_number(point.truth.get("theta")):
            points[rule].append(point)

    @cache
    def worst(winner: BoundRule, loser: BoundRule, loss: int, space: Space) -> Array | None:
        ratios = {}
        for point in points[winner]:
            if (point, loser) in run.outcomes and space.holds(point):
                own, other = (run.outcomes[Key(point, rule)].risks[loss] for rule in (winner, loser))
                if own.lower > other.estimate > 0:
                    ratios[point] = own.estimate / other.estimate
        return np.asarray(max(ratios, key=ratios.__getitem__).truth["theta"]) if ratios else None

    hints = {
        duel: answer.exception if answer.exception is not None else worst(*duel.rules, duel.loss, duel.space)
        for duel, answer in argued.items()
        if not answer.argument
    }
    return {duel: theta for duel, theta in hints.items() if theta is not None}


def _row(claim: Claim, argued: list[Answer], searched: Searched | None) -> dict[str, Any]:
    if all(answer.argument for answer in argued):
        row = {"scope": "everywhere", "grounds": "; ".join(dict.fromkeys(str(answer.argument) for answer in argued))}
        ranges = np.array([answer.lengths for answer in argued if answer.lengths])
        return row | ({"checked": _range("‖y‖", ranges[:, 0].max(), ranges[:, 1].min())} if len(ranges) else {})
    if searched is None:
        return {}
    regions = [region for region in REGIONS if region in searched.findings]
    for region in regions:
        if (finding := searched.findings[region]).fails:
            failure: dict[str, Any] = {"fails_at": finding.attained_at, "fails_by": finding.ratio}
            return failure | (
                {"inside": True, "excess": finding.estimate} if region == "between" else {"scope": "range"}
            )
    row = {"scope": "searched", "grounds": "; ".join(regions)}
    thetas = [point.truth.get("theta") for duel in claim for point in duel.grid]
    if np.isfinite(sizes := [*searched.sizes, *map(size_of, thetas)]).all():
        row["checked"] = _range("‖θ‖" if isinstance(thetas[0], np.ndarray) else "θ", min(sizes), max(sizes))
    return row


def _range(name: str, low: float, high: float) -> str:
    return f"{name} {low:.4g} to {high:.4g}"
