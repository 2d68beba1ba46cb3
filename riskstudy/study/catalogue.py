"""The built-in components in words, taken from their classes."""

import ast
import inspect
import json
import textwrap
from functools import cache
from itertools import pairwise

from riskstudy.core.component import Component, describe
from riskstudy.core.errors import unknown
from riskstudy.core.validated import Validated
from riskstudy.estimators.base import Estimator
from riskstudy.losses.base import Loss
from riskstudy.models.base import Model
from riskstudy.priors.base import Prior

KINDS: dict[str, type[Component]] = {"models": Model, "priors": Prior, "losses": Loss, "estimators": Estimator}


def option_docs(cls: type[Validated]) -> dict[str, str]:
    """The docstring under each option of `cls`."""
    docs = dict.fromkeys(cls.model_fields, "")
    for base in reversed(cls.__mro__[: cls.__mro__.index(Validated)]):
        docs |= {name: doc for name, doc in _attribute_docs(base).items() if name in docs}
    return docs


@cache
def _attribute_docs(cls: type) -> dict[str, str]:
    """The docstring under each annotated name in the body of `cls`."""
    docs, body = {}, getattr(ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0], "body", [])
    for field, text in pairwise(body):
        match field, text:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(doc))):
                docs[name] = " ".join(doc.split())
    return docs


def option_with_default(cls: type[Validated], name: str) -> str:
    """An option as a config would give its default; `name?` if it may be left out and has none."""
    field = cls.model_fields[name]
    key = field.alias or name
    if field.is_required():
        return key
    default = describe(field.get_default(call_default_factory=True, validated_data={}))
    return f"{key}?" if default in (None, {}, []) else f"{key}={json.dumps(default, ensure_ascii=False)}"


def signature(name: str, cls: type[Component]) -> str:
    options = [option_with_default(cls, option) for option in cls.model_fields if option != "label"]
    return f"{name}({', '.join(options)})" if options else name


def listing(name: str | None) -> str:
    """A line for each component of one kind or all, or the whole entry of each component called `name`."""
    kinds = {title: kind for title, kind in KINDS.items() if name is None or name.casefold() in (title, kind.kind)}
    if kinds:
        return "\n\n".join(_overview(title, kind) for title, kind in kinds.items())
    catalogues = [kind.catalogue() for kind in KINDS.values()]
    key = str(name).casefold()
    if entries := [_entry(key, catalogue[key]) for catalogue in catalogues if key in catalogue]:
        return "\n\n".join(entries)
    raise unknown("kind or component", name, [*KINDS, *(each for catalogue in catalogues for each in catalogue)])


def _overview(title: str, kind: type[Component]) -> str:
    lines = [title.capitalize()]
    for name, cls in kind.catalogue().items():
        first = (cls.__doc__ or "").splitlines()[0] if name == cls.config_name() else f"See {cls.config_name()}."
        lines += [f"  {signature(name, cls)}", f"      {first}"]
    return "\n".join(lines)


def _entry(name: str, cls: type[Component]) -> str:
    options = [f"  {option_with_default(cls, option)}: {doc}" for option, doc in option_docs(cls).items()]
    return "\n".join([f"{cls.kind} {signature(name, cls)}", "", inspect.getdoc(cls) or "", "", *options]).rstrip()
