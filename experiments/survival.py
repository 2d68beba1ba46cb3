"""The generator and fits of survival.toml. Each handles a whole batch of trials, one a row."""

import numpy as np

STEPS = 6  # Newton steps. From these starts, that is enough to converge.


def trial(theta, shape, n, size, rng):
    """Each patient's time, whether it ended in an event, and treatment. The hazard is 0.1·shape·t^(shape−1)·exp(θx)."""
    treated = rng.random((size, n)) < 0.5
    time = (rng.exponential(size=(size, n)) / (0.1 * np.exp(theta * treated))) ** (1 / shape)
    return np.stack([np.minimum(time, 5), time < 5, treated], axis=1)


def parametric(data, weibull):
    """Maximum likelihood. For a given Weibull shape, each arm's rate is its events over its total of time^shape."""
    time, event, treated = data.transpose(1, 0, 2)
    arms, log_time, shape = np.array([1 - treated, treated]), np.log(time), np.ones(len(data))
    events = np.vecdot(arms, event)
    for _ in range(STEPS if weibull else 1):
        power = np.exp(shape[:, None] * log_time)
        total, first, second = (np.vecdot(arms, power * log_time**k) for k in range(3))
        mean = first / total
        score = events.sum(0) / shape + np.vecdot(event, log_time) - (events * mean).sum(0)
        information = events.sum(0) / shape**2 + (events * (second / total - mean**2)).sum(0)
        shape += score / information
    log_rate = np.log(events / total)
    variance = (1 / events).sum(0) + weibull * (mean[1] - mean[0]) ** 2 / information
    return {"estimate": log_rate[1] - log_rate[0], "se": np.sqrt(variance)}


def cox(data):
    """Maximum partial likelihood. With the latest time first, those at risk are the patients so far."""
    _, event, treated = np.take_along_axis(data, np.argsort(-data[:, :1]), axis=2).transpose(1, 0, 2)
    at_risk, theta = (np.cumsum(1 - treated, axis=1), np.cumsum(treated, axis=1)), np.zeros(len(data))
    for _ in range(STEPS):
        weight = np.exp(theta)[:, None] * at_risk[1]
        share = weight / (at_risk[0] + weight)
        information = np.vecdot(event, share * (1 - share))
        theta += np.vecdot(event, treated - share) / information
    return {"estimate": theta, "se": information**-0.5}
