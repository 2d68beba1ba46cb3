import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeCV

from riskstudy import Study
from riskstudy.core.errors import InputError
from riskstudy.models.regression import Regression

CANDIDATES = np.geomspace(0.01, 100, 9)


def simulated(n, p, intercept):
    rng = np.random.default_rng(n)
    x = rng.standard_normal((n, p)) + rng.standard_normal((n, 1)) + 1
    model = Regression(x=np.column_stack([x, np.full(n, 2.0)]) if intercept else x)
    return x, model, 3 * intercept + rng.normal(0, 0.5, (6, p)) @ x.T + rng.standard_normal((6, n))


def coefficients(fitted, intercept):
    return np.column_stack([fitted.coef_, fitted.intercept_ / 2]) if intercept else fitted.coef_


@pytest.mark.parametrize("shape", [(30, 4), (8, 20)])
@pytest.mark.parametrize("intercept", [False, True])
def test_ridge_is_scikit_learns(make_rule, shape, intercept):
    x, model, y = simulated(*shape, intercept)
    ours = make_rule({"use": "ridge", "penalty": 3}, model).decide(model.statistic(y))
    np.testing.assert_allclose(ours, coefficients(Ridge(3, fit_intercept=intercept).fit(x, y.T), intercept))
    ours = make_rule({"use": "ridge", "candidates": CANDIDATES}, model).decide(y)
    theirs = RidgeCV(CANDIDATES, fit_intercept=intercept, alpha_per_target=True).fit(x, y.T)
    np.testing.assert_allclose(ours, coefficients(theirs, intercept))


@pytest.mark.parametrize(("shape", "spread"), [((30, 4), 1), ((8, 20), 1), ((30, 6), 1e5)])
def test_many_close_candidates_are_still_told_apart(make_rule, shape, spread):
    x, _, y = simulated(*shape, False)
    x, candidates = x * np.geomspace(1, spread, shape[1]), np.geomspace(0.01, 1e4, 300)
    scores = []
    for penalty in candidates:
        q = np.linalg.qr(np.vstack([x, penalty**0.5 * np.eye(shape[1])]))[0][: len(x)]
        scores.append(np.square((y - y @ q @ q.T) / (1 - np.square(q).sum(axis=1))).sum(axis=1))
    expected = Ridge(candidates[np.argmin(scores, axis=0)], fit_intercept=False, solver="svd").fit(x, y.T).coef_
    ours = make_rule({"use": "ridge", "candidates": candidates}, Regression(x=x)).decide(y)
    np.testing.assert_allclose(ours, expected)


def test_generalized_cross_validation_is_the_formula(make_rule):
    x, model, y = simulated(12, 5, False)
    solvers = [np.linalg.solve(x.T @ x + penalty * np.eye(5), x.T) for penalty in CANDIDATES]
    scores = [np.square(y - y @ x @ solver).sum(axis=1) / (12 - np.trace(x @ solver)) ** 2 for solver in solvers]
    expected = [solvers[best] @ row for best, row in zip(np.argmin(scores, axis=0), y, strict=True)]
    np.testing.assert_allclose(
        make_rule({"use": "ridge", "penalty": "gcv", "candidates": CANDIDATES}, model).decide(y), expected
    )


@pytest.mark.parametrize(("x", "theta"), [(simulated(6, 9, True)[1].x, list(range(10))), ([1, 2, 4], 1.5)])
def test_the_exact_risks_are_the_simulated_ones(x, theta):
    results = Study(
        model={"use": "regression", "x": x, "sd": 2},
        truth={"theta": theta},
        bayes_risk={"prior": {"use": "normal", "mean": 1, "sd": 2}},
        estimators={"ridge": {"use": "ridge", "penalty": 4}},
    ).run(workers=1)
    for row in (results.risk.iloc[0], results.bayes_risk.iloc[0]):
        assert abs(row.estimate - row.exact) < 4 * row.mcse


def test_no_penalty_needs_independent_columns(make_rule):
    with pytest.raises(InputError, match="dependent"):
        make_rule({"use": "ridge", "penalty": 0}, Regression(x=[[1, 2], [2, 4]]))
