import numpy as np


def lopsided(target, action):
    error = action - target
    return np.where(error > 0, error**2, -error)
