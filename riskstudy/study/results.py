"""What a run gives back."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import pandas as pd

from riskstudy.study.layout import Layout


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
        self.tables, self.layout, self.manifest = dict(tables), layout, dict(manifest)

    def __getattr__(self, name: str) -> pd.DataFrame:
        tables: dict[str, pd.DataFrame] = vars(self).get("tables", {})
        if name not in tables:
            raise AttributeError(f'these results have no table "{name}". They have: {", ".join(tables)}.')
        return tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def _repr_html_(self) -> str:
        # By name, as the report depends on this module.
        return str(import_module("riskstudy.report.notebook").as_html(self))

    @property
    def failed(self) -> bool:
        """Whether any estimator failed, with no `on_failure` to say what to do."""
        return any((self.tables[name].status == "failed").any() for name in ("risk", "bayes_risk", "measures"))
