"""What the engine relies on, for every registered estimator on every example problem that it accepts."""

import pickle

import numpy as np
import pytest

import riskstudy as rs
from riskstudy.estimators.base import Estimator, Problem
from riskstudy.models.target import Target

X = np.cos(np.arange(12.0) ** 2).reshape(6, 2)
SDS = {"use": "uniform", "low": 0.5, "high": 2}
PROBLEMS = [
    (rs.models.NormalMeans(p=6, sd=1.5), np.arange(6.0) - 2, "theta"),
    (rs.models.NormalMeans(p=6, sd=[1, 2, 1, 3, 0.5, 1]), np.arange(6.0), "theta"),
    (rs.models.NormalMeansEstimatedSd(p=6, df=9), np.arange(6.0), "theta"),
    (rs.models.NormalMeansRandomSd(p=6, random_sd=SDS), np.arange(6.0), "theta"),
    (rs.models.MetaAnalysis(studies=4, random_sd=SDS), 0.4, "theta"),
    (rs.models.Regression(x=X), np.ones(2), "theta"),
    (rs.models.Binomial(n=12), 0.4, "theta"),
    (rs.models.Normal(n=4, sd=2), 0.4, "theta"),
    (rs.models.Normal(n=4, sd=2), 0.4, "new_observation"),
    (rs.models.Normal(n=4), 0.4, "theta"),
    (rs.models.Glm(family="poisson", x=X[:, 0]), 0.4, "theta"),
    (rs.models.Covariance(n=6, p=3), np.eye(3), "theta"),
    (rs.models.PoissonMeans(p=4, exposure=2), np.arange(1.0, 5), "theta"),
]
REQUIRED = {"prior": "jeffreys", "alternative": {"use": "uniform", "low": 0, "high": 1}, "x": X}


def accepted(cls):
    options = {name: REQUIRED[name] for name, field in cls.model_fields.items() if field.is_required()}
    estimator = cls(**options | ({"null": 0.5} if "null" in cls.model_fields else {}))
    assert pickle.loads(pickle.dumps(estimator)) == estimator
    for model, theta, target in PROBLEMS:
        try:
            estimator.rule(Problem(model, Target.parse(target, model), (rs.losses.Squared(),)))
        except rs.InputError:
            continue
        yield estimator, model, {name: theta if name == "theta" else 1.3 for name in model.parameters}, target


@pytest.mark.parametrize("cls", dict.fromkeys(Estimator.catalogue().values()), ids=lambda cls: cls.config_name())
def test_it_passes_the_checks_that_users_run(cls):
    problems = list(accepted(cls))
    assert problems, "add a problem that it accepts"
    for estimator, model, truth, target in problems:
        rs.check_estimator(estimator, model, truth, target=target)
