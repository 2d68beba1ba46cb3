from collections.abc import Mapping

import numpy as np
import pytest

from riskstudy.estimators.base import Estimator, Problem
from riskstudy.models.normal_means import NormalMeans
from riskstudy.models.target import Target


def _rule(spec, model):
    return Estimator.parse(spec).rule(Problem(model, Target.parse("theta", model), ()))


def _decide(spec, y, sd=1.0, **keywords):
    y = np.atleast_2d(np.asarray(y, dtype=float))
    decision = _rule(spec, NormalMeans(p=y.shape[1], sd=sd)).decide(y, **keywords)
    return decision if isinstance(decision, Mapping) else {"estimate": decision}


@pytest.fixture(scope="session")
def make_rule():
    return _rule


@pytest.fixture(scope="session")
def decide():
    """The decision of an estimator on normal means, always as a mapping of batches."""
    return _decide


@pytest.fixture(scope="session")
def losses():
    """The total squared errors of an estimator on simulated normal means."""

    def simulate(spec, theta, sd, replications, **keywords):
        y = theta + sd * np.random.default_rng(0).standard_normal((replications, len(theta)))
        return np.square(_decide(spec, y, sd, **keywords)["estimate"] - theta).sum(axis=1)

    return simulate
