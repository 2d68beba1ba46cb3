"""Where on the grid a null hypothesis holds."""

from typing import Any

import numpy as np
import pandas as pd

from riskstudy.core.component import as_table
from riskstudy.report.frames import factors_of, of_whole_target
from riskstudy.study.results import Results


def null_sides(results: Results) -> "pd.Series[float]":
    """For each row of `risk` under a test's loss: 1 where the null holds, −1 where it does not, and else 0.

    The tables do not record θ, but the risk tells: it is a₀ times the rejection rate under the null, and a₁ times the
    acceptance rate elsewhere. Rows under any other loss are NaN.
    """
    risks, measures = results.risk, of_whole_target(results, results.measures)
    cell = [*factors_of(results, "risk"), "estimator"]
    rates = risks[cell].merge(measures[measures["measure"] == "rejection_rate"], how="left", on=cell)["estimate"]
    rates, sides = rates.set_axis(risks.index), pd.Series(np.nan, risks.index)
    specs = results.manifest["config"]["loss"]
    for loss, spec in zip(results.layout.losses, specs if isinstance(specs, list) else [specs], strict=True):
        rows = risks[(risks["loss"] == loss) & risks["estimate"].notna() & rates.notna()]
        a0, a1 = (_weight(rows, as_table(spec).get(name, 1)) for name in ("false_rejection", "false_acceptance"))
        expected = a0 * rates[rows.index], a1 * (1 - rates[rows.index])
        true, false = (np.isclose(rows["estimate"], each, rtol=1e-7, atol=1e-12) for each in expected)
        if (true | false).all():
            sides[rows.index] = 1.0 * true - false
    return sides


def _weight(rows: pd.DataFrame, given: Any) -> Any:
    """A number itself, or the levels of the factor that it names. It is NaN for a formula."""
    if isinstance(given, str):
        return pd.to_numeric(rows[given[1:]], errors="coerce") if given[1:] in rows else np.nan
    return given
