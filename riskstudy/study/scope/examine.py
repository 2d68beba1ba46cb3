"""How far each `dominates` verdict holds: by an argument if there is one, and else by the search."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from riskstudy.analysis.paths import size_of
from riskstudy.analysis.radial import EVALUATIONS
from riskstudy.study.scope.arguments import Answer, Question, answers
from riskstudy.study.scope.duels import Claim, Duel, claims_of
from riskstudy.study.scope.off_grid import Estimate
from riskstudy.study.scope.search import REGIONS, Searched, search
from riskstudy.study.tables.run import Run
from riskstudy.study.workers.recovery import call_apart

_MOST_VERDICTS = 2048
"""How many are examined by default. Those that involve the reference go first."""
_COLUMNS = ["scope", "fails_at", "fails_by", "grounds", "checked", "excess", "inside"]


def examine(run: Run, cells: pd.DataFrame, estimate: Estimate, verdicts: pd.DataFrame) -> pd.DataFrame:
    """The `Examine` of a run's `cells`. `estimate` runs a plan as the study was run, on its workers and cache."""
    challenge, reference = run.plan.config.challenge, cells.reference.to_numpy()
    order = np.argsort(~(reference[verdicts.cell] | reference[verdicts.rival_cell]), kind="stable")
    chosen = verdicts.take(order if challenge else order[:_MOST_VERDICTS])
    claims = list(claims_of(run, cells, chosen))
    argued = argue(run, claims)
    unproven = [claim for claim in claims if not all(argued[duel].argument for duel in claim)]
    wanted = unproven and challenge is not False
    searched = search(run, unproven, estimate, bool(challenge), hints_in(argued)) if wanted else {}
    rows = [_row(claim, [argued[duel] for duel in claim], searched.get(claim)) for claim in claims]
    table = pd.DataFrame(rows, chosen.index, _COLUMNS, dtype=object).reindex(verdicts.index)
    return table.assign(scope=table.scope.fillna("grid"), inside=table.inside.notna())


def argue(run: Run, claims: Sequence[Claim]) -> dict[Duel, Answer]:
    """What the arguments say of each duel. Users' functions are run apart whenever the study runs them so."""
    plan, found = run.plan, {duel: Answer() for claim in claims for duel in claim}
    groups: dict[tuple[bool, float | None], list[Duel]] = defaultdict(list)
    for duel in filter(lambda duel: _worth_arguing(run, duel), found):
        apart = plan.isolated and any(each.rule.function for each in duel.rules)
        groups[apart, max((each.timeout for each in duel.rules if each.timeout), default=None)].append(duel)
    for (apart, timeout), duels in groups.items():
        questions = [Question(duel.scenario, duel.loss, *duel.rules) for duel in duels]
        with suppress(Exception):  # The rules are given data that the study would never draw.
            given = call_apart(answers, (questions,), timeout, plan.name, plan.reads) if apart else answers(questions)
            found |= zip(duels, given, strict=True)
    return found


def _worth_arguing(run: Run, duel: Duel) -> bool:
    """Whether an argument may apply, and would not call a looped function more often than the study did."""
    if not duel.symmetric:
        return all(each.tabulated for each in duel.rules) or all(each.rule.linear for each in duel.rules)
    config = run.plan.config
    affordable = config.challenge or config.most_replications * len(duel.grid) >= EVALUATIONS
    return bool(affordable) or not any(each.rule.looped for each in duel.rules)


def hints_in(argued: dict[Duel, Answer]) -> dict[Duel, Any]:
    """The values of θ at which the arguments found duels to be lost."""
    return {duel: answer.exception for duel, answer in argued.items() if answer.exception is not None}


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
