"""Split R-hat and effective sample size (Gelman et al., Bayesian Data Analysis, 3rd edition, section 11.5)."""

import numpy as np

from riskstudy.core.types import Array

_LONGEST_LAG = 64


@np.errstate(all="ignore")
def convergence(draws: Array) -> tuple[Array, Array]:
    """The larger R-hat and the smaller effective size of location and of spread, for draws (steps, chains, ...).

    An arcsinh draws in the tails first, so that both are sound for a distribution that has no variance.
    """
    low, middle, high = np.quantile(draws[:: max(len(draws) // 32, 1)], [0.16, 0.5, 0.84], axis=(0, 1))
    scores = np.subtract(draws, middle)
    scores *= 1 / (high - low)
    scores = np.arcsinh(scores.astype(np.float32))
    (first_r, first_size), (second_r, second_size) = _split_chains(scores), _split_chains(abs(scores))
    return np.maximum(first_r, second_r), np.minimum(first_size, second_size)


def _split_chains(draws: Array) -> tuple[Array, Array]:
    steps, shape = len(draws) // 2, draws.shape[2:]
    halves = draws[: 2 * steps].reshape(2, steps, draws.shape[1], -1)
    means = halves.mean(axis=1, keepdims=True)
    halves = halves - means
    count = 2 * steps * draws.shape[1]

    def covariance(lag: int) -> Array:
        return np.asarray(
            np.einsum("hscr,hscr->cr", halves[:, lag:], halves[:, : steps - lag]).sum(axis=0) / count, float
        )

    within = covariance(0)
    pooled = within + means.var(axis=(0, 1, 2), ddof=1)
    r_hat = np.sqrt(pooled / (within * steps / (steps - 1)))
    # Geyer's initial monotone sequence: add pairs of autocorrelations for as long as they are positive and fall.
    time, last, active = np.full(len(pooled), -1.0), np.full(len(pooled), np.inf), np.arange(len(pooled))
    for lag in range(0, min(_LONGEST_LAG, steps - 1), 2):
        pair = np.minimum(2 - (2 * within[active] - covariance(lag) - covariance(lag + 1)) / pooled[active], last)
        going = pair > 0
        time[active[going]] += 2 * pair[going]
        last = np.where(going, pair, 0)
        if 2 * going.sum() <= len(active):
            active, last, halves = active[going], last[going], halves.compress(going, axis=-1)
        if not len(active):
            break
    return r_hat.reshape(shape), (count / np.maximum(time, 1) + 0 * r_hat).reshape(shape)
