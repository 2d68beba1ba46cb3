"""Writes the reference pages that come from the code: reference.md, commands.md and api.md."""

import ast
import inspect
import re
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

import riskstudy as rs
from riskstudy.cli import app
from riskstudy.data.fit import Fit
from riskstudy.estimators.minimax.solve import LeastFavourable
from riskstudy.posteriors.single import Single, SinglePosterior
from riskstudy.report.summary import summary
from riskstudy.report.write import write_report
from riskstudy.study.catalogue import KINDS, option_docs, option_with_default
from riskstudy.study.columns import COLUMNS
from riskstudy.study.config import Config
from riskstudy.study.replay import Attempt, Replay
from riskstudy.study.report_options import ReportOptions
from riskstudy.study.scope.challenge import Challenge

SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
"""The heading of a numpydoc section."""
ENTRY = re.compile(r"^(\S.*)\n?((?: +.*\n?)*)", re.MULTILINE)
"""One parameter, attribute or result in such a section, and its indented description."""

FOR_USERS = {
    rs.Model: ("parameters", "draw", "draw_batch", "sample", "statistic", "data_shape"),
    rs.HasLikelihood: ("log_likelihood", "log_remainder", "mle", "guesses", "bounds", "kinks"),
    rs.HasNewObservation: ("observation", "observation_size"),
    rs.Noise: ("normal", "uniform", "gamma", "rng"),
    rs.Parameter: (),
    rs.Estimator: ("rule",),
    rs.Target: ("of", "shape"),
    rs.Rule: ("decide", "reads", "gives", "needs", "batch", "failure", "radial", "pole", "linear", "risk"),
    rs.Loss: ("__call__", "reads", "nonnegative", "bayes_action", "breaks"),
    rs.HasNormalNoise: ("noise_sds",),
    rs.HasCountStatistic: ("count_law", "largest_count"),
    rs.Prior: ("log_density", "support"),
}
"""The members to show of classes that also have some for the engine alone."""
BUILT_BY_USERS = (rs.Study, rs.Simulated, rs.Parameter, rs.NaturalParameters)
"""The classes whose headings are followed by a signature."""


def table(headings, rows):
    lines = ["| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", *lines]) if lines else ""


def page(*parts):
    return "\n\n".join(filter(None, parts)) + "\n"


def links_to(headings):
    return " · ".join(f"[{heading}](#{heading.lower().replace(' ', '-')})" for heading in headings)


def markdown(docstring):
    """A numpydoc docstring, with tables for its parameters and a block for its examples."""
    opening, *sections = SECTION.split(docstring or "")
    parts = [opening.strip()]
    for title, body in zip(sections[::2], map(str.strip, sections[1::2]), strict=True):
        entries = [(*head.partition(" : ")[::2], " ".join(text.split())) for head, text in ENTRY.findall(body)]
        if title in ("Parameters", "Attributes"):
            rows = [(f"`{name}`", kind, text) for name, kind, text in entries]
            parts.append(table((title.lower().removesuffix("s"), "type", "meaning"), rows))
        elif title in ("Returns", "Raises"):
            parts += [f"**{title}** `{name}`. {text}".strip() for name, _, text in entries]
        elif title == "Examples":
            parts.append(f"```pycon\n{body}\n```")
        else:
            parts.append(body)
    return page(*parts).strip()


def choices(annotation):
    """The texts that a type allows by name."""
    if get_origin(annotation) is Literal:
        return [f'"{choice}"' for choice in get_args(annotation) if isinstance(choice, str)]
    return [choice for part in get_args(annotation) for choice in choices(part)]


def options(cls, noun, skip=()):
    rows = []
    for name, doc in option_docs(cls).items():
        shown, allowed = option_with_default(cls, name), choices(cls.model_fields[name].annotation)
        if any(choice not in f"{shown} {doc}" for choice in allowed):
            doc += f" It takes {', '.join(f'`{choice}`' for choice in allowed)}."
        if name not in skip:
            rows.append((f"`{shown}`", doc))
    return table((noun, "meaning"), rows)


def components():
    parts = [
        "# Keys and components",
        "Every key of a config, and every built-in model, prior, loss and estimator. [Configs](config.md) has the "
        "syntax. `name=value` shows a default, and `name?` may be left out. `make docs` writes this page from the "
        "classes, and `riskstudy list NAME` prints one entry.",
        links_to(["Config", *map(str.capitalize, KINDS)]),
        "## Config",
        options(Config, "key", skip=["report"]),
        "### `[report]`",
        options(ReportOptions, "key"),
    ]
    for title, kind in KINDS.items():
        parts.append(f"## {title.capitalize()}")
        if "label" in kind.model_fields:
            parts.append(options(kind, f"option of every {kind.kind}"))
        for cls in dict.fromkeys(kind.catalogue().values()):
            names = ", ".join(f"`{name}`" for name in (cls.config_name(), *cls.aliases))
            parts += [f"### {names}", markdown(inspect.getdoc(cls)), f"In Python: `rs.{title}.{cls.__name__}`."]
            parts.append(options(cls, "option", skip=kind.model_fields))
        if own := kind.named_by(lambda: None):
            skip = ("function", "options", "truth", *kind.model_fields)
            parts += [f"### Your own {kind.kind}", markdown(inspect.getdoc(own)), options(own, "option", skip)]
    return page(*parts)


def argument(parameter):
    """A command's argument or option as one would type it."""
    if parameter.param_type_name == "argument":
        name = parameter.metavar or parameter.name.upper() + "..." * (parameter.nargs < 0)
        return name if parameter.required else f"[{name}]"
    flags = ", ".join(parameter.opts + parameter.secondary_opts)
    return flags if parameter.is_flag else f"{flags} {parameter.metavar or parameter.name.upper()}"


def command_row(parameter):
    meaning, _, default = (parameter.help or "").removesuffix("]").partition("[default:")
    if parameter.default is not None and parameter.default is not False:
        default = str(parameter.default)
    return f"`{argument(parameter)}`", meaning, "required" if parameter.required else default


def commands():
    group = typer.main.get_command(app)
    parts = [
        "# Commands",
        "`make docs` writes this page from the commands, and `riskstudy COMMAND --help` prints one entry. "
        "An option is given once, unless its meaning says to repeat it.",
        group.help.partition("\n\n")[2],
        links_to(group.commands),
    ]
    for name, command in group.commands.items():
        needed = [argument(each) for each in command.params if each.required or each.param_type_name == "argument"]
        parts += [f"## `{name}`", f"```text\nriskstudy {name} {' '.join(needed)}\n```", command.help]
        parts.append(table(("argument", "meaning", "default"), map(command_row, command.params)))
    return page(*parts)


def call(name, function):
    """A function's signature, without `self` and the types."""
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    return f"{name}{inspect.Signature([each for each in parameters if each.name != 'self'])}"


def members(cls):
    """The docstring of each field, property and method that the class itself defines for users."""
    docs = {}
    for field, text in pairwise(ast.parse(inspect.getsource(cls)).body[0].body):
        match field, text:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(doc))):
                docs[name] = doc
    for name, member in vars(cls).items():
        if inspect.isroutine(member) or isinstance(member, property):
            docs[name] = inspect.getdoc(member) or ""
    shown = FOR_USERS.get(cls, [name for name in docs if not name.startswith("_") and not name.startswith("model_")])
    return {name: docs[name] for name in shown}


def entry(thing):
    """A function, or a class with its members. A method with parameters of its own gets a heading."""
    name = thing.__name__
    if getattr(rs, name, None) is thing:
        name = f"rs.{name}"
    elif getattr(rs.plot, name, None) is thing:
        name = f"rs.plot.{name}"
    elif inspect.isfunction(thing):
        name = f"{thing.__module__}.{name}"
    parts = [f"### `{name}`"]
    if inspect.isfunction(thing) or thing in BUILT_BY_USERS:
        parts.append(f"```text\n{call(name, thing)}\n```")
    parts.append(markdown(inspect.getdoc(thing)))
    if inspect.isclass(thing):
        rows, methods = [], []
        for member, doc in members(thing).items():
            value = vars(thing).get(member)
            shown = call(member, value) if inspect.isfunction(value) else member
            if SECTION.search(doc):
                methods += [f"### `{thing.__name__}.{member}`", f"```text\n{shown}\n```", markdown(doc)]
            else:
                rows.append((f"`{shown}`", doc))
        parts += [table(("member", "meaning"), rows), *methods]
    return page(*parts).strip()


def tables():
    rows = [(f"`{name}`", ", ".join(f"`{column}`" for column in columns)) for name, columns in COLUMNS.items()]
    return (
        "### The tables\n\nEach has columns for its factors, and then these. [Results](results.md) says what they "
        f"mean, and when each table is made.\n\n{table(('table', 'columns'), rows)}"
    )


def figures():
    """The plots that take `results` share their parameters, so one is given in full and the rest in a table."""
    alike = inspect.signature(rs.plot.risk_curves)
    plots = [each for each in vars(rs.plot).values() if inspect.isfunction(each) and inspect.signature(each) == alike]
    plots.remove(rs.plot.risk_curves)
    rows = [(f"`rs.plot.{each.__name__}`", SECTION.split(inspect.getdoc(each))[0]) for each in plots]
    rest = f"These take the same parameters:\n\n{table(('function', 'draws'), rows)}"
    return f"{rs.plot.__doc__}\n\n{entry(rs.plot.risk_curves)}\n\n{rest}"


def api():
    protocols = [getattr(rs, name) for name in rs.__all__ if name.startswith("Has")]
    sections = {
        "Studies": [rs.load, rs.Study, Replay, Attempt, Challenge, rs.Simulated, rs.InputError],
        "Results": [rs.read_results, rs.Results, tables(), summary, write_report],
        "Figures": [figures(), rs.plot.posterior, rs.plot.shrinkage],
        "One data set": [rs.estimate, rs.posterior, Single, SinglePosterior, rs.fit, Fit, rs.sure],
        "Bayes factors": [rs.bayes_factor, rs.bayes_factor_bound, rs.null_probability_bound],
        "Minimax rules": [rs.least_favourable, LeastFavourable],
        "Base classes": [
            rs.Model,
            rs.Parameter,
            rs.Noise,
            rs.Estimator,
            rs.Problem,
            rs.Target,
            rs.Rule,
            rs.Loss,
            rs.Prior,
        ],
        "Protocols of models": [*protocols, rs.NaturalParameters],
        "Checks": [rs.check_model, rs.check_estimator, rs.check_loss, rs.check_prior],
    }
    parts = [
        "# Python API",
        "After `import riskstudy as rs`. The classes in `rs.models`, `rs.priors`, `rs.losses` and `rs.estimators` are "
        "in [Keys and components](reference.md), and take their options as keywords. `make docs` writes this page "
        "from the docstrings.",
        links_to(sections),
    ]
    for title, things in sections.items():
        parts += [f"## {title}", *(thing if isinstance(thing, str) else entry(thing) for thing in things)]
    return page(*parts)


PAGES = {"reference.md": components, "commands.md": commands, "api.md": api}

if __name__ == "__main__":
    for file, write in PAGES.items():
        Path(__file__).with_name(file).write_text(write(), encoding="utf-8")
