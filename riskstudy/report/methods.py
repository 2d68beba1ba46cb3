"""The methods section of a paper, written from the config in the order of Morris, White and Crowther (2019)."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import pandas as pd

from riskstudy.core.component import Component, as_table
from riskstudy.estimators.base import Estimator
from riskstudy.losses.base import Loss
from riskstudy.models.base import Model
from riskstudy.report import words
from riskstudy.study.results import Results

_MOST_VALUES = 12
_GREEK = {"theta": "θ", "tau": "τ", "mu": "μ"}
_NOT_OPTIONS = ("use", "function", "label", "vectorized", "equivariant", "oracle", "when", "on_failure", "details")
"""Keys of a component's table that say how it is run, or are told in a sentence of their own."""
_FLAGS = {
    "positive_part": "Its shrinkage factor is replaced by zero wherever it would be negative (the positive part).",
    "average": "Here it is averaged over the coordinates.",
}
"""The sentence for each option that changes the formula when it is true."""


def methods(results: Results) -> dict[str, list[str]]:
    """Paragraphs under their headings."""
    config = results.manifest["config"]
    versions = results.manifest["versions"]
    others = words.listed(f"{name} {number}" for name, number in versions.items() if name != "riskstudy")
    seed = "" if results.layout.method == "exact" else f" The seed was {config['seed']}."
    return {
        "Aims": [results.layout.report.get("aims") or _aims(results)],
        "Data generation": [_generation(results, config)],
        "Estimand": [_estimands(config)],
        "Estimators": [_estimator(results, label, spec) for label, spec in config["estimators"].items()],
        "Performance measures": [_measures(results, config), _computation(results, config)],
        "Software": [f"The study was run with riskstudy {versions['riskstudy']}, on {others}.{seed}"],
    }


def _aims(results: Results) -> str:
    layout = results.layout
    kinds = ["risk"] * bool(len(results.risk)) + ["Bayes risk"] * bool(layout.priors)
    verb = "compare" if len(layout.estimators) > 1 else "find"
    losses = words.listed(map(words.loss_name, layout.losses))
    count = words.counted(len(layout.estimators), "estimator")
    return f"The aim was to {verb} the {words.listed(kinds)} of {count} under {losses}."


def _generation(results: Results, config: Mapping[str, Any]) -> str:
    layout = results.layout
    said = [f"The model: {_explained(Model, config['model'])}"]
    if config["truth"]:
        names = {"theta": "θ", "norm": "the length ‖θ‖", "nonzero": "the number of nonzero coordinates"}
        truth = {names.get(name, name): value for name, value in config["truth"].items()}
        said.append(f"The true values had {_options(truth)}.")
    elif not config["bayes_risk"]:
        said.append("It drew the true values afresh with each data set.")
    if factors := [name for name in layout.factors if name != layout.target_column]:
        spans = [_levels(results, name, config["grid"].get(name)) for name in factors]
        crossed = "The factors, fully crossed, were" if len(spans) > 1 else "The one factor was"
        said.append(f"{crossed} {'; '.join(spans)}.")
    if config["when"]:
        said.append(f"Only combinations with {_value(config['when'])} were run.")
    if priors := [f"{label}, which is {_value(spec)}" for label, spec in config["bayes_risk"].items()]:
        said.append(f"For Bayes risk, the parameters of each data set were drawn from a prior: {'; '.join(priors)}.")
    return " ".join(said)


def _levels(results: Results, name: str, spec: Any) -> str:
    levels = results.layout.factors[name]
    if (label := words.factor_name(results.layout, name)) not in (name, _GREEK.get(name)):
        name = f"{name} ({label})"
    name = _GREEK.get(name, name)
    if isinstance(spec, Mapping) and "from" in spec:
        spacing = "evenly spaced on a log scale" if spec.get("spacing") == "log" else "evenly spaced"
        return f"{name} at {len(levels)} values from {words.level(levels[0])} to {words.level(levels[-1])}, {spacing}"
    if isinstance(spec, Mapping):
        meant = {level: _value(value) for level, value in spec.items()}
        each = (f"{level} {text}" if text.startswith("(") else f"{level} ({text})" for level, text in meant.items())
        return f"{name} = {words.listed(each)}"
    return f"{name} = {words.listed(words.level_names(levels).values(), 4 * _MOST_VALUES)}"


def _estimands(config: Mapping[str, Any]) -> str:
    if not config.get("targets"):
        return f"The target was {_target(config['target'])}."
    each = "; ".join(f"{label}, which is {_target(spec)}" for label, spec in config["targets"].items())
    return f"The targets, all scored on the same data sets, were: {each}."


def _target(spec: Any) -> str:
    return {"θ": "the parameter θ", "new observation": "a new observation"}.get(text := _value(spec), text)


def _estimator(results: Results, label: str, spec: Any) -> str:
    layout = results.layout
    oracle = any(layout.families[name] == label for name in layout.oracles)
    said = [f"{label}: {_explained(Estimator, spec)}", *["It is an oracle, which sees the truth."] * oracle]
    options = as_table(spec)
    if options.get("when"):
        said.append(f"It was run only where {_value(options['when'])}.")
    if (policy := options.get("on_failure")) == "drop":
        said.append("Data sets on which it failed were dropped.")
    elif policy:
        said.append(f"Where it failed, {component_name(policy)} took its place.")
    return " ".join(said)


def _measures(results: Results, config: Mapping[str, Any]) -> str:
    layout = results.layout
    specs = config["loss"] if isinstance(config["loss"], list) else [config["loss"]]
    said = ["Risk is the expected loss."]
    for label, spec in zip(layout.losses, specs, strict=True):
        name, text = words.loss_name(label), _explained(Loss, spec)
        text = text[0].lower() + text[1:] if text.lower().startswith(name.partition(" per ")[0]) else f"{name}: {text}"
        said.append(f"{'One' if len(specs) > 1 else 'The'} loss was {text}")
    tables = [results.tables[name] for name in ("measures", "bayes_measures") if name in results.tables]
    measures = list(dict.fromkeys(measure for table in tables for measure in table["measure"].unique()))
    if measures:
        names = (words.measure_name(measure, capital=False) for measure in measures)
        said.append(f"Also measured, as in Morris, White and Crowther (2019), were {words.listed(names)}.")
    if {"coverage", "rejection_rate"} & {*measures}:
        said.append(f"The study's nominal level was {words.percent(layout.level)}.")
    if len(results.dominance):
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
    rows = pd.concat([table[["replications", "status"]] for table in (results.risk, results.bayes_risk)])
    counts = rows.loc[rows["replications"] > 0, "replications"].tolist() or [config["replications"]]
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
        said.append(f"Where an estimator failed, {component_name(policy)} took its place.")
    for status, fate in (("failed", "have no risk"), ("conditional", "leave out the data sets where it did")):
        if number := (rows["status"] == status).sum():
            said.append(f"Cells where an estimator failed {fate} ({number:,} of {len(rows):,}).")
    return " ".join(said)


def component_name(spec: Any) -> str:
    """A component of a config in a few words: "posterior mean (prior normal (mean 0 and sd 1))"."""
    options = as_table(spec)
    use = str(options.get("function", options.get("use")))
    name = f"the function {use.rpartition(':')[2]}" if ":" in use else {"mle": "the MLE"}.get(use, _value(use))
    return name + f" ({listed})" if (listed := _options(options)) else name


def _explained(kind: type[Component], spec: Any) -> str:
    """A built-in component by the first sentence of its description, or a user's by its name; then its options."""
    options = as_table(spec)
    use = str(options.get("function", options.get("use")))
    known = kind.catalogue().get(str(options.get("use")).casefold())  # A user's own file is never loaded.
    if known:
        sentence = re.split(r"(?<=\.) (?=[A-Z])", words.opening(known).replace("`", ""))[0]
        sentence = re.sub(r"^(The|An?|One|Its|Each|[A-Z][a-z]+[^'’]s) ", lambda match: match[0].lower(), sentence)
    elif use.startswith("$"):
        sentence = f"the one that each level of {use[1:].partition('.')[0]} gives."
    else:
        sentence = f"the study's own function {use.rpartition(':')[2]}."
    flags = [name for name in _FLAGS if known and options.get(name) is True]
    rest = _options({name: value for name, value in options.items() if name not in flags})
    return " ".join([sentence, *map(_FLAGS.__getitem__, flags), *[f"It had {rest}."] * bool(rest)])


def _options(options: Mapping[str, Any]) -> str:
    """ "n = 20 and the prior normal (mean = 0 and sd = 1)"."""
    said = []
    for key, value in options.items():
        name = _value(key)
        if key == "grid" and isinstance(value, Mapping):
            said += [f"{factor} running over {_value(levels)}" for factor, levels in value.items()]
        elif key == "options" and isinstance(value, Mapping):
            said.append(_options(value))
        elif key in _NOT_OPTIONS or key in options.get("grid", ()):
            continue
        elif isinstance(value, bool):
            said.append(f"{name} {'on' if value else 'off'}")
        elif _value(value) == name:
            said.append(f"{name} set by the design")
        elif key in ("prior", "loss", "alternative", "slab"):
            said.append(f"the {name} {_value(value)}")
        else:
            said.append(f"{name} = {_value(value)}")
    return words.listed(filter(None, said))


def _value(value: Any) -> str:
    """Any value of a config, with no quotes, braces or dollar signs."""
    if isinstance(value, Mapping):
        if "use" in value or "function" in value:
            return component_name(value)
        if "file" in value:
            return f"the column {value['column']} of " * ("column" in value) + PurePath(value["file"]).name
        if "from" in value:
            steps = f" in steps of {value['step']}" if "step" in value else f" ({value.get('points')} in all)"
            return f"{_value(value['from'])} to {_value(value['to'])}{steps}"
        return f"({_options(value)})"
    if isinstance(value, list | tuple):
        more = [f"and {len(value) - _MOST_VALUES:,} more"] * (len(value) > _MOST_VALUES)
        return f"({', '.join([*map(_value, value[:_MOST_VALUES]), *more])})"
    if not isinstance(value, str):
        return words.level(value, 12)
    if value.isidentifier():
        return _GREEK.get(value, value.replace("_", " "))
    text = re.sub(r"\$\w+\.(?=[a-z])|\$", "", value).replace("**", "^").replace(" * ", "·").replace("sqrt(", "√(")
    text = re.sub(r"√\((\w+)\)", r"√\1", text).replace(">=", "≥").replace("<=", "≤").replace("==", "=")
    return re.sub(r"\w+", lambda word: _GREEK.get(word[0], word[0]), text)
