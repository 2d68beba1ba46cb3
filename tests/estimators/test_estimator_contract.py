"""What the engine relies on, for every registered estimator on every example problem that it accepts."""

import pickle

import numpy as np
import pytest

import riskstudy as rs
from riskstudy.estimators.base import Estimator, Problem
from riskstudy.models.target import Target

X = np.cos(np.arange(12.0) ** 2).reshape(6, 2)
PROBLEMS = [
    (rs.models.NormalMeans(p=6, sd=1.5), np.arange(6.0) - 2, "theta"),
    (rs.models.NormalMeans(p=6, sd=[1, 2, 1, 3, 0.5, 1]), np.arange(6.0), "theta"),
    (rs.models.NormalMeansEstimatedSd(p=6, df=9), np.arange(6.0), "theta"),
    (rs.models.Regression(x=X), np.ones(2), "theta"),
    (rs.models.Binomial(n=12), 0.4, "theta"),
    (rs.models.Normal(n=4, sd=2), 0.4, "theta"),
    (rs.models.Normal(n=4, sd=2), 0.4, "new_observation"),
    (rs.models.Normal(n=4), 0.4, "theta"),
]
REQUIRED = {"prior": "jeffreys", "alternative": {"use": "uniform", "low": 0, "high": 1}, "x": X}


def parts(result):
    result = result if isinstance(result, dict) else {"estimate": result}
    return {name: np.asarray(part.mean() if name == "predictive" else part, float) for name, part in result.items()}


def accepted(cls):
    options = {name: REQUIRED[name] for name, field in cls.model_fields.items() if field.is_required()}
    estimator = cls(**options | ({"null": 0.5} if "null" in cls.model_fields else {}))
    assert pickle.loads(pickle.dumps(estimator)) == estimator
    for model, theta, target in PROBLEMS:
        try:
            rule = estimator.rule(Problem(model, Target.parse(target, model), (rs.losses.Squared(),)))
        except rs.InputError:
            continue
        yield rule, model, {name: theta if name == "theta" else 1.3 for name in model.parameters}


@pytest.mark.parametrize("cls", dict.fromkeys(Estimator.catalogue().values()), ids=lambda cls: cls.config_name())
def test_a_batch_equals_its_rows_and_any_claimed_symmetry_holds(cls):
    rules = list(accepted(cls))
    assert rules, "add a problem that it accepts"
    for rule, model, truth in rules:
        data = model.sample(truth, 5, np.random.default_rng(0))
        data = data if rule.reads == "observations" else model.statistic(data)
        data.flags.writeable = False
        extras = {"truth": truth} if "truth" in rule.needs else {}
        batch = parts(rule.decide(data, **extras))
        assert set(batch) == rule.gives
        for row in (0, 3):
            for name, alone in parts(rule.decide(data[row : row + 1], **extras)).items():
                np.testing.assert_allclose(alone[0], batch[name][row], rtol=1e-6, atol=1e-8, equal_nan=False)
        if rule.radial:
            length = np.linalg.norm(data, axis=1)
            np.testing.assert_allclose(batch["estimate"], (rule.radial(length) / length)[:, None] * data, atol=1e-7)
