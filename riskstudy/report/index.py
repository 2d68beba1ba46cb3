"""A page that links the reports of several studies."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from riskstudy.core.errors import InputError
from riskstudy.report.page import PAGE, render
from riskstudy.report.summary import headline
from riskstudy.study.results import Results
from riskstudy.study.storage import read_results

INDEX = "index.html"
_SIGNATURE = b'<meta name="generator" content="riskstudy">'
_COVERS = ("risk", "bayes_risk", "coverage", "rejection_rate")


class Card(NamedTuple):
    folder: str
    title: str
    finding: str
    figure: str | None


def card_of(results: Results, folder: Path) -> Card:
    names = (*(results.layout.report.get("figures") or ()), *_COVERS)
    figure = next((name for name in names if (folder / "figures" / f"{name}.png").is_file()), None)
    return Card(folder.name, results.layout.title or folder.name, headline(results), figure)


def check_index(folder: Path) -> None:
    if (path := folder / INDEX).exists() and _SIGNATURE not in path.read_bytes():
        raise InputError(f"{path}: riskstudy did not write this file, and will not replace it. Move it, or use --out.")


def write_index(folder: Path, cards: Sequence[Card]) -> Path:
    """Link these reports, and then any others in `folder`."""
    check_index(folder)
    found = {card.folder: card for card in cards}
    for page in sorted(folder.glob(f"*/{PAGE}")):
        if page.parent.name not in found:
            with contextlib.suppress(InputError):  # It is not a folder of results.
                found[page.parent.name] = card_of(read_results(page.parent), page.parent)
    (folder / INDEX).write_bytes(render("index.html", title="Studies", cards=found.values(), page=PAGE).encode())
    return folder / INDEX
