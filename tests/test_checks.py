"""Each contract check catches a class that is broken in its way. The contract tests show that sound ones pass."""

import threading
from dataclasses import replace

import numpy as np
import pytest

import riskstudy as rs


class Shift(rs.HasLikelihood):
    @property
    def parameters(self):
        return {"theta": rs.Parameter()}

    def draw_batch(self, noise, params):
        return np.expand_dims(params["theta"], -1) + noise.normal(4)

    def log_likelihood(self, x, params):
        return -np.square(x - np.expand_dims(params["theta"], -1)).sum(axis=-1) / 2


def changed(base, **members):
    return type("Broken", (base,), {"__module__": __name__, **members})


def shift(**members):
    return changed(Shift, **members)()


def normal(**members):
    return changed(rs.models.Normal, **members)(n=4, sd=1)


def test_the_classes_that_are_then_broken_pass():
    rs.check_model(shift())
    rs.check_model(normal())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (shift(draw_batch=lambda _, noise, p: np.random.default_rng().normal(size=(noise.size, 4))), "two data sets"),
        (shift(draw_batch=lambda _, noise, p: np.random.default_rng(1).normal(size=(noise.size, 4))), "again and"),
        (shift(draw_batch=lambda _, noise, p: noise.normal(4) + 3 * noise.rng("").normal()), "shares random numbers"),
        (shift(draw_batch=lambda _, noise, p: noise.normal(4).T), "along axis 0"),
        (shift(draw_batch=lambda _, noise, p: noise.normal(4) + p["theta"]), "leading axis"),
        (shift(draw_batch=lambda _, noise, p: noise.normal(4) + np.ravel(p["theta"])[0]), "their own parameters"),
        (shift(n_values=property(lambda _: 5)), "n_values is 5"),
        (shift(log_likelihood=lambda _, x, p: -np.square(x - p["theta"]).sum(axis=-1) / 2), "leading axes"),
        (shift(log_likelihood=lambda self, x, p: 2 * Shift.log_likelihood(self, x, p)), "not the log density"),
        (shift(log_likelihood=lambda self, x, p: Shift.log_likelihood(self, x + 0.3, p)), "not the log density"),
        (shift(mle=lambda _, x: {"theta": np.median(x, axis=1)}), "does not maximise"),
        (normal(complete=lambda _, mean, noise, p: mean[:, None] + noise.normal(4)), "statistic that was drawn"),
        (normal(information=lambda _, p: 1.0), "variance of the score"),
        (normal(mle_variance=lambda _, theta: 0 * theta + 1), "mle_variance"),
        (normal(kernel=lambda _, mean, given: rs.NaturalParameters(mean, 1)), "kernel"),
        (
            changed(rs.models.NormalMeans, by_coordinate=lambda _, y: rs.models.NormalMeans(p=2).by_coordinate(y))(
                p=2, sd=2
            ),
            "do not add up",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_model_is_caught(model, message):
    with pytest.raises(rs.InputError, match=message):
        rs.check_model(model)


def in_place(y):
    y *= 0.5
    return y


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (rs.Rule(lambda y: y - y.mean(axis=0)), "rest of the batch"),
        (rs.Rule(in_place), "changes the data"),
        (rs.Rule(lambda y: y[:, 0]), "Return 3 numbers"),
        (rs.Rule(lambda y: np.random.default_rng().normal(y)), "two answers"),
        (rs.Rule(lambda y: {"estimate": y, "se": y * y}), "declares"),
        (rs.Rule(lambda y: y.missing), "failed on every data set"),
        (rs.Rule(lambda y: y / 2, radial=lambda length: length), "radial form"),
        (rs.Rule(lambda y: y, risk=lambda loss, theta: np.full(len(theta), 2.5)), "risk formula"),
    ],
)
def test_a_broken_estimator_is_caught(rule, message):
    with pytest.raises(rs.InputError, match=message):
        rs.check_estimator(changed(rs.Estimator, rule=lambda _, problem: rule)(), rs.models.NormalMeans(p=3))


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (changed(rs.Loss, __call__=lambda _, theta, a: np.sum((a - theta) ** 2)), "one loss for each"),
        (changed(rs.Loss, __call__=lambda _, theta, a: (a - theta) ** 2 / a.max()), "depends on the rest"),
        (changed(rs.Loss, __call__=lambda _, theta, a: in_place(a)), "changes its arguments"),
        (changed(rs.Loss, __call__=lambda _, theta, a: a - theta, nonnegative=True), "nonnegative"),
        (changed(rs.losses.Squared, of_error=lambda _, error: error**4), "squared_error_weight"),
        (changed(rs.losses.Squared, bayes_action=lambda _, law: law.mean() + 0.03), "least expected loss"),
    ],
)
def test_a_broken_loss_is_caught(loss, message):
    with pytest.raises(rs.InputError, match=message):
        rs.check_loss(loss())


def standard_normal_with(**fields):
    return changed(rs.Prior, scalar_prior=lambda _, *at: replace(rs.priors.Normal().scalar_prior(*at), **fields))


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (changed(rs.Prior), "Give it the method log_density"),
        (changed(rs.Prior, log_density=lambda _, theta: -np.sum(theta**2)), "one value for each number"),
        (changed(rs.Prior, log_density=lambda _, theta: theta * np.nan), "zero wherever it was tried"),
        (standard_normal_with(draw=lambda rng, size: rng.normal(0, 2, size)), "do not follow its density"),
        (standard_normal_with(draw=lambda rng, size: np.random.default_rng().normal(size=size)), "cannot be repeated"),
        (standard_normal_with(log_density=lambda theta: -abs(theta)), "not that of its distribution"),
    ],
)
def test_a_broken_prior_is_caught(prior, message):
    with pytest.raises(rs.InputError, match=message):
        rs.check_prior(prior(), rs.models.Normal(n=2, sd=1))


def test_a_component_that_cannot_reach_a_worker_is_caught():
    class Locked(rs.losses.Squared):
        lock: object

    with pytest.raises(rs.InputError, match="cannot be pickled"):
        rs.check_loss(Locked(lock=threading.Lock()))
