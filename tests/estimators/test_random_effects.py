"""The meta-analysis model, with its frequentist and Bayes rules."""

import numpy as np
import pytest
from scipy import optimize, stats
from statsmodels.stats.meta_analysis import combine_effects

import riskstudy as rs
from riskstudy.estimators.base import Estimator, Problem
from riskstudy.models.target import Target

Y, SD = np.array([0.10, 0.62, -0.25, 0.48, 0.91, 0.30]), np.array([0.20, 0.15, 0.30, 0.25, 0.35, 0.10])
SDS = {"use": "uniform", "low": 0.1, "high": 0.5}
HALF_NORMAL = {"use": "scipy", "name": "halfnorm", "scale": 0.5}


@pytest.fixture(params=["fixed", "drawn"])
def problem(request):
    """Maps y and the sds to a model and its data set."""

    def make(y, sd):
        if request.param == "fixed":
            return rs.models.MetaAnalysis(sd=sd), y
        return rs.models.MetaAnalysis(studies=len(sd), random_sd=SDS), np.stack(np.broadcast_arrays(y, sd), axis=-2)

    return make


def decide(spec, model, batch, target="theta"):
    return Estimator.parse(spec).rule(Problem(model, Target.parse(target, model), ())).decide(batch)


@pytest.mark.parametrize(
    ("method", "metafor"),
    [
        ("dersimonian_laird", [0.3536618, 0.1246880, 0.0487995, -0.0073804, 0.7147040]),
        ("paule_mandel", [0.3530451, 0.1466462, 0.0813745, -0.0239209, 0.7300111]),
        ("ml", [0.3550674, 0.1053815, 0.0260926, 0.0142378, 0.6958969]),
        ("reml", [0.3535224, 0.1275587, 0.0526605, -0.0099633, 0.7170081]),
    ],
)
def test_the_fits_are_metafors(problem, method, metafor):
    (model, data), spec = problem(Y, SD), {"use": "random_effects", "method": method}
    wald, knapp = rs.estimate(model, spec, data), rs.estimate(model, spec | {"interval": "hartung_knapp"}, data)
    tau_squared = rs.estimate(model, spec, data, target="tau**2")["estimate"]
    assert [wald["estimate"], wald["se"], tau_squared, knapp["lower"], knapp["upper"]] == pytest.approx(
        metafor, abs=1e-7
    )


@pytest.mark.parametrize(("method", "theirs"), [("dersimonian_laird", "dl"), ("paule_mandel", "pm")])
@pytest.mark.parametrize("k", [2, 5, 30])
def test_the_fits_are_those_of_statsmodels(problem, method, theirs, k):
    rng = np.random.default_rng(k)
    sd = np.exp(rng.standard_normal(k))
    y = rng.normal(1, np.hypot(sd, 2), (30, k))
    ours = decide({"use": "random_effects", "method": method}, *problem(y, sd))
    for row, values in enumerate(y):
        with np.errstate(invalid="ignore"):
            tau_squared = combine_effects(values, sd**2, method_re=theirs).tau2
        # statsmodels leaves a negative DerSimonian-Laird estimate as it is.
        assert ours["tau_squared"][row] == pytest.approx(max(tau_squared, 0), rel=1e-4, abs=1e-6)


def log_likelihood(y, sd, tau_squared, restricted):
    w = 1 / (sd**2 + np.asarray(tau_squared)[..., None])
    mean = (w * y).sum(axis=-1, keepdims=True) / w.sum(axis=-1, keepdims=True)
    return (np.log(w) - w * (y - mean) ** 2).sum(axis=-1) - restricted * np.log(w.sum(axis=-1))


@pytest.mark.parametrize("method", ["ml", "reml"])
def test_no_lower_maximum_is_taken(method):
    rng = np.random.default_rng(0)
    sd = np.exp(2 * rng.standard_normal((400, 4)))
    y = sd * rng.standard_t(1.5, sd.shape)
    model = rs.models.MetaAnalysis(studies=4, random_sd=SDS)
    ours = decide({"use": "random_effects", "method": method}, model, np.stack([y, sd], axis=1))["tau_squared"]
    curves = log_likelihood(y, sd, np.append(0, np.geomspace(1e-7, 1e9, 1500))[:, None], method == "reml")
    rises = np.diff(curves, axis=0, prepend=-np.inf) > 0
    assert ((rises[:-1] & ~rises[1:]).sum(axis=0) > 1).sum() > 20, "the data should often have two maxima"
    assert (log_likelihood(y, sd, ours, method == "reml") >= curves.max(axis=0) - 1e-9).all()


def test_the_interval_for_tau_squared_is_the_q_profile(problem):
    y = 2 * Y
    model, data = problem(y, SD)

    def q(tau_squared):
        w = 1 / (SD**2 + tau_squared)
        return w @ (y - np.average(y, weights=w)) ** 2

    ends = [optimize.brentq(lambda a, to=to: q(a) - to, 0, 100) for to in stats.chi2.isf([0.025, 0.975], 5)]
    for target, expected in (("tau**2", ends), ("tau", np.sqrt(ends))):
        ours = rs.estimate(model, "random_effects", data, target=target)
        assert [ours["lower"], ours["upper"]] == pytest.approx(expected, rel=1e-8)


def test_other_targets(problem):
    model, data = problem(Y, SD)
    theta, ratio, new, both = (
        rs.estimate(model, "random_effects", data, target=target)
        for target in ("theta", "exp(-theta)", "new_observation", "theta + tau")
    )
    assert ratio["upper"] == pytest.approx(np.exp(-theta["lower"]))
    assert new["upper"] == pytest.approx(0.3535224 + 1.959964 * np.sqrt(0.1275587**2 + 0.0526605))
    assert both == {"estimate": pytest.approx(0.3535224 + 0.0526605**0.5)}


def test_the_posterior_under_a_half_normal_prior(problem):
    model, data = problem(Y, SD)
    posterior = rs.posterior(model, {"theta": "flat", "tau": HALF_NORMAL}, data)
    found = [posterior.mean(), posterior.sd(), posterior.marginal("tau").mean()]
    assert found == pytest.approx([0.3543533, 0.1585295, 0.2751728], abs=1e-7)


@pytest.mark.parametrize(
    ("tau", "law"),
    [
        (HALF_NORMAL, stats.halfnorm(scale=0.5)),
        ({"use": "scipy", "name": "halfcauchy"}, stats.halfcauchy()),
        ({"use": "scipy", "name": "lognorm", "s": 0.05, "scale": 2}, stats.lognorm(0.05, scale=2)),
        ({"use": "uniform", "low": 0, "high": 2}, stats.uniform(0, 2)),
        ({"use": "scipy", "name": "triang", "c": 0.3}, stats.triang(0.3)),
    ],
)
@pytest.mark.parametrize(("k", "shift"), [(2, 0), (7, 0), (7, 8), (150, 0)])
def test_bayes_means_and_intervals_agree_with_a_fine_grid(problem, tau, law, k, shift):
    rng, prior = np.random.default_rng(k), {"theta": {"use": "normal", "sd": 1}, "tau": tau}
    sd = rng.uniform(0.1, 0.5, k)
    y = rng.normal(shift, np.hypot(sd, 0.3))
    taus = np.geomspace(1e-8, min(law.support()[1], 1e6), 20_001)
    taus = np.sqrt(taus[1:] * taus[:-1])
    w = 1 / (sd**2 + taus[:, None] ** 2)
    precision, pull = w.sum(axis=1) + 1, w @ y
    logs = (np.log(w).sum(axis=1) - w @ y**2 + pull**2 / precision - np.log(precision)) / 2 + law.logpdf(taus)
    weights = taus * np.exp(logs - logs.max())
    posterior = rs.posterior(*problem(y, sd)[:1], prior, problem(y, sd)[1])
    assert posterior.mean() == pytest.approx(np.average(pull / precision, weights=weights), abs=1e-5)
    for end, share in zip(posterior.interval(), (0.025, 0.975), strict=True):
        below = stats.norm.cdf(end, pull / precision, precision**-0.5)
        assert np.average(below, weights=weights) == pytest.approx(share, abs=2e-6)


def test_a_posterior_mean_that_does_not_exist_is_refused():
    with pytest.raises(rs.InputError, match="no mean"):
        rs.posterior(rs.models.MetaAnalysis(sd=SD[:3]), {"theta": "flat", "tau": "flat"}, Y[:3]).mean()


@pytest.mark.parametrize("target", ["theta", "tau**2", "new_observation"])
def test_credible_intervals_cover_under_their_prior(target):
    prior = {"theta": {"use": "normal", "sd": 1}, "tau": HALF_NORMAL}
    model = rs.models.MetaAnalysis(studies=3, random_sd=SDS)
    rng = np.random.default_rng(0)
    params = {"theta": rng.normal(size=1000), "tau": abs(rng.normal(0, 0.5, 1000))}
    truth = {"theta": params["theta"], "tau**2": params["tau"] ** 2, "new_observation": rng.normal(*params.values())}
    ends = decide(
        {"use": "credible_interval", "prior": prior, "level": 0.8}, model, model.sample(params, 1000, rng), target
    )
    covered = (ends["lower"] < truth[target]) & (truth[target] < ends["upper"])
    assert abs(covered.mean() - 0.8) < 4 * stats.sem(covered)


def test_hartung_knapp_is_students_interval_when_the_sds_are_equal():
    study = rs.Study(
        model={"use": "meta_analysis", "sd": 0.3, "studies": 4},
        truth={"theta": 1, "tau": 0.4},
        estimators={"HK": {"use": "random_effects", "interval": "hartung_knapp"}},
        replications=10_000,
    ).run(workers=1)
    coverage, risk = study.measures.set_index("measure").loc["coverage"], study.risk.iloc[0]
    assert abs(coverage.estimate - 0.95) < 4 * coverage.mcse
    assert abs(risk.estimate - 0.25 / 4) < 4 * risk.mcse


@pytest.mark.parametrize(
    "spec",
    [
        *({"use": "empirical_bayes", "method": name, "details": True} for name in ("likelihood", "moments", "sure")),
        {"use": "empirical_bayes", "x": [1, 2, 4, 3, 7]},
        {"use": "posterior_mean", "prior": "hierarchical_normal"},
        {"use": "credible_interval", "prior": {"use": "hierarchical_normal", "mu": 0, "tau": HALF_NORMAL}},
        {"use": "posterior_mean", "prior": "normal"},
    ],
    ids=str,
)
def test_rules_for_many_means_take_drawn_sds_as_they_would_fixed_ones(spec):
    model = rs.models.NormalMeansRandomSd(p=5, random_sd={"use": "scipy", "name": "lognorm", "s": 1})
    batch = model.sample({"theta": np.arange(5.0)}, 4, np.random.default_rng(0))
    together = decide(spec, model, batch)
    for row, (y, sd) in enumerate(batch):
        for name, alone in rs.estimate(rs.models.NormalMeans(p=5, sd=sd), spec, y).items():
            part = together[name] if isinstance(together, dict) else together
            np.testing.assert_allclose(part[row], alone, rtol=1e-5, atol=1e-6)


def generate_pairs(rng, theta):
    sd = 0.2 + abs(np.asarray(theta))
    return rng.normal(theta, sd), sd


def test_a_generator_may_give_the_sds_with_the_data():
    theta = [0.1, 0.5, 0.9, 0.2]
    drawn = {"use": "normal_means_random_sd", "p": 4, "random_sd": SDS}
    fixed = rs.models.NormalMeans(p=4, sd=0.2 + np.array(theta))
    risk = (
        rs.Study(
            model=generate_pairs,
            truth={"theta": theta},
            estimators={
                "built in": {"use": "empirical_bayes", "model": drawn},
                "by hand": lambda data: rs.estimate(fixed, "empirical_bayes", data[0])["estimate"],
            },
            replications=20,
        )
        .run(workers=1)
        .risk
    )
    assert risk.estimate[0] == pytest.approx(risk.estimate[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either sd"),
        ({"sd": [1, 2], "random_sd": SDS}, "either sd"),
        ({"random_sd": SDS}, "studies = 5"),
        ({"sd": [1, 2], "studies": 3}, "lists 2"),
        ({"studies": 3, "random_sd": "normal"}, "positive"),
        ({"studies": 3, "random_sd": "flat"}, "proper"),
        ({"studies": 3, "random_sd": "unifrom"}, "uniform"),
        ({"sd": [1]}, "two or more"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.estimate({"use": "meta_analysis", **options}, "random_effects", [1.0])
