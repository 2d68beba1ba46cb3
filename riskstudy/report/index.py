"""A page that links the reports of several studies."""

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from riskstudy.core.errors import InputError
from riskstudy.report.page import INDEX, PAGE, render
from riskstudy.report.summary import Findings
from riskstudy.report.troubles import Trouble
from riskstudy.study.results import Results
from riskstudy.study.storage import read_results

MAIN_THEME = "Main studies"
"""Studies with this theme come first in a gallery, with all their leading findings."""
_SIGNATURE = b'<meta name="generator" content="riskstudy">'
_COVERS = ("risk", "bayes_risk", "coverage", "rejection_rate")


class Card(NamedTuple):
    """One study, as the index shows it."""

    folder: str
    title: str
    theme: str
    question: str
    troubles: list[Trouble]
    findings: list[str]
    figure: str | None


def card_of(results: Results, folder: Path) -> Card:
    """The card of the study whose report is in `folder`."""
    options, found = results.layout.report, Findings(results)
    names = (*(options.get("figures") or ()), *_COVERS)
    figure = next((name for name in names if (folder / "figures" / f"{name}.png").is_file()), None)
    title, theme = results.layout.title or folder.name, options.get("theme", "")
    findings = found.leading if theme == MAIN_THEME else found.leading[:1]
    return Card(folder.name, title, theme, options.get("question", ""), found.troubles, findings, figure)


def by_theme(cards: Iterable[Card]) -> dict[str, list[Card]]:
    """The cards under their headings: the main studies, then each theme as it first comes, then those with none."""
    themes: dict[str, list[Card]] = {}
    for card in sorted(cards, key=lambda card: (card.theme != MAIN_THEME, not card.theme)):
        themes.setdefault(card.theme or "Other studies" * bool(themes.keys() - {""}), []).append(card)
    return themes


def has_index(folder: Path) -> bool:
    """Whether `folder` holds an index that a gallery wrote."""
    return (folder / INDEX).is_file() and _SIGNATURE in (folder / INDEX).read_bytes()


def check_index(folder: Path) -> None:
    """Refuse to go on if the index would replace someone's own file."""
    if (path := folder / INDEX).exists() and not has_index(folder):
        raise InputError(f"{path}: riskstudy did not write this file, and will not replace it. Move it, or use --out.")


def write_index(folder: Path, cards: Sequence[Card]) -> Path:
    """Link these reports, and then any others in `folder`."""
    check_index(folder)
    found = {card.folder: card for card in cards}
    for page in sorted(folder.glob(f"*/{PAGE}")):
        if page.parent.name not in found:
            with contextlib.suppress(InputError):  # It is not a folder of results.
                found[page.parent.name] = card_of(read_results(page.parent), page.parent)
    text = render("index.html", title="Studies", themes=by_theme(found.values()), page=PAGE)
    (folder / INDEX).write_bytes(text.encode())
    return folder / INDEX
