"""Split R-hat and effective sample size (Gelman et al., Bayesian Data Analysis, 3rd edition, section 11.5)."""

import numpy as np

from riskstudy.core.types import Array

_POOLED = 4
"""Autocorrelations are those of the means of this many steps, which have the same long-run variance and fewer lags."""
_LONGEST_LAG = 16


@np.errstate(all="ignore")
def convergence(draws: Array) -> tuple[Array, Array]:
    """The larger R-hat and the smaller effective size of location and of spread, for draws (steps, chains, rows).

    An arcsinh draws in the tails first, so that both are sound for a distribution that has no variance.
    """
    some = np.sort(draws[:: max(len(draws) // 32, 1)].reshape(-1, draws.shape[2]).T.copy())
    low, middle, high = some.T[(np.array([0.16, 0.5, 0.84]) * some.shape[1]).astype(int)]
    pools, scale = len(draws) // (2 * _POOLED), 1 / (high - low)
    halves = draws[: 2 * pools * _POOLED].reshape(2, pools, _POOLED, *draws.shape[1:])
    means, squares = np.empty((2, 2, pools, *draws.shape[1:]), np.float32), np.zeros((2, *draws.shape[1:]))
    step = max(2**15 // halves[:, 0].size, 1)
    for at in range(0, pools, step):
        offsets = ((halves[:, at : at + step] - middle) * scale).astype(np.float32)
        sizes = _arcsinh(abs(offsets))
        squares += np.einsum("hpscr,hpscr->hcr", sizes, sizes)
        np.copysign(sizes, offsets, out=offsets).sum(axis=2, out=means[0, :, at : at + step])
        sizes.sum(axis=2, out=means[1, :, at : at + step])
    means /= _POOLED
    r_hats, effective = zip(*(_split_chains(part, squares / (pools * _POOLED)) for part in means), strict=True)
    return np.maximum(*r_hats), np.minimum(*effective)


def _arcsinh(sizes: Array) -> Array:
    """Of numbers from 0 up, in place. In single precision NumPy's own takes five times as long."""
    np.minimum(sizes, 1e18, out=sizes)
    sizes += np.sqrt(np.square(sizes) + 1)
    return np.log(sizes, out=sizes)


def _split_chains(means: Array, squares: Array) -> tuple[Array, Array]:
    """From the pooled means (2, pools, chains, rows) of each half of each chain, and its mean square."""
    pools, centers = means.shape[1], means.mean(axis=1)
    means -= centers[:, None]
    steps, halves = pools * _POOLED, 2 * means.shape[2]
    within, between = (squares - np.square(centers)).mean(axis=(0, 1)), centers.var(axis=(0, 1), ddof=1)
    r_hat = np.sqrt((within + between) / (within * steps / (steps - 1)))
    # Geyer's initial monotone sequence: add pairs of autocovariances for as long as they are positive and fall.
    variance, last, active = np.zeros(len(within)), np.full(len(within), np.inf), np.arange(len(within))
    for lag in range(0, min(_LONGEST_LAG, pools - 1), 2):
        even, odd = (
            np.einsum("hpcr,hpcr->cr", means[:, at:], means[:, : pools - at]).sum(axis=0) / (halves * pools)
            + between[active]
            for at in (lag, lag + 1)
        )
        last = np.clip(even + odd, 0, last)
        variance[active] += 2 * last - (0 if lag else even)
        if 2 * (going := last > 0).sum() <= len(active):
            active, last, means = active[going], last[going], means.compress(going, axis=-1)
        if not len(active):
            break
    return r_hat, halves * steps / np.maximum(_POOLED * variance / (within + between), 1) + 0 * r_hat
