"""What a reader of the tables needs to know about the study's shape. It is stored in the manifest."""

from dataclasses import dataclass
from typing import Any

from riskstudy.study.plan import Plan
from riskstudy.study.resolve import direction


@dataclass(frozen=True)
class Layout:
    title: str
    factors: dict[str, list[Any]]
    """The levels of each factor of `[grid]`, as the tables show them."""
    space: list[str]
    """The factors that span the parameter space."""
    tuning: list[str]
    """Estimators' own factors, whose columns are empty for other estimators."""
    families: dict[str, str]
    """For each estimator's label, in order, the line of `[estimators]` that it came from."""
    losses: list[str]
    priors: list[str]
    oracles: list[str]
    reference: str
    """The estimator that the table of differences is against."""
    direction: str
    """Which way a vector θ points, in words; empty for a number."""
    directional: dict[str, list[str]]
    """For each loss, the estimators whose risk depends on that direction."""
    target: str
    method: str
    level: float
    tolerance: float
    report: dict[str, Any]
    """The `[report]` table."""

    @property
    def estimators(self) -> list[str]:
        return list(self.families)


def loss_labels(plan: Plan) -> list[str]:
    """A name for each loss that is the same in every setting."""
    scenarios = dict.fromkeys(entry.site.scenario for entry in plan.entries)
    labels = []
    for position in range(len(plan.design.losses)):
        losses = [scenario.losses[position] for scenario in scenarios]
        names = {loss.name for loss in losses}
        kinds = {loss.config_name() for loss in losses}
        label = names.pop() if len(names) == 1 else kinds.pop() if len(kinds) == 1 else "loss"
        labels.append(f"{label} {position + 1}" if label in labels else label)
    return labels


def layout_of(plan: Plan) -> Layout:
    config, design = plan.config, plan.design
    distinct = list({entry.contender: entry for entry in plan.entries}.values())
    present = {entry.rival for entry in distinct}
    families = {rival.label: rival.family for rival in design.rivals if rival in present}
    oracles = list(dict.fromkeys(entry.rival.label for entry in distinct if plan.is_oracle(entry)))
    losses = loss_labels(plan)
    models = [scenario.model for scenario in dict.fromkeys(entry.site.scenario for entry in distinct)]
    truths = [site.truth for site in dict.fromkeys(entry.site for entry in plan.entries)]
    vector = max(models, key=lambda model: model.width)
    way = direction(vector, config.truth, truths) if config.truth else ""
    directional: dict[str, dict[str, None]] = {label: {} for label in losses}
    for entry in distinct if way else ():
        rule, scenario = entry.contender.rule, entry.site.scenario
        for label, loss in zip(losses, scenario.losses, strict=True):
            if not ((rule.radial or rule.equivariant) and loss.squared_error_weight(1) is not None):
                directional[label][entry.rival.label] = None
    return Layout(
        title=config.title,
        factors={name: [level.shown for level in levels] for name, levels in design.grid.items()},
        space=list(design.space),
        tuning=list(design.tuning),
        families=families,
        losses=losses,
        priors=list(config.bayes_risk),
        oracles=oracles,
        reference=config.report.reference or next((x for x in families if x not in oracles), next(iter(families))),
        direction=way,
        directional={label: list(names) for label, names in directional.items()},
        target=distinct[0].site.scenario.target.name,
        method=config.method,
        level=config.level,
        tolerance=config.tolerance,
        report=config.report.model_dump(mode="json"),
    )
