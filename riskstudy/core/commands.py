"""Writing a command that a user can paste into a POSIX shell, cmd.exe or PowerShell."""

import re
from collections.abc import Iterable


def command_line(words: Iterable[object]) -> str:
    return " ".join(_quoted(str(word)) for word in words)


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
