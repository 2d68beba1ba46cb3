"""A user's subclasses of Model, Prior, Loss and Estimator, in studies and on observed data."""

import numpy as np
import pytest
from scipy import stats

import riskstudy as rs

SIGMA = np.array([[2, 0.5], [0.5, 1]])


class Waits(rs.Model):
    n: int = 3

    @property
    def parameters(self):
        return {"theta": rs.Parameter(low=0)}


class OneByOne(Waits):
    def draw(self, params, rng):
        return rng.exponential(params["theta"], self.n)


class FromGlobals(Waits):
    def draw(self, params, rng):
        return np.random.exponential(params["theta"], self.n)  # noqa: NPY002


class Batched(Waits):
    def draw_batch(self, noise, params):
        return (params["theta"] * noise.rng("waits").exponential(size=(self.n, noise.size))).T


class WithLikelihood(Batched, rs.HasLikelihood):
    def statistic(self, data):
        return data.sum(axis=1)

    def log_likelihood(self, total, params):
        return -self.n * np.log(params["theta"]) - total / params["theta"]


class Pairs(Waits):
    def draw_batch(self, noise, params):
        x = noise.normal(self.n, "x")
        return x, np.expand_dims(params["theta"], -1) * x + noise.normal(self.n)


class Scatter(rs.Model):
    @property
    def parameters(self):
        return {"theta": rs.Parameter(shape=(2, 2))}

    def draw(self, params, rng):
        return rng.standard_normal((6, 2)) @ np.linalg.cholesky(params["theta"]).T


class Mean(rs.Estimator):
    batch: int | None = None

    def rule(self, problem):
        return rs.Rule(lambda x: x.mean(axis=1), reads="observations", batch=self.batch)


class Square(rs.Loss):
    def __call__(self, theta, action):
        return (action - theta) ** 2


class Bell(rs.Prior):
    def log_density(self, theta):
        return -(theta**2) / 2


def run(model, estimators, theta=2.0, workers=1, **keys):
    keys = {"replications": 2500, "truth": {"theta": theta}} | keys
    return rs.Study(model=model, estimators=estimators, **keys).run(workers=workers, progress=False)


@pytest.mark.parametrize("model", [OneByOne(), FromGlobals(), Batched(), WithLikelihood(n=600)], ids=repr)
def test_every_kind_of_rule_sees_the_same_data_sets(model):
    estimators = {"looped": lambda x: x.mean(), "whole": Mean(), "in parts": Mean(batch=64)}
    risk = run(model, estimators | ({"mle": "mle"} if isinstance(model, rs.HasLikelihood) else {})).risk
    assert risk.estimate.to_numpy() == pytest.approx(risk.estimate[0], rel=1e-5)
    assert abs(risk.estimate[0] - 4 / model.n) < 4 * risk.mcse[0]


@pytest.mark.xdist_group("long_runs")  # Those tests have workers ready.
def test_a_class_in_a_config_gives_the_same_bytes_on_two_workers(tmp_path):
    (tmp_path / "own.py").write_text(
        "import riskstudy as rs\n"
        "class Own(rs.Model):\n"
        "    n: int\n"
        "    @property\n"
        "    def parameters(self): return {'theta': rs.Parameter()}\n"
        "    def draw_batch(self, noise, params):\n"
        "        return noise.rng('x').normal(params['theta'], size=(self.n, noise.size)).T\n"
        "def first(x): return x[0]\n"
    )
    (tmp_path / "own.toml").write_text(
        'replications = 5000\nmodel = { use = "own.py:Own", n = 3 }\ntruth = { theta = 1 }\n'
        'estimators = { Mean = "sample_mean", First = { use = "own.py:first", timeout = 60 } }\n'
    )
    for workers in (1, 2):
        assert not rs.load(tmp_path / "own.toml").run(workers=workers, out=tmp_path / str(workers)).failed
    assert (tmp_path / "1" / "risk.csv").read_bytes() == (tmp_path / "2" / "risk.csv").read_bytes()


def test_sizes_are_found_by_themselves():
    assert (Scatter().data_shape, Scatter().n_values) == ((6, 2), 12)
    assert (Pairs().data_shape, Pairs().n_values) == (None, 6)
    assert (WithLikelihood().n_values, WithLikelihood().n_statistic_values) == (3, 1)


def test_a_data_set_may_be_a_pair():
    risk = run(Pairs(n=12), {"slope": lambda data: data[0] @ data[1] / (data[0] @ data[0])}).risk
    assert abs(risk.estimate[0] - 1 / 10) < 4 * risk.mcse[0]


@pytest.mark.parametrize("target", ["theta", "2 * theta"])
def test_the_risk_of_the_sample_covariance_is_wisharts(target):
    scale = 1 if target == "theta" else 2

    def covariance(x):
        return {"estimate": scale * x.T @ x / 6, "se": np.ones((2, 2))}

    results = run(
        Scatter(), {"S": covariance}, SIGMA.tolist(), target=target, loss=["squared", "absolute"], keep="estimates"
    )
    row = results.risk.iloc[0]
    assert abs(row.estimate - scale**2 * (np.trace(SIGMA) ** 2 + np.trace(SIGMA @ SIGMA)) / 6) < 4 * row.mcse
    assert len(results.estimates) == 2500 * 4


def test_a_matrix_can_be_drawn_from_a_prior():
    class Noisy(rs.Model):
        @property
        def parameters(self):
            return {"theta": rs.Parameter(shape=(2, 3))}

        def draw(self, params, rng):
            return rng.normal(params["theta"])

    risk = run(Noisy(), {"half": lambda y: y / 2}, truth=None, bayes_risk={"N": "normal"}).bayes_risk
    assert abs(risk.estimate[0] - 3) < 4 * risk.mcse[0]


@pytest.mark.parametrize(
    ("model", "estimator", "theta", "message"),
    [
        (Scatter(), lambda x: np.ones(4), SIGMA, "Return 2 × 2 numbers"),
        (Scatter(), Mean(), SIGMA, "Return 2 × 2 numbers"),
        (Scatter(), lambda x: SIGMA, [1, 2], "Give 2 × 2 numbers, as a list of rows"),
        (Scatter(), lambda x: SIGMA, -SIGMA, "Scatter.draw failed: LinAlgError"),
        (OneByOne(), "mle", 1, "Make OneByOne a subclass of riskstudy.HasLikelihood"),
        (Waits, "mle", 1, "Give it the method draw"),
        (Square, "mle", 1, "is among the loss components"),
    ],
)
def test_mistakes_are_explained(model, estimator, theta, message):
    with pytest.raises(rs.InputError, match=message):
        run(model, {"rule": estimator}, theta)


def test_a_draw_that_a_built_in_model_would_ignore_is_refused():
    class Heavier(rs.models.Normal):
        def draw(self, params, rng):
            return rng.standard_t(3, self.n)

    with pytest.raises(rs.InputError, match="has both draw and draw_statistic"):
        Heavier(n=3, sd=1)


def test_a_loss_and_a_prior_that_are_only_formulas_give_the_bayes_rule():
    bayes = {"use": "bayes", "prior": Bell()}
    fit = rs.estimate(rs.models.Normal(n=3, sd=1), bayes, [1, 2, 5], loss=Square())
    assert fit == pytest.approx({"estimate": 2}, abs=1e-4)


def test_estimate_gives_each_part_of_a_decision():
    x = [1.2, 0.3, 2.5, 1.9]
    fit = rs.estimate({"use": "normal", "n": 4}, "t_interval", x, level=0.9)
    assert (fit["lower"], fit["upper"]) == pytest.approx(stats.ttest_1samp(x, 0).confidence_interval(0.9))
    stein = rs.estimate(rs.models.NormalMeans(p=4), "james_stein", x)["estimate"]
    assert stein == pytest.approx((1 - 2 / np.dot(x, x)) * np.array(x))
    assert rs.estimate(Pairs(), lambda data: data[1].max(), (np.ones(3), np.arange(3))) == {"estimate": 2}
    law = rs.estimate(rs.models.Normal(n=4, sd=1), "plug_in", x, target="new_observation", loss="log_score")
    assert law["predictive"].mean() == pytest.approx(np.mean(x))


@pytest.mark.parametrize(
    ("estimator", "data", "message"),
    [("mle", 11, "cannot come from"), (lambda x, truth: 0, 3, "an oracle"), (lambda x: 1 / 0, 3, "ZeroDivisionError")],
)
def test_estimate_refuses_what_it_cannot_do(estimator, data, message):
    with pytest.raises(rs.InputError, match=message):
        rs.estimate(rs.models.Binomial(n=10), estimator, data)
