import numpy as np
import pytest
from scipy import optimize
from statsmodels.stats.meta_analysis import combine_effects


def brute_force(y, v, x, method):
    """The criterion's least value and the estimates there, with β by weighted least squares."""

    def at(log_variance):
        total = v + np.exp(log_variance)
        share = v / total
        root = share if method == "sure" else total**-0.5
        pull = share * (y - x @ np.linalg.lstsq(x * root[:, None], y * root)[0])
        terms = pull**2 - 2 * v * share if method == "sure" else pull**2 * total / v**2 + np.log(total)
        return terms.sum(), y - pull

    grid = np.linspace(-30, 15, 200)
    best = grid[np.argmin([at(t)[0] for t in grid])]
    bounds, options = (best - 0.3, best + 0.3), {"xatol": 1e-9}
    return at(optimize.minimize_scalar(lambda t: at(t)[0], bounds=bounds, options=options).x)[1]


@pytest.mark.parametrize("method", ["likelihood", "sure"])
@pytest.mark.parametrize("columns", [0, 1, 3])
@pytest.mark.parametrize("spread", [0, 1.5])
def test_the_fit_is_the_criterions_lowest_point(decide, method, columns, spread):
    rng = np.random.default_rng(columns)
    sd, x = np.exp(spread * rng.standard_normal(9)), np.column_stack([np.ones(9), rng.standard_normal((9, 2))])
    y = sd * rng.standard_normal((8, 9)) + np.geomspace(0.05, 300, 8)[:, None] * rng.standard_t(2, (8, 9))
    options = [{"center": 0}, {}, None, {"x": x[:, 1:]}][columns]
    ours = decide({"use": "empirical_bayes", "method": method, **options}, y, sd)["estimate"]
    expected = [brute_force(row, sd**2, x[:, :columns], method) for row in y]
    np.testing.assert_allclose(ours, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("outlier", [25.0, 35.0, 60.0, 200.0])
def test_the_higher_of_two_peaks_is_chosen(decide, outlier):
    y, sd = np.array([0.01, -0.01, 0.0, outlier]), np.array([0.1, 0.1, 0.1, 5])
    ours = decide({"use": "empirical_bayes", "center": 0}, y, sd)["estimate"][0]
    np.testing.assert_allclose(ours, brute_force(y, sd**2, np.empty((4, 0)), "likelihood"), atol=1e-5)


def test_moments_give_the_unbiased_variance_and_the_random_effects_mean(decide):
    y, v = np.array([4.0, -3, 9, 1, 12]), np.array([1.0, 4, 2, 9, 3])
    decision = decide({"use": "empirical_bayes", "method": "moments", "details": True}, y, np.sqrt(v))
    tau2 = y.var(ddof=1) - v.mean()
    mean = combine_effects(y, v + tau2).mean_effect_fe
    assert decision["prior_sd"] ** 2 == pytest.approx(tau2)
    np.testing.assert_allclose(decision["estimate"][0], mean + tau2 / (tau2 + v) * (y - mean))


@pytest.mark.parametrize("method", ["likelihood", "moments", "sure"])
def test_asking_for_intervals_changes_no_estimate(decide, method):
    y, spec = np.random.default_rng(0).normal(3, 2, (50, 6)), {"use": "empirical_bayes", "method": method}
    np.testing.assert_allclose(decide(spec | {"details": True}, y, 1.5)["estimate"], decide(spec, y, 1.5)["estimate"])


@pytest.mark.parametrize("tau", [0, 0.5, 1, 3])
def test_intervals_cover_about_their_level_on_average(decide, tau):
    rng = np.random.default_rng(0)
    sd, theta = np.linspace(0.5, 2, 50), tau * rng.standard_normal((1000, 50))
    decision = decide({"use": "empirical_bayes", "details": True}, theta + sd * rng.standard_normal(theta.shape), sd)
    assert ((decision["lower"] <= theta) & (theta <= decision["upper"])).mean() > 0.92
