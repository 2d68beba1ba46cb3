"""Reading a study's layout off its plan."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from riskstudy.core.types import Params
from riskstudy.engine.scenario import Unscored
from riskstudy.models.base import Model
from riskstudy.models.parameter import Parameter
from riskstudy.study.layout import Layout
from riskstudy.study.planning.plan import Plan


def loss_labels(plan: Plan) -> list[str]:
    """A name for each loss that is the same in every setting."""
    scenarios = dict.fromkeys(entry.design_point.scenario for entry in plan.entries)
    labels = []
    for position in range(len(plan.design.losses)):
        losses = [x for scenario in scenarios if not isinstance(x := scenario.losses[position], Unscored)]
        names = {loss.name for loss in losses}
        kinds = {loss.config_name() for loss in losses}
        label = names.pop() if len(names) == 1 else kinds.pop() if len(kinds) == 1 else "loss"
        labels.append(f"{label} {position + 1}" if label in labels else label)
    return labels


def layout_of(plan: Plan) -> Layout:
    config, design = plan.config, plan.design
    distinct = list({entry.bound_rule: entry for entry in plan.entries}.values())
    present = {entry.rival for entry in distinct}
    families = {rival.label: rival.family for rival in design.rivals if rival in present}
    oracles = list(dict.fromkeys(entry.rival.label for entry in distinct if plan.is_oracle(entry)))
    losses = loss_labels(plan)
    models = [scenario.model for scenario in dict.fromkeys(entry.design_point.scenario for entry in distinct)]
    truths = [design_point.truth for design_point in dict.fromkeys(entry.design_point for entry in plan.entries)]
    vector = max(models, key=lambda model: model.n_values)
    way = direction(vector, config.truth, truths) if config.truth else ""
    directional: dict[str, dict[str, None]] = {label: {} for label in losses}
    for entry in distinct if way else ():
        rule, scenario = entry.bound_rule.rule, entry.design_point.scenario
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
        target=", ".join(design.targets) or distinct[0].design_point.scenario.target.name,
        method=config.method,
        level=config.level,
        tolerance=config.tolerance,
        report=config.report.model_dump(mode="json"),
        target_column=design.target_factor,
    )


def direction(model: Model, given: Mapping[str, Any], truths: Iterable[Params]) -> str:
    """Which way a vector θ points, in words, from `[truth]` with its factors still in it and what that came to."""
    if (model.parameters.get("theta", Parameter()).size or 1) == 1 or model.wraps_function:
        return ""
    if "nonzero" in given:
        count = str(given["nonzero"]).replace("$", "")
        return "θ on the first coordinate" if count == "1" else f"θ on the first {count} coordinates"
    even = "theta" not in given or not any(np.ptp(truth["theta"]) for truth in truths if truth)
    return "θ with equal coordinates" if even else "θ in the direction given"
