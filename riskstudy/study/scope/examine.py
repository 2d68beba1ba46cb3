"""How far each `dominates` verdict holds: by an argument if there is one, and else by the search."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskstudy.analysis.paths import is_number, size_of
from riskstudy.core.types import Array
from riskstudy.engine.job import BoundRule
from riskstudy.study.planning.design_points import DesignPoint
from riskstudy.study.planning.plan import Key
from riskstudy.study.running.estimate import Estimate
from riskstudy.study.scope.argue import argue
from riskstudy.study.scope.arguments import Answer
from riskstudy.study.scope.duels import Claim, Duel, Space, claims_of
from riskstudy.study.scope.search import REGIONS, Searched, search
from riskstudy.study.tables.run import Run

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
