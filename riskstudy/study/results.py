"""What a run gives back."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

import pandas as pd

from riskstudy.core.errors import unknown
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

    def of_target(self, label: str) -> "Results":
        """The results for one of `[targets]`, as if the study had had no other: the tables lack the column `target`.

        Parameters
        ----------
        label : str
            The target's label.

        Returns
        -------
        Results

        Examples
        --------
        >>> import riskstudy as rs
        >>> targets = {"Chance": "theta", "Variance": "theta * (1 - theta)"}
        >>> model = {"use": "binomial", "n": 4}
        >>> study = rs.Study(model=model, truth={"theta": 0.5}, targets=targets, estimators={"MLE": "mle"})
        >>> study.run().of_target("Chance").risk.exact.tolist()
        [0.0625]
        """
        if label not in self.layout.targets:
            raise unknown("target", label, self.layout.targets)
        column, config = self.layout.target_column, self.manifest["config"]
        tables = dict(self.tables)
        for name, table in tables.items():
            if column in table:
                tables[name] = table[table[column] == label].drop(columns=column).reset_index(drop=True)
        factors = {name: levels for name, levels in self.layout.factors.items() if name != column}
        scored = {loss for name in ("risk", "bayes_risk") for loss in tables[name].query("status != 'skipped'").loss}
        losses = [loss for loss in self.layout.losses if loss in scored] or self.layout.losses
        layout = replace(self.layout, factors=factors, losses=losses, target=label, target_column=None)
        config = config | {"target": config["targets"][label], "targets": None}
        return Results(tables, layout, self.manifest | {"config": config})

    @property
    def failed(self) -> bool:
        """Whether any estimator failed, with no `on_failure` to say what to do."""
        judged = self.tables.keys() & {"risk", "bayes_risk", "measures", "bayes_measures"}
        return any((self.tables[name].status == "failed").any() for name in judged)
