"""The methods section of a paper, written from the config in the order of Morris, White and Crowther (2019)."""

import math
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
from riskstudy.report.frames import of_whole_target
from riskstudy.study.results import Results

_MOST_VALUES = 12
_GREEK = {"theta": "θ", "tau": "τ", "mu": "μ"}
_NOT_OPTIONS = ("use", "function", "label", "vectorized", "equivariant", "oracle", "when", "on_failure", "details")
"""Keys of a component's table that say how it is run, or are told in a sentence of their own."""
_IN_A_CLAUSE = ("prior", "loss", "alternative", "slab")
"""Options that hold a component, and so get a sentence such as "The prior was flat"."""
_FLAGS = {
    "positive_part": "Its shrinkage factor is replaced by zero wherever it would be negative (the positive part).",
    "average": "Here it is averaged over the coordinates.",
}
"""The sentence for each option that changes the formula when it is true."""
_FOR_THETA = {", or g(θ̂) for a target g(θ)": "", "E[g(θ) | x] of the target": "E[θ | x]"}
_FOR_A_NUMBER = {", summed over coordinates": "", ", coordinate by coordinate": ""}
_FOR_A_MATRIX = {"a/θ − log(a/θ) − 1 for a positive θ, summed over coordinates": "tr(Aθ⁻¹) − log det(Aθ⁻¹) − p"}
"""How components' descriptions are narrowed where the target is θ itself, one number, or a covariance matrix."""
_NAMES = {"mle": "the MLE", "jeffreys": "Jeffreys's"}


def methods(results: Results) -> dict[str, list[str]]:
    """Paragraphs under their headings."""
    config = results.manifest["config"]
    versions = results.manifest["versions"]
    others = words.listed(f"{name} {number}" for name, number in versions.items() if name != "riskstudy")
    seed = "" if results.layout.method == "exact" else f" The seed was {config['seed']}."
    sections = {
        "Aims": [results.layout.report.get("aims") or _aims(results)],
        "Data generation": [_generation(results, config)],
        "Estimand": [_estimands(config)],
        "Estimators": [_estimator(results, label, spec) for label, spec in config["estimators"].items()],
        "Performance measures": [*_losses(results, config), _measures(results), _computation(results, config)],
        "Software": [f"The study was run with riskstudy {versions['riskstudy']}, on {others}.{seed}"],
    }
    for heading in ("Estimators", "Performance measures"):
        sections[heading] = [_cut_down(results, text) for text in sections[heading] if text]
    return sections


def _cut_down(results: Results, text: str) -> str:
    """`text` without the clauses about kinds of target that the study does not have."""
    config, measures = results.manifest["config"], of_whole_target(results, results.measures)
    cuts: dict[str, str] = {}
    if not config.get("targets"):
        if config["target"] == "theta":
            cuts |= _FOR_THETA | (_FOR_A_MATRIX if as_table(config["model"]).get("use") == "covariance" else {})
        if measures["measure"].eq("bias").any():
            cuts |= _FOR_A_NUMBER
    for general, plain in cuts.items():
        text = text.replace(general, plain)
    return text


def _aims(results: Results) -> str:
    layout = results.layout
    kinds = ["risk"] * bool(len(results.risk)) + ["Bayes risk"] * bool(layout.priors)
    verb = "compare" if len(layout.estimators) > 1 else "find"
    losses = words.listed(map(words.loss_name, layout.losses))
    count = words.counted(len(layout.estimators), "estimator")
    return f"The aim was to {verb} the {words.listed(kinds)} of {count} under {losses}."


def _generation(results: Results, config: Mapping[str, Any]) -> str:
    layout = results.layout
    said = [f"Data were drawn from this model: {_explained(Model, config['model'])}"]
    if config["truth"]:
        names = {"norm": "‖θ‖", "nonzero": "the number of nonzero coordinates"}
        if truth := _options({names.get(name, name): value for name, value in config["truth"].items()}):
            said.append(f"The true values were set by {words.listed(truth)}.")
    elif not config["bayes_risk"]:
        said.append("The true values were drawn afresh with each data set.")
    if factors := [name for name in layout.factors if name != layout.target_column]:
        spans = [_levels(results, name, config["grid"].get(name)) for name in factors]
        lead = "The study ran every combination of these factors:" if len(spans) > 1 else "The study was run for"
        said.append(f"{lead} {'; '.join(spans)}.")
    if config["when"]:
        said.append(f"Only combinations with {_value(config['when'])} were run.")
    if priors := [f'"{label}" is {_value(spec)}' for label, spec in config["bayes_risk"].items()]:
        said.append(f"For Bayes risk, each data set had its own true values, drawn from a prior: {'; '.join(priors)}.")
    return " ".join(said)


def _levels(results: Results, name: str, spec: Any) -> str:
    levels, label, name = results.layout.factors[name], words.factor_name(results.layout, name), _value(name)
    name += f" ({label})" * (_value(label) != name)
    if isinstance(spec, Mapping) and "from" in spec:
        spacing = "evenly spaced on a log scale" if spec.get("spacing") == "log" else "evenly spaced"
        return f"{name} at {len(levels)} values from {words.level(levels[0])} to {words.level(levels[-1])}, {spacing}"
    if isinstance(spec, Mapping):
        return f"{name} = {words.listed(_named_level(level, value) for level, value in spec.items())}"
    return f"{name} = {words.listed(words.level_names(levels).values(), 4 * _MOST_VALUES)}"


def _named_level(label: str, value: Any) -> str:
    """A level's label, with what it stands for unless it spells that number."""
    if isinstance(value, int | float) and math.isclose(words.as_number(label), value, rel_tol=1e-3):
        return label
    return f'"{label}" {text}' if (text := _value(value)).startswith("(") else f'"{label}" ({text})'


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


def _losses(results: Results, config: Mapping[str, Any]) -> list[str]:
    specs, said = config["loss"] if isinstance(config["loss"], list) else [config["loss"]], []
    for label, spec in zip(results.layout.losses, specs, strict=True):
        name, text = words.loss_name(label).partition(" (")[0], _explained(Loss, spec)
        said.append(text if name.partition(" per ")[0].lower() in text[:40].lower() else f"{name}: {text}")
    if len(said) == 1:
        return [f"Risk is the expected loss, and the loss was {said[0]}"]
    return [f"Risk is the expected loss. There were {len(said)} losses.", *(x[0].upper() + x[1:] for x in said)]


def _measures(results: Results) -> str:
    layout, said = results.layout, []
    tables = [results.tables[name] for name in ("measures", "bayes_measures") if name in results.tables]
    measures = list(dict.fromkeys(measure for table in tables for measure in table["measure"].unique()))
    if measures:
        names = (words.measure_name(measure, capital=False) for measure in measures)
        said.append(f"The study also measured {words.listed(names)} (see Morris, White and Crowther, 2019).")
    if {"coverage", "rejection_rate"} & {*measures}:
        said.append(f"The study's nominal level was {words.percent(layout.level)}.")
    if len(results.dominance):
        how = (
            "with bounds on their numerical error" if layout.method == "exact" else "paired by data set, with 95% bands"
        )
        space = words.listed(words.factor_name(layout, name) for name in layout.space)
        over = f" that hold at once over all values of {space}" if space else ""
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
            "monte_carlo": f"At each point, all the estimators were run on the same {count} independent data sets.",
            "sobol": f"At each point, all the estimators were run on the same {count} data sets, made from scrambled "
            "Sobol points. Errors came from independent scrambles.",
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
    for status, fate in (
        ("failed", "give no estimate of its risk"),
        ("conditional", "leave out the data sets where it did"),
    ):
        if number := (rows["status"] == status).sum():
            said.append(f"Cells where an estimator failed {fate} ({number:,} of {len(rows):,}).")
    return " ".join(said)


def component_name(spec: Any) -> str:
    """A component of a config in a few words: "posterior mean (prior = normal (mean = 0, sd = 1))"."""
    options = dict(as_table(spec))
    use = str(options.get("function", options.get("use")))
    use = str(options.pop("name")) if use == "scipy" and "name" in options else use
    name = f"the function {use.rpartition(':')[2]}" if ":" in use else _value(use)
    return name + f" ({listed})" if (listed := ", ".join(_options(options, nested=True))) else name


def _explained(kind: type[Component], spec: Any) -> str:
    """A built-in component by the first sentence of its description, or a user's by its name; then its options."""
    options = dict(as_table(spec))
    use = str(options.get("function", options.get("use")))
    known = kind.catalogue().get(str(options.get("use")).casefold())  # A user's own file is never loaded.
    if known:
        said = [_description(known), *(_FLAGS[name] for name in _FLAGS if options.pop(name, None) is True)]
        options |= {name: value for name, value in _defaults(known).items() if name not in options}
    elif use.startswith("$"):
        said = [f"the one that each level of {use[1:].partition('.')[0]} gives."]
    else:
        said = [f"the study's own function {use.rpartition(':')[2]}."]
    said += [f"The {name} was {_value(options.pop(name))}." for name in _IN_A_CLAUSE if name in options]
    if listed := words.listed(_options(options)):
        said.append(f"Here {listed}.")
    return " ".join(said)


def _description(component: type[Component]) -> str:
    """The first sentence of its docstring, begun as the rest of another unless it opens with a name or a symbol."""
    sentence = re.split(r"(?<=\.) (?=[A-Z])", words.opening(component).replace("`", ""))[0]
    sentence = re.sub(r"\b[a-z]{2,}_[a-z]{2,}\b", lambda option: _value(option[0]), sentence)
    ordinary = r"^(The|An?|One|Its|Each|Study|Zero|Squared|Absolute|Weighted|Asymmetric|[A-Z][a-z]+[^'’]s) "
    return re.sub(ordinary, lambda first: first[0].lower(), sentence)


def _defaults(component: type[Component]) -> dict[str, Any]:
    """Those that a reader needs: of the options that choose a method, or that the description speaks of."""
    mentioned = re.findall(r"[a-z]+", _description(component).replace("centre", "center"))
    found: dict[str, Any] = {}
    for name, field in component.model_fields.items():
        if type(field.default) is str and field.default != "auto":
            found[name] = field.default
        elif name in mentioned and type(field.default) in (int, float):
            found[name] = float(f"{field.default:.4g}")
        elif name == "a" and field.default is None:  # In every rule of James and Stein's kind.
            found[name] = "(the number of directions shrunk) − 2"
    return found


def _options(options: Mapping[str, Any], nested: bool = False) -> list[str]:
    """ "n = 20" and the like. One that a factor of the same name sets is left out, or just named if it is `nested`."""
    said = []
    for key, value in options.items():
        name = _value(key)
        if key == "grid" and isinstance(value, Mapping):
            said += [f"{factor} takes the values {_value(levels)}" for factor, levels in value.items()]
        elif key == "options" and isinstance(value, Mapping):
            said += _options(value)
        elif key in _NOT_OPTIONS or key in options.get("grid", ()):
            continue
        elif _value(value) == name:
            said += [name] * nested
        elif isinstance(value, bool):
            said.append(f"{name} is {'on' if value else 'off'}")
        else:
            said.append(f"{name} = {_value(value)}")
    return said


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
        return f"({', '.join(_options(value, nested=True))})"
    if isinstance(value, list | tuple):
        more = [f"and {len(value) - _MOST_VALUES:,} more"] * (len(value) > _MOST_VALUES)
        return f"({', '.join([*map(_value, value[:_MOST_VALUES]), *more])})"
    if not isinstance(value, str):
        return words.level(value, 12)
    if (name := value.removeprefix("$")).isidentifier():
        return (_GREEK | _NAMES).get(name, name.replace("_", " "))
    text = re.sub(r"\$\w+\.(?=[a-z])|\$", "", value).replace("**", "^").replace(" * ", "·").replace("sqrt(", "√(")
    text = re.sub(r"√\((\w+)\)", r"√\1", text).replace(">=", "≥").replace("<=", "≤").replace("==", "=")
    return re.sub(r"\w+", lambda word: _GREEK.get(word[0], word[0]), text, flags=re.ASCII)
