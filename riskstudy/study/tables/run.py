"""What every table of a study is made from, and the columns that name its rows."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from riskstudy.core.types import Array
from riskstudy.study.columns import COLUMNS, IF_USED, heading_for
from riskstudy.study.frames import converted, empty, type_of
from riskstudy.study.layout import Layout
from riskstudy.study.planning.plan import Entry, Key, Plan
from riskstudy.study.running.estimate import Outcome

Rows: TypeAlias = pd.DataFrame | Mapping[str, Any]
"""Columns of one length, by name."""


@dataclass(frozen=True)
class Run:
    """A plan and what its cells came to: all that the tables are made from."""

    plan: Plan
    layout: Layout
    outcomes: Mapping[Key, Outcome]

    def outcome(self, entry: Entry) -> Outcome:
        return self.outcomes[entry.key]

    def entries(self, bayes: bool) -> Iterator[tuple[int, Entry]]:
        """Those under a prior, or those at a true value, each after its number in the plan."""
        return ((at, x) for at, x in enumerate(self.plan.entries) if (x.design_point.prior is not None) == bayes)

    def factors(self, bayes: bool) -> tuple[str, ...]:
        """Those that lead the table of Bayes risks, or that of risks."""
        design = self.plan.design
        return (design.bayes_factors if bayes else design.risk_factors) + design.tuning

    @property
    def all_factors(self) -> tuple[str, ...]:
        return (*self.plan.design.grid, *self.plan.design.tuning)

    @property
    def setting_factors(self) -> tuple[str, ...]:
        """Those that are fixed along a risk curve."""
        return tuple(name for name in self.plan.design.risk_factors if name not in self.layout.space)

    @cached_property
    def _labels(self) -> dict[str, tuple[Array, list[Any]]]:
        """For each factor, the prior and the estimator: a code for each entry, and the level that each code means."""
        entries, design = self.plan.entries, self.plan.design
        labels = {
            "prior": numbered(entry.design_point.prior for entry in entries),
            "estimator": numbered(entry.rival.label for entry in entries),
        }
        # With no priors in the study, a factor may have that name.
        for name in design.grid:
            labels[name] = numbered(level.shown if (level := x.point.get(name)) else None for x in entries)
        for name in design.tuning:
            labels[name] = numbered(level.shown if (level := x.rival.tuning.get(name)) else None for x in entries)
        return labels

    def levels(self, name: str, entries: Array) -> Array:
        """The level of a factor, or the label of the prior or estimator, for the entries with these numbers."""
        codes, levels = self._labels[name]
        return np.asarray(np.array(levels, dtype=object)[codes[entries]])

    def groups(self, names: Sequence[str], entries: Array) -> Array:
        """For these entries, a number for each combination of the levels of `names`, in order of first appearance."""
        group = np.zeros(len(entries), dtype=np.int64)
        for name in names:
            codes, levels = self._labels[name]
            group = pd.factorize(group * len(levels) + codes[entries])[0]
        return group

    def labelled(self, names: Sequence[str], entries: Array) -> dict[str, Any]:
        """The columns `names`, of factors, the prior or the estimator, for the entries with these numbers."""
        columns = {}
        for name in names:
            codes, levels = self._labels[name]
            used, which = np.unique(codes[entries], return_inverse=True)
            shown = [levels[code] for code in used]
            columns[name] = converted(shown, self._type_of(name, shown)).take(which)
        return columns

    def _type_of(self, name: str, shown: Iterable[Any] = ()) -> str:
        """The type of a column of labels that holds `shown`."""
        return type_of([*shown, *self.layout.factors.get(name, [])]) if name in self.all_factors else "text"

    def table(self, name: str, factors: Sequence[str], rows: Rows, prior: bool = True) -> pd.DataFrame:
        """The table `name`, led by `factors`. It may leave out its column `prior`.

        `rows` has the number of each row's `entry`, and those of the table's columns that are not empty.
        """
        unused = {column for column in IF_USED if column not in rows or np.all(pd.isna(rows[column]))}
        if not prior or "prior" in factors:  # A factor has that name only in a study with no priors.
            unused.add("prior")
        types = {column: kind for column, kind in COLUMNS[name].items() if column not in unused}
        if not len(entries := np.asarray(rows.get("entry", []), dtype=int)):
            headed = {heading_for(column, factors): kind for column, kind in types.items()}
            return empty({factor: self._type_of(factor) for factor in factors} | headed)
        table = self.labelled(factors, entries)
        for column, kind in types.items():
            if column == "estimator" or (column == "prior" and column not in rows):
                values = self.labelled([column], entries)[column]
            else:
                values = converted(rows[column] if column in rows else np.full(len(entries), None), kind)
            table[heading_for(column, factors)] = values
        return pd.DataFrame(table, copy=False)


def as_rows(records: Sequence[tuple[Any, ...]], columns: Sequence[str]) -> Rows:
    """Tuples that have a value for each of `columns`, as `Run.table` takes them."""
    return dict(zip(columns, map(list, zip(*records, strict=True)), strict=True)) if records else {}


def numbered(values: Iterable[Hashable]) -> tuple[Array, list[Any]]:
    """Each value's number, in order of first appearance, and the distinct values."""
    numbers: dict[Hashable, int] = {}
    return np.fromiter((numbers.setdefault(value, len(numbers)) for value in values), np.int32), list(numbers)
