"""Plain text for the terminal."""

from collections.abc import Sequence


def printable(value: object) -> str:
    """`value` as text, with any control characters spelt out, so that a terminal does not act on them."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))


def aligned(rows: Sequence[Sequence[object]]) -> str:
    cells = [[printable(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
