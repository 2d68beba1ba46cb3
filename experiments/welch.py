"""The generator and tests of welch.toml. Each handles a whole batch of data sets, one a row."""

import numpy as np
from scipy import stats


def two_samples(theta, sd_ratio, n1, n2, size, rng):
    """The first n1 columns have mean theta and are `sd_ratio` times as spread out as the other n2, of mean zero.

    The difference of the two sample means has standard deviation 1, so theta counts standard errors.
    """
    sd = 1 / np.sqrt(sd_ratio**2 / n1 + 1 / n2)
    return np.hstack([rng.normal(theta, sd_ratio * sd, (size, n1)), rng.normal(0, sd, (size, n2))])


def t_test(x, n1, pooled):
    """Student's test if the variances are `pooled`, and Welch's (1947) if not."""
    groups = x[:, :n1], x[:, n1:]
    first, second = [(group.mean(axis=1), group.std(axis=1, ddof=1), group.shape[1]) for group in groups]
    return {"p_value": stats.ttest_ind_from_stats(*first, *second, equal_var=pooled).pvalue}
