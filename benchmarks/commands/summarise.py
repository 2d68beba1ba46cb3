"""Morris, White and Crowther's measures from a file of replicates, with pandas."""

import numpy as np
import pandas as pd

Z = 1.959963984540054


def summarise(path):
    """A row for each method and measure, where the true value is 0 and methods' rows pair in order."""
    table, rows, first = pd.read_csv(path), [], None
    for method, own in table.groupby("method", sort=False):
        error, se, n = own.estimate.to_numpy(), own.se.to_numpy(), len(own)
        first = error if first is None else first
        means = {
            "bias": error,
            "mse": error**2,
            "model_se": se**2,
            "coverage": abs(error) <= Z * se,
            "bias_eliminated_coverage": abs(error - error.mean()) <= Z * se,
            "interval_length": 2 * Z * se,
            "rejection_rate": abs(error) >= Z * se,
        }
        found = {name: (values.mean(), values.std(ddof=1) / n**0.5) for name, values in means.items()}
        variance = error.var(ddof=1)
        found["variance"] = variance, variance * (2 / (n - 1)) ** 0.5
        for name, square in (("rmse", "mse"), ("model_se", "model_se"), ("empirical_se", "variance")):
            found[name] = found[square][0] ** 0.5, found[square][1] / (2 * found[square][0] ** 0.5)
        model, spread = found["model_se"]
        ratio = 100 * model / variance**0.5
        found["model_se_error"] = ratio - 100, ratio * ((spread / model) ** 2 + 0.5 / (n - 1)) ** 0.5
        if error is not first:
            gain, correlation = first.var(ddof=1) / variance, np.corrcoef(first, error)[0, 1]
            found["relative_precision"] = 100 * (gain - 1), 200 * gain * ((1 - correlation**2) / (n - 1)) ** 0.5
        rows += [(method, name, *numbers) for name, numbers in found.items()]
    return pd.DataFrame(rows, columns=["estimator", "measure", "estimate", "mcse"])
