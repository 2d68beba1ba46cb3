"""Putting a study's duels to the arguments: where it is worth it, apart if users' code must be, and once only."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from riskstudy.analysis.radial import EVALUATIONS
from riskstudy.core.reads import recorded
from riskstudy.study.cache.cells import Cache
from riskstudy.study.cache.names import summary
from riskstudy.study.planning.plan import Key, Plan
from riskstudy.study.scope.arguments import Answer, Question, answers
from riskstudy.study.scope.duels import Claim, Duel
from riskstudy.study.tables.run import Run
from riskstudy.study.workers.recovery import call_apart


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
