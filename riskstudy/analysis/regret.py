"""Each Bayes risk's excess over that of the Bayes rule."""

import numpy as np
import pandas as pd

from riskstudy.analysis.comparison import Comparison
from riskstudy.engine.risk import WORST_FIRST

_NO_REGRET = ("failed", "skipped", "conditional")


def regret(comparison: Comparison) -> pd.DataFrame:
    """A row for each cell under a prior. Each contest has one point, and its Bayes rule as the reference."""
    cells = comparison.cells
    reference, contest = cells.reference.to_numpy(), cells.contest.to_numpy()
    rows, rules = np.flatnonzero(~reference), np.flatnonzero(reference)
    rivals = rules[pd.Index(contest[rules]).get_indexer(pd.Index(contest[rows]))]
    statuses, mcse = cells.status.to_numpy(), cells.mcse.to_numpy()
    # A rule that fell back on another for some data sets is no longer the Bayes rule.
    known = np.isin(statuses, ("ok", "heavy_tail")) & (cells.failures.to_numpy() == 0)
    pairs = zip(statuses[rows], np.where(known, statuses, "skipped")[rivals], strict=True)
    status = np.array([min(pair, key=WORST_FIRST.index) for pair in pairs])
    numbers = comparison.difference(rows, rivals).columns()
    numbers["mcse"][(mcse[rows] == 0) & (mcse[rivals] == 0)] = 0
    for column in numbers.values():
        column[np.isin(status, _NO_REGRET)] = np.nan
    least = np.where(known | (statuses == "infinite"), cells.estimate, np.nan)[rivals]
    return pd.DataFrame({"cell": cells.index.to_numpy()[rows], **numbers, "least_risk": least, "status": status})
