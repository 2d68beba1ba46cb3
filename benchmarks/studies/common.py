"""What the scripts share."""

import numpy as np


def summary(values):
    return values.mean(), values.std(ddof=1) / np.sqrt(len(values))


def squared_errors(estimates, theta):
    losses = ((estimate - theta) ** 2 for estimate in estimates)
    return [summary(loss.sum(axis=1) if loss.ndim == 2 else loss) for loss in losses]
