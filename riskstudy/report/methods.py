"""The methods section of a paper, written from the config in the order of Morris, White and Crowther (2019)."""

import re
from collections.abc import Mapping
from typing import Any

from riskstudy.core.component import Component, as_table
from riskstudy.estimators.base import Estimator
from riskstudy.losses.base import Loss
from riskstudy.models.base import Model
from riskstudy.report import words
from riskstudy.report.rows import distinct, grouped, rows_of
from riskstudy.study.results import Results

_MOST_VALUES = 12


def methods(results: Results) -> dict[str, list[str]]:
    """Paragraphs under their headings."""
    config = results.manifest["config"]
    versions = results.manifest["versions"]
    others = words.listed(f"{name} {number}" for name, number in versions.items() if name != "riskstudy")
    seed = "" if results.layout.method == "exact" else f" The seed was {config['seed']}."
    return {
        "Aims": [results.layout.report.get("aims") or _aims(results)],
        "Data generation": [_generation(results, config)],
        "Estimand": [f"The target was {_target(config['target'])}."],
        "Estimators": [_estimator(results, label, spec) for label, spec in config["estimators"].items()],
        "Performance measures": [_measures(results, config), _computation(results, config)],
        "Software": [f"The study was run with riskstudy {versions['riskstudy']}, on {others}.{seed}"],
    }


def _aims(results: Results) -> str:
    layout = results.layout
    kinds = ["risk"] * bool(results.tables["risk"].rows) + ["Bayes risk"] * bool(layout.priors)
    verb = "compare" if len(layout.estimators) > 1 else "find"
    losses = words.listed(map(words.loss_name, layout.losses))
    count = words.counted(len(layout.estimators), "estimator")
    return f"The aim was to {verb} the {words.listed(kinds)} of {count} under {losses}."


def _generation(results: Results, config: Mapping[str, Any]) -> str:
    layout = results.layout
    said = [f"The model was {_explained(Model, config['model'])}"]
    if config["truth"]:
        said.append(f"The true parameters were: {_options(config['truth'])}.")
    if layout.factors:
        spans = [_levels(results, name, config["grid"].get(name)) for name in layout.factors]
        crossed = "The factors, fully crossed, were" if len(spans) > 1 else "The one factor was"
        said.append(f"{crossed} {'; '.join(spans)}.")
    if config["when"]:
        said.append(f"Only combinations with {_value(config['when'])} were run.")
    if priors := [f"{label}, which is {_value(spec)}" for label, spec in config["bayes_risk"].items()]:
        said.append(f"For Bayes risk, the parameters of each data set were drawn from a prior: {'; '.join(priors)}.")
    return " ".join(said)


def _levels(results: Results, name: str, spec: Any) -> str:
    levels = results.layout.factors[name]
    if isinstance(spec, Mapping) and "from" in spec:
        spacing = "evenly spaced on a log scale" if spec.get("spacing") == "log" else "evenly spaced"
        return f"{name} at {len(levels)} values from {words.level(levels[0])} to {words.level(levels[-1])}, {spacing}"
    if isinstance(spec, Mapping):
        return f"{name} = {words.listed(f'{level} ({_value(value)})' for level, value in spec.items())}"
    return f"{name} = {words.listed(words.level_names(levels).values(), 4 * _MOST_VALUES)}"


def _target(spec: Any) -> str:
    return {"theta": "the parameter θ", "new_observation": "a new observation"}.get(text := _value(spec), text)


def _estimator(results: Results, label: str, spec: Any) -> str:
    layout = results.layout
    oracle = any(layout.families[name] == label for name in layout.oracles)
    return f"{words.named(label)} is {_explained(Estimator, spec)}" + " It is an oracle, which sees the truth." * oracle


def _measures(results: Results, config: Mapping[str, Any]) -> str:
    layout = results.layout
    specs = config["loss"] if isinstance(config["loss"], list) else [config["loss"]]
    said = ["Risk is the expected loss."]
    said += [f"{'A' if len(specs) > 1 else 'The'} loss was {_explained(Loss, spec)}" for spec in specs]
    measures = distinct(rows_of(results, "measures"), "measure")
    if measures:
        names = (words.measure_name(measure, capital=False) for measure in measures)
        said.append(f"Also measured, as in Morris, White and Crowther (2019), were {words.listed(names)}.")
    if {"coverage", "rejection_rate"} & {*measures}:
        said.append(f"The study's nominal level was {words.percent(layout.level)}.")
    if results.tables["dominance"].rows:
        how = (
            "with bounds on their numerical error" if layout.method == "exact" else "paired by data set, with 95% bands"
        )
        over = f" that hold at once over all values of {words.listed(layout.space)}" if layout.space else ""
        over *= layout.method != "exact"
        said.append(
            f"Estimators were compared by their differences in risk, {how}{over}{' (Bonferroni)' * bool(over)}. "
            f"Risks within {words.percent(layout.tolerance)} of each other counted as tied."
        )
    return " ".join(said)


def _computation(results: Results, config: Mapping[str, Any]) -> str:
    rows = [*rows_of(results, "risk"), *rows_of(results, "bayes_risk")]
    counts = [row["replications"] for row in rows if row["replications"]] or [config["replications"]]
    count = f"{min(counts):,}" + f" to {max(counts):,}" * (min(counts) < max(counts))
    said = [
        {
            "monte_carlo": f"Each cell had {count} independent data sets, the same for every estimator.",
            "sobol": f"Each cell had {count} data sets made from scrambled Sobol points, the same for every estimator; "
            "errors came from independent scrambles.",
            "exact": "Risks were computed with no simulation, by formula, enumeration or quadrature.",
        }[results.layout.method]
    ]
    if config["precision"]:
        said.append(
            f"A cell ran until its Monte Carlo error was {words.percent(config['precision'])} of its risk, "
            f"or to {config['max_replications']:,} data sets."
        )
    policy = config["on_failure"]
    if policy not in (None, "drop"):
        said.append(f"Where an estimator failed, {_value(policy)} took its place.")
    statuses = grouped(rows, ["status"])
    for status, fate in (("failed", "have no risk"), ("conditional", "leave out the data sets where it did")):
        if (status,) in statuses:
            said.append(f"Cells where an estimator failed {fate} ({len(statuses[status,]):,} of {len(rows):,}).")
    return " ".join(said)


def _explained(kind: type[Component], spec: Any) -> str:
    """A component with its options, then the first sentence of its description if it is built in."""
    use = as_table(spec).get("use")
    known = kind.named_by(str(use))
    line = words.opening(known).replace("`", "") if known and not known.wraps_function else ""
    sentence = re.split(r"(?<=\.) (?=[A-Z])", line)[0]
    sentence = re.sub(r"^(The|An?|One|Its|Each) ", lambda match: match[0].lower(), sentence)
    return f"{_value(spec)}: {sentence}" if sentence else f"{_value(spec)}."


def _options(options: Mapping[str, Any]) -> str:
    said = []
    for name, value in options.items():
        if name == "grid" and isinstance(value, Mapping):
            said += [f"{factor} in {_value(levels)}" for factor, levels in value.items()]
        elif name == "options" and isinstance(value, Mapping):
            said += [_options(value)] * bool(value)
        else:
            said.append(f"{name} as in the grid" if value == f"${name}" else f"{name} = {_value(value)}")
    return ", ".join(said)


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        rest = {name: item for name, item in value.items() if name not in ("use", "function", "label")}
        use = value.get("function", value.get("use"))
        return f"{{{_options(value)}}}" if use is None else _value(use) + f" ({_options(rest)})" * bool(_options(rest))
    if isinstance(value, list | tuple):
        more = [f"and {len(value) - _MOST_VALUES:,} more"] * (len(value) > _MOST_VALUES)
        return f"[{', '.join([*map(_value, value[:_MOST_VALUES]), *more])}]"
    return value.replace("$", "") if isinstance(value, str) else words.level(value, 12)
