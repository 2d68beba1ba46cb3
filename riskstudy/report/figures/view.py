"""The part of a study that a figure shows, and how that part is cut into panels."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from riskstudy.core.errors import InputError, located, unknown
from riskstudy.report import words
from riskstudy.report.figures import theme
from riskstudy.report.figures.grid import PanelGrid
from riskstudy.report.frames import coordinate_of, fell_back, groups, varying
from riskstudy.report.nulls import null_sides
from riskstudy.study.report_options import ReportOptions
from riskstudy.study.results import Results

MOST_PANELS = 24
MOST_ESTIMATORS = 24


class NothingToDraw(InputError):
    """The study lacks what a figure shows."""


@dataclass
class Facets:
    """The title and the rows of each panel of a figure."""

    titles: list[str]
    frames: list[pd.DataFrame]
    common: str
    """What all of them share, in words."""
    count: int
    """How many there would be, if there were room."""
    columns: int | None = None

    def heading(self, title: str) -> str:
        if "(" in title + self.common and self.common:
            return f"{title}, {self.common}"
        return f"{title} ({self.common})" if self.common else title


def levels(rows: pd.DataFrame, column: str, rising: bool = False) -> list[Any]:
    """The values that a column has, in order of first appearance, or `rising` if they are numbers."""
    found: list[Any] = rows[column].dropna().unique().tolist() if column in rows else []
    return sorted(found) if rising and found and is_numeric(rows, column) else found


def is_numeric(rows: pd.DataFrame, column: str) -> bool:
    return rows[column].dtype.kind in "if"


def matched(rows: pd.DataFrame, other: pd.DataFrame, on: Sequence[str]) -> pd.DataFrame:
    """For each of `rows`, the row of `other` with its values of `on`; an empty one where there is none."""
    return rows[list(on)].merge(other.drop_duplicates(list(on)), how="left", on=list(on)).set_axis(rows.index)


class FigureView:
    """A study's results, with the options and the levels that one call of `rs.plot`, or a report, has chosen."""

    def __init__(self, results: Results, ax: Any = None, where: Mapping[str, Any] | None = None, **options: Any):
        if not isinstance(results, Results):
            raise InputError("a figure is drawn from results. Give what `run()` or `rs.read_results` returns.")
        self.options = ReportOptions(**results.layout.report | options)
        layout = replace(results.layout, report=results.layout.report | {"labels": self.options.labels})
        self.results, self.layout, self.ax = results, layout, ax
        self.target = [layout.target_column] if layout.target_column else []
        """The column of targets, if there is one."""
        self.criteria = [*self.target, "loss"]
        """The columns that say what is scored. Each of their values has panels, and a scale, of its own."""
        self.options.check([*layout.factors, *layout.tuning], layout.estimators)
        if self.options.reference not in (None, layout.reference):
            raise InputError(
                f'differences were paired against "{layout.reference}". Set reference in [report] and run it again.'
            )
        self._known: dict[str, list[Any]] = {"loss": layout.losses, "prior": layout.priors} | layout.factors
        if (coordinate := coordinate_of(results)) in results.measures:
            self._known[coordinate] = levels(results.measures, coordinate)
        with located("where"):
            self._where = {name: self._wanted(name, wanted) for name, wanted in (where or {}).items()}
        chosen = self.options.estimators
        self.estimators = [x for x, family in layout.families.items() if not chosen or {x, family} & set(chosen)]
        self.looks = theme.looks(layout)
        text = json.dumps([self._known, layout.families, self.options.labels], ensure_ascii=False)
        self.settings = theme.settings(self.options.context, text, ax is None)

    def _wanted(self, name: str, wanted: Any) -> list[Any]:
        """The levels that `where` names, as they are and as text, which is how a column of mixed levels holds them."""
        if name not in self._known:
            raise unknown("factor", name, self._known)
        names = words.level_names(self._known[name])
        by_name = {text: value for value, text in names.items()}
        found = []
        for value in wanted if isinstance(wanted, list | tuple | set | range) else [wanted]:
            if value not in names and words.level(value) not in by_name:
                raise unknown(f"level of {name}", value, by_name)
            found.append(value if value in names else by_name[words.level(value)])
        return [*found, *map(str, found)]

    def table(self, name: str) -> pd.DataFrame:
        """The rows of a table that `where` leaves, for every estimator."""
        return self.admitted(getattr(self.results, name, pd.DataFrame(columns=["estimator"])))

    def selects(self, column: str) -> bool:
        """Whether `where` chooses levels of this column."""
        return column in self._where

    def admitted(self, rows: pd.DataFrame) -> pd.DataFrame:
        for column in self._where.keys() & set(rows):
            rows = rows[rows[column].isin(self._where[column]) | rows[column].isna()]
        return rows

    def rows(self, name: str) -> pd.DataFrame:
        """Those of the chosen estimators, where they were scored."""
        rows = self.table(name)
        return rows[rows["estimator"].isin(self.estimators) & (rows.get("status") != "skipped")]

    def factors(self, rows: pd.DataFrame) -> list[str]:
        """The columns that say where a row is. Among measures, a coordinate of the target counts as a factor."""
        known = {*self.layout.factors, *[coordinate_of(self.results)] * ("measure" in rows)}
        return [name for name in rows.columns if name in known and name not in self.target]

    def along(self, rows: pd.DataFrame) -> str | None:
        """The factor that curves run along, if any has two levels."""
        tuning = self.layout.tuning
        counts = {name: rows[name].nunique() for name in varying(rows, [*self.factors(rows), *tuning])}
        if self.options.x in counts:
            return self.options.x
        crowded = rows["estimator"].nunique() > len(theme.COLOURS)

        def merit(name: str) -> tuple[int, ...]:
            curved = is_numeric(rows, name) and counts[name] > 2
            return name in tuning and crowded, name in self.layout.space, curved, counts[name]

        free = [name for name in counts if name not in self.options.panels]
        return max((name for name in free if name not in tuning or counts[name] > 2), key=merit, default=None)

    def name(self, factor: str) -> str:
        return words.factor_name(self.layout, factor)

    def whole_space(self) -> str:
        """The range of the parameter space, in words."""
        return words.region(self.layout, self.results.risk, self.layout.space)

    def label(self, estimator: str) -> str:
        """An estimator's name in a figure, which says if it is not on the same footing as the others."""
        marks = ["oracle"] * words.needs_oracle_mark(self.layout, estimator)
        marks += [mark for mark, marked in self._marked.items() if estimator in marked]
        return f"{estimator} ({', '.join(marks)})" if marks else estimator

    @cached_property
    def null_sides(self) -> "pd.Series[float]":
        return null_sides(self.results)

    @cached_property
    def _marked(self) -> dict[str, set[str]]:
        tables = ("risk", "bayes_risk")
        dropped = [rows[rows["status"] == "conditional"] for rows in map(self.table, tables)]
        marked = {"conditional": dropped, "fallback": list(map(self.fallbacks, tables))}
        return {mark: {label for rows in frames for label in rows["estimator"]} for mark, frames in marked.items()}

    def fallbacks(self, table: str) -> pd.DataFrame:
        """The rows of "risk" or "bayes_risk" in which another estimator stood in on some data sets."""
        rows = self.table(table)
        return rows[fell_back(rows, self.results)]

    def present(self, rows: pd.DataFrame, notes: list[str]) -> list[str]:
        """The estimators among the rows, in the study's order, as far as one figure can tell them apart."""
        found = set(levels(rows, "estimator"))
        labels = [label for label in self.estimators if label in found]
        if len(labels) > MOST_ESTIMATORS:
            notes.append(f"The first {MOST_ESTIMATORS} of {len(labels)} estimators are shown.")
        return labels[:MOST_ESTIMATORS]

    def facets(self, rows: pd.DataFrame, factors: Sequence[str], last: Sequence[str] = ()) -> Facets:
        """A panel for each combination of the criteria, these factors, and the columns that come `last`."""
        if rows.empty:
            raise NothingToDraw("the study has no rows for this figure.")
        asked = [name for name in self.options.panels if name in factors]
        columns = [name for name in (*self.criteria, *factors) if name in rows and name not in asked] + [*asked, *last]
        split = varying(rows, columns)
        names = {name: words.level_names(levels(rows, name)) for name in columns}
        ranks = {name: {x: place for place, x in enumerate(self._known.get(name, names[name]))} for name in split}
        worded: dict[str, Any] = {"loss": words.loss_name, "estimator": self.label, "measure": words.measure_name}
        worded |= dict.fromkeys(self.target, str)

        def title(own: pd.DataFrame, columns: Iterable[str]) -> str:
            parts = ((name, names[name][level]) for name in columns for level in levels(own, name))
            return ", ".join(worded[name](x) if name in worded else f"{self.name(name)} = {x}" for name, x in parts)

        keyed = sorted(
            groups(rows, split), key=lambda pair: [ranks[x].get(at, -1) for x, at in zip(split, pair[0], strict=True)]
        )
        count, frames = len(keyed), [own for _, own in keyed[:MOST_PANELS]]
        common = title(rows, (name for name in columns if name not in split))
        # The last column runs along each row of panels, where that makes a tidy grid.
        across = len(names[split[-1]]) if len(split) > 1 else 0
        across = 4 if across == 2 and count > 6 and count % 4 == 0 else across
        tidy = 1 < across <= 6 and count <= 6 * across and count % across == 0
        return Facets([title(own, split) for own in frames], frames, common, count, across if tidy else None)

    def grid(self, facets: Facets, size: tuple[float, float] | None = None, rigid: bool = False) -> PanelGrid:
        grid = PanelGrid(self.options, self.settings, self.ax, facets.titles, facets.columns, size, rigid)
        if facets.count > len(facets.frames):
            grid.notes.append(f"The first {len(facets.frames)} of {facets.count:,} panels are shown.")
        return grid

    def direction_note(self, rows: pd.DataFrame) -> list[str]:
        """Which way θ points, if any of these risks depends on that."""
        pairs = set(zip(rows["estimator"], rows["loss"], strict=True)) if "loss" in rows else ()
        matters = any(estimator in self.layout.directional.get(loss, ()) for estimator, loss in pairs)
        return [f"For {way}."] if matters and (way := words.direction(self.layout)) else []
