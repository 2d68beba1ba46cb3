"""The generalized linear model and its fits, against R, statsmodels, linear programming and direct optimisation."""

import itertools
import pickle

import numpy as np
import pytest
from scipy import optimize, special

import riskstudy as rs
from riskstudy.models import Glm

X = np.column_stack([np.ones(8), [-2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2]])
MIXED, SPLIT = [0, 0, 1, 0, 1, 0, 1, 1], [0, 0, 0, 0, 1, 1, 1, 1]
LOGISTIC = Glm(family="logistic", x=X)


def test_the_fits_are_those_of_r():
    """R's glm and logistf. R's standard errors use the weights of its last iteration but one."""
    wald = rs.estimate(LOGISTIC, "wald_interval", MIXED)
    assert wald["estimate"] == pytest.approx([0, 0.9705392], abs=1e-7)
    assert wald["se"][1] == pytest.approx(0.6925929, abs=1e-5)
    for y, slope in ((MIXED, 0.6865461), (SPLIT, 1.7792688)):
        assert rs.estimate(LOGISTIC, "firth", y)["estimate"] == pytest.approx([0, slope], abs=1e-6)
    wald = rs.estimate(Glm(family="poisson", x=X), "wald_interval", [0, 1, 0, 2, 1, 4, 3, 7])
    assert wald["estimate"] == pytest.approx([0.3425006, 0.7457948], abs=1e-7)
    assert wald["se"][1] == pytest.approx(0.2351501, abs=1e-5)


@pytest.mark.parametrize("family", ["logistic", "poisson", "normal"])
def test_the_fits_are_those_of_statsmodels(family):
    from statsmodels.genmod import families, generalized_linear_model

    theirs = {"logistic": families.Binomial, "poisson": families.Poisson, "normal": families.Gaussian}[family]
    options = {"family": family} | ({"sd": 1} if family == "normal" else {})
    model = Glm(random_x={"n": 60, "p": 4, "correlation": 0.5}, **options)
    for x, y in model.sample({"theta": np.array([0.3, -0.5, 0.8, 0])}, 4, np.random.default_rng(0)):
        x = x * [1, 1e4, 1, 1e-3] + [0, 0, 50, 0]
        fit = generalized_linear_model.GLM(y, x, theirs()).fit(tol=1e-12, scale=1.0)
        for design, data in ((model, (x, y)), (Glm(x=x, **options), y)):
            wald = rs.estimate(design, "wald_interval", data)
            assert wald["estimate"] == pytest.approx(fit.params, rel=1e-7)
            assert wald["upper"] == pytest.approx(fit.conf_int()[:, 1], rel=1e-5)
        test = rs.estimate(model, {"use": "wald_test", "null": 0, "p_value": True}, (x, y), target="theta[1]")
        assert test["p_value"] == pytest.approx(fit.pvalues[1], rel=1e-4)


def separated(family, x, y):
    """Whether some direction improves the fit of a response and worsens none (Konis, 2007)."""
    signs = 2 * y - 1 if family == "logistic" else -1.0 * (y == 0)
    gains, held = (signs[:, None] * x)[signs != 0], x[signs == 0]
    found = optimize.linprog(-gains.sum(axis=0), -gains, 0 * gains[:, 0], held, 0 * held[:, 0], bounds=(-1, 1))
    return -found.fun > 1e-7


@pytest.mark.parametrize("family", ["logistic", "poisson"])
@pytest.mark.parametrize("design", ["random", "groups"])
def test_the_mle_is_missing_just_where_a_linear_program_finds_separation(family, design):
    """With groups the separation is mostly quasi-complete: some responses lie on the dividing plane."""
    groups = np.array([[1, a, b, c] for a, b, c in itertools.product([0, 1], [0, 1], [-1, 0.3, 2, 2])])
    model = Glm(family=family, **{"x": groups} if design == "groups" else {"random_x": {"n": 16, "p": 4}})
    theta = np.array([-0.5, 1.5, -1, 1] if family == "logistic" else [-2.2, 0.5, -0.5, 0.6])
    data = model.sample({"theta": theta}, 80, np.random.default_rng(1))
    statistic = model.statistic(data)
    missing = np.isnan(model.mle(statistic)["theta"]).all(axis=1)
    assert 8 < missing.sum() < 72
    assert missing.tolist() == [separated(family, *((groups, each) if design == "groups" else each)) for each in data]
    assert np.isfinite(model.firth(statistic)["theta"]).all()


@pytest.mark.parametrize("gap", [1e-2, 1e-6])
def test_responses_that_barely_overlap_have_an_mle(gap):
    x = np.column_stack([np.ones(6), [-2, -1, gap, -gap, 1, 2]])
    slope = optimize.brentq(
        lambda b: 2 * special.expit(-2 * b) + special.expit(-b) - gap * special.expit(gap * b), 0, 50
    )
    found = rs.estimate(Glm(family="logistic", x=x), "mle", [0, 0, 0, 1, 1, 1])["estimate"]
    assert found == pytest.approx([0, slope], abs=1e-6)


@pytest.mark.parametrize("family", ["logistic", "poisson"])
def test_firths_estimate_is_a_peak_of_the_penalised_likelihood(family):
    def objective(theta, x, y):
        eta = x @ theta
        mean = special.expit(eta) if family == "logistic" else np.exp(eta)
        weights, total = (mean * (1 - mean), np.logaddexp(0, eta)) if family == "logistic" else (mean, mean)
        return total.sum() - y @ eta - np.linalg.slogdet(x.T * weights @ x)[1] / 2

    model = Glm(family=family, random_x={"n": 10, "p": 3})
    data = model.sample({"theta": np.array([-1.0, 1.5, -1])}, 12, np.random.default_rng(2))
    for pair, ours in zip(data, model.firth(model.statistic(data))["theta"], strict=True):
        assert optimize.minimize(objective, ours + 0.02, pair, jac="3-point").x == pytest.approx(ours, abs=1e-3)


def test_in_a_saturated_model_firth_adds_a_half_to_each_count():
    model = Glm(family="logistic", x=[[1, 0]] * 3 + [[1, 1]] * 4)
    found = rs.estimate(model, "firth", [0, 0, 0, 1, 1, 1, 0], target="exp(theta[1])")
    assert found["estimate"] == pytest.approx((3.5 / 1.5) / (0.5 / 3.5))
    counts = np.array([0, 1, 10**9])
    assert rs.estimate(Glm(family="poisson", x=np.eye(3)), "firth", counts)["estimate"] == pytest.approx(
        np.log(counts + 0.5)
    )


def test_separation_is_a_failure_with_its_share_and_a_conditional_risk():
    """All 256 outcomes are equally likely at θ = 0, and 16 of them are separated."""
    with pytest.raises(rs.InputError, match="separation"):
        rs.estimate(LOGISTIC, "mle", SPLIT)
    estimators = {"MLE": "mle", "Dropped": {"use": "mle", "on_failure": "drop"}, "Firth": "firth"}
    results = rs.Study(model=LOGISTIC, truth={"theta": 0}, estimators=estimators, replications=8000).run()
    risk = results.risk.set_index("estimator")
    assert risk.status[["MLE", "Dropped"]].tolist() == ["failed", "conditional"]
    assert risk.failures["Firth"] == 0
    assert abs(risk.failures["Dropped"] / 8000 - 1 / 16) < 4 * np.sqrt(1 / 16 / 8000)
    assert results.tables["failures"].message.str.startswith("separation").all()


@pytest.mark.parametrize(
    "options",
    [
        {"family": "logistic", "random_x": {"n": 12, "p": 3, "correlation": 0.6}},
        {"family": "poisson", "random_x": {"n": 9, "p": 2, "intercept": False}},
        {"family": "normal", "random_x": {"n": 6, "p": 2}},
    ],
    ids=lambda options: options["family"],
)
def test_a_random_design_keeps_the_contract_of_a_model(options):
    model = Glm(**options)
    assert pickle.loads(pickle.dumps(model)) == model == rs.Model.parse(model.spec())
    rs.check_model(model)


def test_a_users_estimator_gets_x_and_y_and_the_same_data_sets():
    def least_squares(data):
        x, y = data
        assert x.shape == (9, 3) and (x[:, 0] == 1).all()
        return np.linalg.lstsq(x, y)[0]

    model = Glm(family="normal", sd=2, random_x={"n": 9, "p": 3, "correlation": -0.4})
    study = rs.Study(model=model, truth={"theta": 1}, estimators={"Own": least_squares, "MLE": "mle"}, replications=300)
    own, mle = study.run().risk.estimate
    assert own == pytest.approx(mle)
    x = np.vstack([x for x, _ in model.sample({"theta": np.ones(3)}, 1000, np.random.default_rng(0))])
    assert np.cov(x[:, 1:].T) == pytest.approx(np.array([[1, -0.4], [-0.4, 1]]), abs=4 * np.sqrt(2 / 9000))


@pytest.mark.parametrize(
    ("options", "estimator", "data", "message"),
    [
        ({}, "mle", MIXED, "give one of x"),
        ({"x": X, "sd": 1}, "mle", MIXED, "has no sd"),
        ({"x": [[1, 2], [1]]}, "mle", MIXED, "one length"),
        ({"x": X}, "mle", [2] * 8, "0s and 1s"),
        ({"x": X[:, [0, 1, 1]]}, "mle", MIXED, "linearly dependent"),
        ({"x": X[:, [0, 1, 1]]}, "firth", MIXED, "linearly dependent"),
        ({"random_x": 5}, "mle", MIXED, "should be a table"),
        ({"random_x": {"n": 8, "p": 2, "corelation": 0}}, "mle", MIXED, 'Did you mean "correlation"'),
        ({"random_x": {"n": 8, "p": 4, "correlation": -0.5}}, "mle", MIXED, "above -0.5"),
        ({"random_x": {"n": 8, "p": 2}}, "mle", MIXED, r"is \(x, y\)"),
        ({"random_x": {"n": 8, "p": 2}}, "mle", (X, [0.5] * 8), "0s and 1s"),
    ],
)
def test_mistakes_are_named(options, estimator, data, message):
    with pytest.raises(rs.InputError, match=message):
        rs.estimate({"use": "glm", "family": "logistic", **options}, estimator, data)
