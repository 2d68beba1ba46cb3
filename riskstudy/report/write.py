"""All the files of a report."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from riskstudy.report.figures.catalogue import KINDS, figures
from riskstudy.report.figures.files import files
from riskstudy.report.figures.grid import ThemedFigure
from riskstudy.report.figures.view import FigureView
from riskstudy.report.page import PAGE, Picture, page, sections
from riskstudy.report.words import opening
from riskstudy.study.results import Results


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Figures are made of so many objects that the collector, at its usual pace, takes a tenth of the time."""
    before = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@_collecting_seldom()
def write_report(results: Results, folder: Path, in_gallery: bool = False) -> None:
    """Write `figures/`, `tables/` and `report.html` in `folder`. The same results give the same bytes.

    Parameters
    ----------
    results : Results
        What `Study.run` or `read_results` gave.
    folder : Path
        Where to write them.
    in_gallery : bool
        Whether the page links to the `index.html` in the folder above.
    """
    written: dict[str, bytes] = {}
    pictures, missing = [], {}
    for name, figure in figures(FigureView(results)):
        if isinstance(figure, ThemedFigure):
            wide, high = figure.get_size_inches()
            pictures.append(Picture(name, figure.heading, opening(KINDS[name].draw), (wide, high), files(figure)))
            written |= {f"figures/{name}.{kind}": content for kind, content in pictures[-1].files.items()}
        else:
            missing[name] = str(figure)
    tables = sections(results)
    for source, _, texts in tables:
        written |= {f"tables/{source}.{kind}": texts[kind] for kind in ("tex", "md")}
    written[PAGE] = page(results, pictures, missing, tables, in_gallery).encode()
    for name, content in written.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
