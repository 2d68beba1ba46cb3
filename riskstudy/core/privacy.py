"""Keeping secrets, and the names of a user's folders, out of results that will be sent to others."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from riskstudy.core.validated import only_numbers

MASK = "(hidden)"
_SECRET = re.compile(
    r"(^|_)((api|access|private|secret|auth|licen[cs]e)_?key|(access|api|auth)?token|secrets?|password|passwd|pwd"
    r"|passphrase|credentials?|auth|authorization)(_id|_?\d*)$|secret_|password_"
)
_SHORTEST_SECRET = 6
"""Shorter values are masked where they are given, but not looked for in messages."""
_START = r"(?:[A-Za-z]:[\\/]|\\\\|~?/|\.\.[\\/])"
_PATH = re.compile(rf"(?<=['\"]){_START}[^'\"\n]+(?=['\"])|(?<![\w.:/\\)\]…~]){_START}[^\s'\",;()\[\]]+")
_LOGIN = re.compile(r"(?<=://)[^/\s@]+:[^/\s@]+(?=@)")
_IN_A_QUERY = re.compile(r"(?<=[?&])([\w-]+)=[^&\s'\"]+")
_LABELLED = ("estimators", "bayes_risk", "targets", "grid", "report")
"""The tables of a config whose keys are labels, and not the names of options."""


def is_secret(name: object) -> bool:
    """Whether an option or variable is named like a secret, as `api_key`, `dbPassword` and `HF_TOKEN` are."""
    return bool(_SECRET.search(re.sub(r"(?<=[a-z])(?=[A-Z])|[-\s]", "_", str(name)).lower()))


def masked(value: Any, labels: bool = False) -> Any:
    """Nested tables and lists, with `MASK` for each option that is named like a secret."""
    if isinstance(value, Mapping):
        return {
            key: MASK if not labels and is_secret(key) else masked(item, key in _LABELLED)
            for key, item in value.items()
        }
    return [masked(item) for item in value] if isinstance(value, list) and not only_numbers(value) else value


def texts_in(value: Any) -> Iterator[str]:
    """The text values in nested tables and lists."""
    if isinstance(value, Mapping) or (isinstance(value, list) and not only_numbers(value)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from texts_in(item)
    elif isinstance(value, str):
        yield value


def with_texts(value: Any, change: Callable[[str], str], keys: bool = True) -> Any:
    """Nested tables and lists, with `change` made to all their text, and to their `keys`."""
    if isinstance(value, Mapping):
        return {with_texts(k, change) if keys else k: with_texts(v, change, keys) for k, v in value.items()}
    if isinstance(value, list | tuple) and not only_numbers(value):
        return type(value)(with_texts(item, change, keys) for item in value)
    return change(value) if isinstance(value, str) else value


class Redactor:
    """Rewrites text for a study in `folder` with this `config`: paths within the folder become relative, and of any
    other only the last name stays."""

    def __init__(self, folder: Path, config: Mapping[str, Any]) -> None:
        self._folders = [str(each) for each in (folder, folder.resolve()) if each != each.parent]
        secrets = {*_secrets_in(config), *_secrets_in(dict(os.environ), skip=("PWD",))}
        self._secrets = sorted((each for each in secrets if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        text = _IN_A_QUERY.sub(lambda pair: f"{pair[1]}={MASK}" if is_secret(pair[1]) else pair[0], text)
        text = _LOGIN.sub(MASK, text)
        # Whole folders go first, since their names may hold spaces. Python's messages double each backslash.
        for folder, short in [*((each, "") for each in self._folders), (os.path.expanduser("~"), "~/")]:  # noqa: PTH111
            for written in {folder + os.sep, repr(folder + os.sep)[1:-1]} if len(folder) > 1 else ():
                text = text.replace(written, short)
            text = re.sub(rf"{re.escape(folder)}(?![\w.-])", short[:1] or ".", text) if len(folder) > 1 else text
        if re.match(_START, text):
            return _last_name(text)
        return _PATH.sub(lambda path: _last_name(path[0]), text)


def _last_name(path: str) -> str:
    names = re.split(r"[\\/]+", path.rstrip("\\/"))
    if not names[0] and len(names) < 4 and not path.startswith("\\") and not Path("/", *names[1:2]).exists():
        return path  # A formula, such as "x /n".
    return path if len(names) < 2 else f"…/{names[-1]}"


def _secrets_in(value: Any, skip: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            is_one = isinstance(item, str) and is_secret(key) and key not in skip
            yield from [item] if is_one else _secrets_in(item)
    elif isinstance(value, list) and not only_numbers(value):
        for item in value:
            yield from _secrets_in(item)
