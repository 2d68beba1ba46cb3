"""Empirical Bayes toward a common mean, with Morris's intervals and Stein's risk estimate."""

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
