"""Writing a command that a user can paste into a POSIX shell, cmd.exe or PowerShell."""

import re
from collections.abc import Iterable, Mapping


def command_line(words: Iterable[object]) -> str:
    return " ".join(_quoted(str(word)) for word in words)


def replay_words(
    config: str, at: Mapping[str, object], estimator: str, replicate: int, prior: str | None
) -> list[object]:
    """The words of the command that runs an estimator again on one data set of the cell `at`."""
    levels = (f"{name}={level}" for name, level in at.items())
    under = ["--prior", prior] if prior else []
    return ["riskstudy", "replay", config, *levels, "--estimator", estimator, *under, "--replicate", replicate]


def _quoted(word: str) -> str:
    """One argument, in double quotes if it needs any, since cmd.exe knows no others.

    A POSIX shell still acts on `$`, backquotes and `!` inside double quotes. No form suits both shells then, and the
    one that cannot run a label as a command is taken.
    """
    if re.fullmatch(r"[\w./=:+-]+", word, re.ASCII):
        return word
    if re.search(r'[$`!"]|\\\\|\\$', word):
        return "'" + word.replace("'", "'\\''") + "'"
    return f'"{word}"'
