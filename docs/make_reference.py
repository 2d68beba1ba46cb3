"""Writes reference.md from the config's and the components' classes."""

import inspect
from pathlib import Path

from riskstudy.study.catalogue import KINDS, option_docs, option_with_default
from riskstudy.study.config import Config
from riskstudy.study.report_options import ReportOptions


def options(cls, noun, skip=()):
    rows = [
        f"| `{option_with_default(cls, name)}` | {doc.replace('|', chr(92) + '|')} |"
        for name, doc in option_docs(cls).items()
        if name not in skip
    ]
    return "\n".join([f"| {noun} | meaning |", "|---|---|", *rows]) if rows else ""


def reference():
    parts = [
        "# Reference",
        "Every key and component. `make docs` writes this page from the classes. "
        "`name=value` shows a default, and `name?` may be left out. "
        "In Python a component is its class: `james_stein` is `rs.estimators.JamesStein`.",
        " · ".join(f"[{title}](#{title.lower()})" for title in ("Config", *map(str.capitalize, KINDS))),
        "## Config",
        options(Config, "key"),
        "### `[report]`",
        options(ReportOptions, "key"),
    ]
    for title, kind in KINDS.items():
        parts.append(f"## {title.capitalize()}")
        if "label" in kind.model_fields:
            parts.append(options(kind, f"option of every {kind.kind}"))
        for cls in dict.fromkeys(kind.catalogue().values()):
            names = ", ".join(f"`{name}`" for name in (cls.config_name(), *cls.aliases))
            parts += [f"### {names}", inspect.getdoc(cls), options(cls, "option", skip=kind.model_fields)]
        if own := kind.named_by(lambda: None):
            skip = ("function", "options", *kind.model_fields)
            parts += [f"### Your own {kind.kind}", inspect.getdoc(own), options(own, "option", skip)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")
