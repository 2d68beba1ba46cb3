"""What a run gives back."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from riskstudy.study.layout import Layout
from riskstudy.study.table import Table

if TYPE_CHECKING:
    import pandas as pd


class Results:
    """The tables of a study, each a DataFrame under its file's name: `risk`, `bayes_risk`, `dominance` and so on."""

    def __init__(self, tables: Mapping[str, Table], layout: Layout, manifest: Mapping[str, Any]) -> None:
        self.tables, self.layout, self.manifest = dict(tables), layout, dict(manifest)

    def __getattr__(self, name: str) -> "pd.DataFrame":
        tables = vars(self).get("tables", {})
        if name not in tables:
            raise AttributeError(f'these results have no table "{name}". They have: {", ".join(tables)}.')
        frame: pd.DataFrame = tables[name].frame()
        setattr(self, name, frame)
        return frame

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def _repr_html_(self) -> str:
        # By name, as the report depends on this module.
        return str(import_module("riskstudy.report.notebook").as_html(self))

    @property
    def failed(self) -> bool:
        """Whether any estimator failed, with no `on_failure` to say what to do."""
        return any(row[-1] == "failed" for name in ("risk", "bayes_risk", "measures") for row in self.tables[name].rows)
