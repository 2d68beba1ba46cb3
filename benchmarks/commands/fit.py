"""Empirical Bayes toward a common mean, with Morris's intervals and Stein's risk estimate.    fit.py FILE OUT [SD]"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def fit(y, sd):
    p, v = len(y), np.broadcast_to(sd**2, len(y))
    a = max(y.var() - v.mean(), 0)
    for _ in range(100):  # Fisher scoring of the marginal likelihood.
        w = 1 / (v + a)
        r = y - w @ y / w.sum()
        a, last = max(w**2 @ (r**2 - v) / (w @ w), 0), a
        if abs(a - last) <= 1e-9 * a:
            break
    share, hat = v * w, w / w.sum()
    estimate = y - share * r
    variance = v * (1 - share * (p - 3) / p) + share**2 / w.sum() + 2 * (w * share * r) ** 2 / (w @ w)
    margin, drift = 1.959963984540054 * np.sqrt(variance), hat @ (w * r)
    moves = 2 * (w**2 * r - hat * (w**2 @ r)) / (w**2 @ (2 * w * r**2 - 2 * r * drift - 1)) * (a > 0)
    slope = 1 - share * (1 - hat) + share * (w * r - drift) * moves
    columns = {"": estimate, "_sd": np.sqrt(share * a), "_lower": estimate - margin, "_upper": estimate + margin}
    columns["_risk"] = (share * r) ** 2 + v * (2 * slope - 1)
    return pd.DataFrame(columns).add_prefix("empirical_bayes")


def plot(y, fitted):
    from matplotlib.figure import Figure

    ax, many = Figure(figsize=(5.6, 4), dpi=150, layout="constrained").subplots(), len(y) > 2000
    ends = fitted.empirical_bayes_lower, fitted.empirical_bayes_upper
    ax.vlines(y, *ends, color="#b5d3e7", linewidth=0.8, rasterized=many, label="95% interval")
    ax.axline((0, 0), slope=1, color="grey", linestyle="--", label="No shrinkage")
    ax.plot(y, fitted.empirical_bayes, ".", markersize=2, rasterized=many, label="Estimate")
    ax.set(title="Observed values and their estimates", xlabel="observed estimate", ylabel="estimate")
    ax.grid()
    ax.figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return ax.figure


if __name__ == "__main__":
    import matplotlib as mpl

    table, out = pd.read_csv(sys.argv[1]), Path(sys.argv[2])
    fitted = fit(table.estimate.to_numpy(), table[sys.argv[3]].to_numpy() if sys.argv[3:] else 1.0)
    table.join(fitted).to_csv(out / "fit.csv", index=False)
    print(fitted.empirical_bayes_risk.sum())
    mpl.rcParams["pdf.fonttype"] = 42
    figure = plot(table.estimate, fitted)
    figure.savefig(out / "fit.png")
    figure.savefig(out / "fit.pdf")
