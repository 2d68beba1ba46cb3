"""What a run gives back."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from riskstudy.study.csv_files import write_csv
from riskstudy.study.frames import types_in
from riskstudy.study.layout import Layout


class _WithRows(pd.DataFrame):
    """A table as `report.rows` reads it."""

    @property
    def types(self) -> dict[str, str]:
        return types_in(self)

    @property
    def rows(self) -> list[tuple[Any, ...]]:
        return list(map(tuple, self.astype(object).where(self.notna(), None).to_numpy().tolist()))

    def write(self, path: Path) -> None:
        write_csv(self, path)


class Results:
    """The tables of a study, each a DataFrame under its file's name: `risk`, `bayes_risk`, `dominance` and so on.

    `Study.run` and `read_results` make these.

    Attributes
    ----------
    tables : dict of str to DataFrame
        Every table, by name. `results.risk` is `results.tables["risk"]`.
    layout : Layout
        The study's factors, estimators and losses.
    manifest : dict
        The config with its defaults, the versions of the libraries, and what the run took.

    Examples
    --------
    >>> import riskstudy as rs
    >>> study = rs.Study(model={"use": "binomial", "n": 4}, truth={"theta": 0.5}, estimators={"MLE": "mle"})
    >>> study.run().risk.exact.tolist()
    [0.0625]
    """

    def __init__(self, tables: Mapping[str, pd.DataFrame], layout: Layout, manifest: Mapping[str, Any]) -> None:
        self.tables: dict[str, Any] = {name: _WithRows(table) for name, table in tables.items()}
        self.layout, self.manifest = layout, dict(manifest)

    def __getattr__(self, name: str) -> pd.DataFrame:
        tables: dict[str, pd.DataFrame] = vars(self).get("tables", {})
        if name not in tables:
            raise AttributeError(f'these results have no table "{name}". They have: {", ".join(tables)}.')
        return pd.DataFrame(tables[name])

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def _repr_html_(self) -> str:
        # By name, as the report depends on this module.
        return str(import_module("riskstudy.report.notebook").as_html(self))

    @property
    def failed(self) -> bool:
        """Whether any estimator failed, with no `on_failure` to say what to do."""
        return any((self.tables[name].status == "failed").any() for name in ("risk", "bayes_risk", "measures"))
