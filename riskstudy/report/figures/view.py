"""The part of a study that a figure shows, and how that part is cut into panels."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from matplotlib.lines import Line2D

from riskstudy.core.errors import InputError, located, unknown
from riskstudy.report import words
from riskstudy.report.figures import theme
from riskstudy.report.figures.sheet import Sheet
from riskstudy.report.rows import Row, are_numbers, distinct, factors_of, grouped, rows_of
from riskstudy.study.report_options import ReportOptions
from riskstudy.study.results import Results

MOST_PANELS = 24
MOST_ESTIMATORS = 24


class NothingToDraw(InputError):
    """The study lacks what a figure shows."""


class View:
    def __init__(self, results: Results, ax: Any = None, where: Mapping[str, Any] | None = None, **options: Any):
        if not isinstance(results, Results):
            raise InputError("a figure is drawn from results. Give what `run()` or `rs.read_results` returns.")
        self.results, self.layout, self.ax = results, results.layout, ax
        layout = self.layout
        self.options = ReportOptions(**layout.report | options)
        self.options.check([*layout.factors, *layout.tuning], layout.estimators)
        if self.options.reference not in (None, layout.reference):
            raise InputError(
                f'differences were paired against "{layout.reference}". Set reference in [report] and run it again.'
            )
        with located("where"):
            self._where = {name: self._levels(name, wanted) for name, wanted in (where or {}).items()}
        chosen = self.options.estimators
        self.estimators = [x for x, family in layout.families.items() if not chosen or {x, family} & set(chosen)]
        self.looks = theme.looks(layout)
        shown = [*layout.factors.items(), layout.families, layout.losses, layout.priors, self.options.labels]
        self.settings = theme.settings(self.options.context, [json.dumps(shown, ensure_ascii=False)], ax is None)
        self._tables: dict[str, list[Row]] = {}

    def _levels(self, name: str, wanted: Any) -> set[Any]:
        layout = self.layout
        known = {"loss": layout.losses, "prior": layout.priors} | layout.factors
        if name not in known:
            raise unknown("factor", name, known)
        names = words.level_names(known[name])
        by_name = {text: value for value, text in names.items()}
        found = set()
        for value in wanted if isinstance(wanted, list | tuple | set | range) else [wanted]:
            if value not in names and words.level(value) not in by_name:
                raise unknown(f"level of {name}", value, by_name)
            found.add(value if value in names else by_name[words.level(value)])
        return found

    def table(self, name: str) -> list[Row]:
        """The rows of a table that `where` leaves, for every estimator."""
        if name not in self._tables:
            rows = rows_of(self.results, name)
            self._tables[name] = list(filter(self.admits, rows)) if self._where else rows
        return self._tables[name]

    def admits(self, row: Row) -> bool:
        return all(row.get(column) is None or row[column] in wanted for column, wanted in self._where.items())

    def rows(self, name: str) -> list[Row]:
        """Those of the chosen estimators, where they were scored."""
        chosen = set(self.estimators)
        return [row for row in self.table(name) if row["estimator"] in chosen and row.get("status") != "skipped"]

    def factors(self, name: str) -> list[str]:
        return factors_of(self.results, name, tuning=False)

    def varying(self, rows: Sequence[Row], factors: Sequence[str]) -> list[str]:
        return [name for name in factors if len(distinct(rows, name)) > 1]

    def along(self, rows: Sequence[Row], factors: Sequence[str]) -> str | None:
        """The factor that curves run along, if any has two levels."""
        levels = {name: distinct(rows, name) for name in self.varying(rows, [*factors, *self.layout.tuning])}
        if self.options.x in levels:
            return self.options.x
        crowded = len(distinct(rows, "estimator")) > len(theme.COLOURS)

        def merit(name: str) -> tuple[int, ...]:
            tuning, many = name in self.layout.tuning, len(levels[name])
            return tuning and crowded, name in self.layout.space, are_numbers(levels[name]) and many > 2, many

        free = [name for name in levels if name not in self.options.panels]
        return max(
            (name for name in free if name not in self.layout.tuning or len(levels[name]) > 2), key=merit, default=None
        )

    def name(self, factor: str) -> str:
        return self.options.labels.get(factor, factor)

    def label(self, estimator: str) -> str:
        """An estimator's name in a figure, which says if it is not on the same footing as the others."""
        marks = ["oracle"] * words.needs_oracle_mark(self.layout, estimator)
        marks += ["conditional"] * (estimator in self._conditional)
        return f"{estimator} ({', '.join(marks)})" if marks else estimator

    @cached_property
    def _conditional(self) -> set[str]:
        tables = (self.table(name) for name in ("risk", "bayes_risk"))
        return {row["estimator"] for rows in tables for row in rows if row["status"] == "conditional"}

    def key(self, estimator: str, line: bool = True) -> Line2D:
        """What stands for an estimator in a legend."""
        colour, marker, dashes = self.looks[estimator]
        face = "white" if estimator in self.layout.oracles else colour
        return Line2D([], [], color=colour, marker=marker, linestyle=dashes if line else "", mfc=face, mew=0.8)

    def present(self, rows: Sequence[Row], notes: list[str]) -> list[str]:
        """The estimators among the rows, in the study's order, as far as one figure can tell them apart."""
        found = set(distinct(rows, "estimator"))
        labels = [label for label in self.estimators if label in found]
        if len(labels) > MOST_ESTIMATORS:
            notes.append(f"The first {MOST_ESTIMATORS} of {len(labels)} estimators are shown.")
        return labels[:MOST_ESTIMATORS]

    def cut(self, rows: Sequence[Row], factors: Sequence[str]) -> "Panels":
        """A panel for each combination of these factors, and of the losses."""
        if not rows:
            raise NothingToDraw("the study has no rows for this figure.")
        asked = [name for name in self.options.panels if name in factors]
        ordered = ["loss", *(name for name in factors if name not in asked and name != "loss"), *asked]
        varying = self.varying(rows, ordered)
        names = {name: words.level_names(distinct(rows, name)) for name in ordered}
        known = {"loss": self.layout.losses} | self.layout.factors
        ranks = {name: {value: place for place, value in enumerate(known.get(name, names[name]))} for name in varying}

        def title(row: Row, columns: Sequence[str]) -> str:
            parts = ((name, names[name][row[name]]) for name in columns if row.get(name) is not None)
            own = {"loss": words.loss_name, "estimator": self.label}
            return ", ".join(own[name](x) if name in own else f"{self.name(name)} = {x}" for name, x in parts)

        groups = sorted(grouped(rows, varying).values(), key=lambda own: [ranks[x].get(own[0][x], -1) for x in varying])
        last = len(names[varying[-1]]) if len(varying) > 1 else 0
        last = 4 if last == 2 and len(groups) > 6 and len(groups) % 4 == 0 else last
        notes = []
        if len(groups) > MOST_PANELS:
            notes.append(f"The first {MOST_PANELS} of {len(groups):,} panels are shown.")
        return Panels(
            [(title(own[0], varying), own) for own in groups[:MOST_PANELS]],
            last if 1 < last <= 6 and len(groups) <= 6 * last and len(groups) % last == 0 else None,
            title(rows[0], [name for name in ordered if name not in varying]),
            notes,
        )

    def sheet(self, panels: "Panels", size: tuple[float, float] | None = None, rigid: bool = False) -> Sheet:
        sheet = Sheet(self.options, self.settings, self.ax, len(panels.parts), panels.columns, size, rigid)
        sheet.notes += panels.notes
        for panel, (title, _) in zip(sheet.panels, panels.parts, strict=True):
            panel.title = title
        return sheet

    def direction_note(self, rows: Sequence[Row]) -> list[str]:
        directional = self.layout.directional
        matters = any(x in directional.get(loss, ()) for x, loss in grouped(rows, ["estimator", "loss"]))
        return [f"For {self.layout.direction}."] if matters else []


@dataclass
class Panels:
    parts: list[tuple[str, list[Row]]]
    """The title and the rows of each."""
    columns: int | None
    common: str
    """What all of them share, in words."""
    notes: list[str]

    def heading(self, title: str) -> str:
        return f"{title} ({self.common})" if self.common else title
