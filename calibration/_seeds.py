"""Running a check over many seeds. SEEDS and ONLY in the environment shorten it."""

import os

import numpy as np
from joblib import Parallel, delayed

SEEDS = int(os.environ.get("SEEDS", 2000))


def chosen(cases):
    return {name: case for name, case in cases.items() if os.environ.get("ONLY", "") in name}


def over_seeds(once):
    """`once(seed)` for each seed, stacked."""
    return np.array(Parallel(-1)(delayed(once)(seed) for seed in range(SEEDS)))


def share(values):
    """A percentage, or the range of several."""
    low, high = f"{100 * np.min(values):.1f}", f"{100 * np.max(values):.1f}"
    return f"{low}%" if low == high else f"{low}–{high}%"
