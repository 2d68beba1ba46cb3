"""Empirical Bayes toward a common mean, with intervals that average over τ, and Stein's risk estimate."""

import numpy as np
import pandas as pd


def squared_error(y, v, estimate, peak):
    """Its posterior mean, under priors flat in the centre and in √(τ² + median v), by a Gauss-Legendre rule in τ²."""
    reach = 8 * np.sqrt(2 / np.sum((v + peak) ** -2.0))
    low, (nodes, weights) = max(peak - reach, 0), np.polynomial.legendre.leggauss(24)
    logs, errors = [], []
    for a in low + (peak + reach - low) * (nodes + 1) / 2:
        w = 1 / (v + a)
        r, share = y - w @ y / w.sum(), v * w
        logs.append((np.log(w).sum() - np.log(w.sum()) - w @ r**2 - np.log(a + np.median(v))) / 2)
        errors.append(share * (a + share / w.sum()) + (y - share * r - estimate) ** 2)
    return np.average(errors, axis=0, weights=weights * np.exp(logs - np.max(logs)))


def fit(y, sd):
    v = np.broadcast_to(sd**2, len(y))
    a = max(y.var() - v.mean(), 0)
    for _ in range(100):  # Fisher scoring of the marginal likelihood.
        w = 1 / (v + a)
        r = y - w @ y / w.sum()
        a, last = max(w**2 @ (r**2 - v) / (w @ w), 0), a
        if abs(a - last) <= 1e-9 * a:
            break
    share, hat = v * w, w / w.sum()
    estimate = y - share * r
    variance = squared_error(y, v, estimate, a)
    margin, drift = 1.959963984540054 * np.sqrt(variance), hat @ (w * r)
    moves = 2 * (w**2 * r - hat * (w**2 @ r)) / (w**2 @ (2 * w * r**2 - 2 * r * drift - 1)) * (a > 0)
    slope = 1 - share * (1 - hat) + share * (w * r - drift) * moves
    columns = {"": estimate, "_sd": np.sqrt(share * a), "_lower": estimate - margin, "_upper": estimate + margin}
    columns["_risk"] = (share * r) ** 2 + v * (2 * slope - 1)
    return pd.DataFrame(columns).add_prefix("empirical_bayes")
