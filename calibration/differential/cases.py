"""Random problems whose risk the oracle knows, weighted toward ends, poles and heavy tails."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np
from scipy import stats

from calibration.differential import formulas, laws
from calibration.differential.formulas import THETA, Target
from calibration.differential.laws import exp
from calibration.differential.posteriors import Beta, Gamma, Normal, Pareto

LOG, LOGIT, ODDS = Target("log"), Target("logit"), Target("odds")
POWERS = [THETA, THETA, LOG, Target("power", -1), Target("power", 2), Target("power", 0.5)]
METHODS = ("monte_carlo", "sobol", "exact")


class Rule(NamedTuple):
    config: Any
    action: Callable
    """Of the statistic."""
    ask: Callable | None = None
    """For a Bayes rule, the question to `rs.posterior` that gives the same action."""


@dataclass
class Case:
    kind: str
    study: dict[str, Any]
    """The keywords of `rs.Study`, but for the estimators."""
    estimator: Any
    risk: Callable[[], Any]
    """The oracle."""
    copy: Callable | None = None
    """The same rule as a user would write it, for a batch of data sets."""
    ask: Callable | None = None
    example: Any = None
    """A data set to put `ask` to."""
    answer: Callable[[], float] | None = None
    """The right answer for it."""
    methods: tuple[str, ...] = METHODS


@dataclass
class Model:
    """A model whose rules read one statistic, with a conjugate prior and a true value."""

    config: dict[str, Any]
    theta: float
    targets: list[Target]
    law: Callable
    """The statistic's, at a θ."""
    statistic: Callable
    mle: Callable
    prior: Any
    posterior: Callable
    example: Any
    parameter: str = "theta"


def _between(rng, low, high):
    """Even in the logarithm, to three figures."""
    return float(f"{low * (high / low) ** rng.random():.3g}")


def _shape(rng):
    return rng.choice([0.01, 0.2, 0.5, 0.5, 1, 1, 2, 3.5, 20])


def binomial(rng, sizes=(1, 2, 5, 10, 20, 100)):
    n, a, b, near = rng.choice(sizes), _shape(rng), _shape(rng), _between(rng, 1e-6, 0.5)
    return Model(
        {"use": "binomial", "n": n},
        rng.choice([near, 1 - near, round(rng.uniform(0.01, 0.99), 3)]),
        [THETA, THETA, LOGIT, LOGIT, ODDS, LOG, Target("power", -1), Target("power", 2)],
        lambda theta: laws.binomial(n, theta),
        lambda x: x,
        lambda x: np.float64(x) / n,
        "jeffreys" if a == b == 0.5 else {"use": "beta", "a": a, "b": b},
        lambda x: Beta(a + x, b + (n - x)),
        rng.choice([0, n, n // 2]),
    )


def _gamma_prior(rng):
    shape, rate = _shape(rng), rng.choice([0.01, 0.5, 1, 4])
    return shape, rate, {"use": "gamma", "shape": shape, "rate": rate}


def poisson(rng):
    n, (shape, rate, prior) = rng.choice([1, 1, 3, 10, 40]), _gamma_prior(rng)
    return Model(
        {"use": "poisson", "n": n},
        _between(rng, 1e-3, 60 / n),
        [*POWERS, Target("exp", -1)],
        lambda theta: laws.poisson(n * theta),
        lambda x: x.sum(axis=-1),
        lambda total: np.float64(total) / n,
        prior,
        lambda total: Gamma(shape + total, rate + n),
        [rng.choice([0, 1, 30])] + [0] * (n - 1),
    )


def exponential(rng):
    n, (shape, rate, prior) = rng.choice([1, 2, 3, 4, 5, 8, 20, 100]), _gamma_prior(rng)
    if rng.random() < 0.3:
        shape, rate, prior = 0, 0, "jeffreys"
    return Model(
        {"use": "exponential", "n": n},
        _between(rng, 0.03, 30),
        POWERS,
        lambda theta: laws.gamma(n, theta),
        lambda x: x.sum(axis=-1),
        lambda total: n / total,
        prior,
        lambda total: Gamma(shape + n, rate + total),
        [_between(rng, 1e-3, 1e3)] * n,
    )


def uniform(rng):
    n = rng.choice([1, 2, 3, 5, 30])

    def largest(theta):
        return laws.Scaled(laws.beta(n, 1), theta)

    return Model(
        {"use": "uniform", "n": n},
        _between(rng, 0.1, 10),
        POWERS,
        largest,
        lambda x: x.max(axis=-1),
        lambda top: top,
        "scale_invariant",
        lambda top: Pareto(n, top),
        [_between(rng, 1e-3, 1e3)] * n,
    )


def normal(rng):
    n, sd, mean, tau = rng.choice([1, 4, 10, 100]), rng.choice([0.5, 1, 3]), rng.choice([0, 1]), _between(rng, 0.3, 10)
    flat, se = rng.random() < 0.25, sd / n**0.5
    keep = 1 if flat else tau**2 / (tau**2 + se**2)
    return Model(
        {"use": "normal", "n": n, "sd": sd},
        rng.choice([-1, 1]) * _between(rng, 0.05, 5),
        [THETA, THETA, Target("exp"), Target("power", 2), Target("power", 3), Target("power", -1)],
        lambda theta: laws.normal(theta, se, corners=[0]),
        lambda x: x.mean(axis=-1),
        lambda average: average,
        "flat" if flat else {"use": "normal", "mean": mean, "sd": tau},
        lambda average: Normal(keep * average + (1 - keep) * mean, se * keep**0.5),
        [rng.uniform(-5, 5)] * n,
    )


def normal_sd(rng):
    n = rng.choice([2, 3, 4, 6, 20])
    return Model(
        {"use": "normal", "n": n},
        _between(rng, 0.2, 5),
        POWERS,
        lambda sd: laws.gamma((n - 1) / 2, 1 / (2 * sd**2)),
        lambda x: n * x.var(axis=-1),
        lambda squares: (squares / n) ** 0.5,
        {"theta": "flat", "sd": "scale_invariant"},
        lambda squares: Gamma((n - 1) / 2, squares / 2, -0.5),
        [rng.gauss(0, 2) for _ in range(n)],
        parameter="sd",
    )


def _loss(rng, positive, share=False):
    """`positive` says that the target is, and `share` that it is also below 1."""
    return rng.choice(
        [
            *[formulas.SQUARED] * 3,
            formulas.ABSOLUTE,
            formulas.quantile(rng.choice([0.05, 0.7, 0.99])),
            formulas.linex(rng.choice([-1, 1]) * _between(rng, 0.1, 2)),
            formulas.window(_between(rng, 0.05, 4) * 1.001),
            *[formulas.ENTROPY, formulas.RELATIVE] * positive,
            *[formulas.STANDARDISED] * 2 * share,
        ]
    )


def _rule(rng, model, target, loss=None):
    """A rule and the loss to score it by, which is `loss` if that is given."""
    on_line = model.config["use"] == "normal" and model.parameter == "theta"
    positive = target.kind in ("exp", "odds") or (target.kind == "power" and not on_line)
    free, level, q = loss is None, rng.choice([0.5, 0.95]), rng.choice([0.1, 0.9])
    loss = loss or _loss(rng, positive, model.config["use"] == "binomial" and target == THETA)
    # Quadrature over two parameters takes seconds, and calibration/posteriors.py checks it.
    by_quadrature = rng.random() < 0.2 and model.parameter == "theta"
    prior = {"prior": model.prior} | ({"method": "quadrature"} if by_quadrature else {})

    def bayes(use, summary, ask, **options):
        return Rule({"use": use, **prior, **options}, lambda t: summary(model.posterior(t)), ask)

    rules = [(Rule("mle", lambda t: target(model.mle(t))), loss)] * 2
    if not (on_line and target.k < 0):
        rules += [(bayes("posterior_mean", lambda law: law.mean(target), lambda law: law.mean()), loss)] * 2
    if not (on_line and target.k in (-1, 2)):
        check = formulas.quantile(q).config
        rules += [
            (bayes("posterior_median", lambda law: law.quantile(target, 0.5), lambda law: law.median()), loss),
            (bayes("bayes", lambda law: law.quantile(target, q), lambda law: law.quantile(q), loss=check), loss),
        ]
        interval = bayes(
            "credible_interval",
            lambda law: (law.quantile(target, (1 - level) / 2), law.quantile(target, (1 + level) / 2)),
            None,
            level=level,
        )
        rules += [(interval, formulas.interval_score(level))] * free
    if target == (LOGIT if model.config["use"] == "binomial" else LOG):
        rules += [(bayes("posterior_mode", lambda law: law.mode_of_log(target), lambda law: law.mode()), loss)]
    return rng.choice(rules)


def _risk_at(theta, law, target, rule, loss):
    g = target(mp.mpf(1) * theta)
    return law.expect(lambda t: loss(g, rule.action(t)), lambda t: loss.kinks(g, rule.action(t)))


def _case(kind, model, target, rule, loss, where, risk):
    def copy(data):
        statistics = model.statistic(np.asarray(data))
        if model.config["use"] == "binomial":
            actions = np.array([rule.action(x) for x in statistics]).T
        else:
            actions = np.asarray(rule.action(statistics))
        return {"lower": actions[0], "upper": actions[1]} if actions.ndim == 2 else actions

    study = {"model": model.config, "target": target.text(model.parameter), "loss": loss.config, **where}
    return Case(kind, study, rule.config, risk, copy, rule.ask, model.example, lambda: copy([model.example])[0])


def at_a_point(rng):
    make = rng.choice(
        [binomial, binomial, poisson, poisson, exponential, exponential, uniform, normal, normal, normal_sd]
    )
    model = make(rng)
    target = rng.choice(model.targets)
    rule, loss = _rule(rng, model, target)
    truth = {"truth": {"theta": 0.5, model.parameter: model.theta}}
    risk = lambda: _risk_at(model.theta, model.law(model.theta), target, rule, loss)  # noqa: E731
    case = _case(make.__name__.replace("_", " "), model, target, rule, loss, truth, risk)
    # A posterior mean by quadrature at each node of a double integral takes seconds.
    slow = make is normal_sd and rule.config != "mle" and rule.config["use"] == "posterior_mean"
    return replace(case, methods=METHODS[:2]) if slow else case


def under_a_beta_prior(rng):
    model, a, b = binomial(rng, sizes=(1, 2, 3, 6)), _shape(rng), _shape(rng)
    target = rng.choice(model.targets)
    rule, loss = _rule(rng, model, target)

    def risk():
        actions = [rule.action(x) for x in range(model.config["n"] + 1)]
        known = rule._replace(action=actions.__getitem__)
        return laws.beta(a, b).expect(
            lambda theta: _risk_at(theta, model.law(theta), target, known, loss),
            lambda theta: [kink for action in actions for kink in loss.kinks(target(theta), action)],
        )

    where = {"bayes_risk": {"Prior": {"use": "beta", "a": a, "b": b}}}
    return _case("binomial, Bayes risk", model, target, rule, loss, where, risk)


def under_a_gamma_prior(rng):
    """Under squared error: the posterior variance, plus the square of the rule's distance from the mean."""
    model = rng.choice([poisson, exponential])(rng)
    n, shape, rate = model.config["n"], _shape(rng), rng.choice([0.1, 1, 4])
    target = rng.choice(model.targets)
    rule, loss = _rule(rng, model, target, formulas.SQUARED)

    def expected_loss(posterior, action):
        return posterior.variance(target) + (action - posterior.mean(target)) ** 2

    def risk():
        if target.kind == "power" and shape + 2 * target.k <= 0 and model.config["use"] == "poisson":
            return mp.inf
        if model.config["use"] == "poisson":
            totals = np.arange(int((shape + 100) * (1 + n / rate)))
            losses = expected_loss(Gamma(shape + totals, rate + n), rule.action(totals))
            return stats.nbinom.pmf(totals, shape, rate / (rate + n)) @ losses
        if target.kind == "power" and shape + n + 2 * target.k <= 0:
            return mp.inf
        return laws.beta_prime(n, shape, rate).expect(
            lambda total: expected_loss(Gamma(shape + n, rate + total), rule.action(total))
        )

    where = {"bayes_risk": {"Prior": {"use": "gamma", "shape": shape, "rate": rate}}}
    return _case(f"{model.config['use']}, Bayes risk", model, target, rule, loss, where, risk)


def under_a_heavy_prior(rng):
    """A linear rule for a normal mean drawn from a t distribution. Given θ, its error is normal."""
    model, df, scale, c = normal(rng), rng.choice([1, 1.5, 2, 2.5, 3, 5, 30]), rng.choice([0.3, 1, 5]), 0.3
    config = rng.choice([{"use": "posterior_mean", "prior": model.prior}] * 3 + ["mle"])
    rule = Rule(config, model.mle if config == "mle" else lambda t: model.posterior(t).centre)
    shift = rule.action(0.0)
    slope = 1 if config == "mle" or model.prior == "flat" else rule.action(1.0) - shift
    sd = slope * model.config["sd"] / model.config["n"] ** 0.5
    loss, given_bias = rng.choice(
        [
            (formulas.SQUARED, lambda bias: bias**2 + sd**2),
            (formulas.linex(c), lambda bias: exp(c * bias + (c * sd) ** 2 / 2) - c * bias - 1),
            (formulas.ABSOLUTE, lambda bias: _mean_distance(bias / sd) * sd),
        ]
    )
    where = {"bayes_risk": {"Prior": {"use": "scipy", "name": "t", "df": df, "scale": scale}}}
    risk = lambda: laws.student(df, scale).expect(lambda theta: given_bias(shift + (slope - 1) * theta))  # noqa: E731
    return _case("normal, Bayes risk", model, THETA, rule, loss, where, risk)


def _mean_distance(z):
    """E|Z + z| for a standard normal Z."""
    return abs(z) if abs(z) > 40 else 2 * mp.npdf(z) + z * mp.erf(z / mp.sqrt(2))


def sample_median(rng):
    """Of a location or scale family with heavy tails."""
    n, c, theta = rng.choice([1, 1, 3, 5, 9]), rng.choice([0.5, 1, 1.5, 2, 3, 6]), _between(rng, 0.3, 3)
    families = [
        ({"family": "cauchy"}, laws.student(1).density, lambda t: mp.atan2(1, -t) / mp.pi, None),
        ({"family": "t", "df": 2}, laws.student(2).density, _below_in_t2, None),
        ({"family": "laplace"}, lambda t: exp(-abs(t)) / 2, lambda t: exp(t) / 2 if t < 0 else 1 - exp(-t) / 2, None),
        (
            {"family": "fisk", "c": c},
            lambda t: c * t ** (c - 1) / (1 + t**c) ** 2,
            lambda t: 1 / (1 + t**-c),
            lambda t: 1 / (1 + t**c),
        ),
        (
            {"family": "lomax", "c": c},
            lambda t: c / (1 + t) ** (c + 1),
            lambda t: -mp.expm1(-c * mp.log1p(t)),
            lambda t: (1 + t) ** -c,
        ),
    ]
    family, density, below, above = rng.choice(families)
    scaled = above is not None
    law = laws.median_of(n, density, below, above or (lambda t: below(-t)), "positive" if scaled else "line")
    rule, loss = Rule("sample_median", lambda t: theta * t if scaled else theta + t), _loss(rng, positive=scaled)
    model = {"use": "scale" if scaled else "location", "n": n, **family}
    study = {"model": model, "truth": {"theta": theta}, "loss": loss.config}
    risk = lambda: _risk_at(theta, law, THETA, rule, loss)  # noqa: E731
    case = Case("median, heavy tails", study, rule.config, risk, lambda x: np.median(x, axis=1))
    return case if n == 1 else replace(case, methods=METHODS[:2])


def _below_in_t2(t):
    root = mp.sqrt(2 + t * t)
    return 1 / (root * (root - t)) if t < 0 else (1 + t / root) / 2


def threshold(rng):
    """A rule with jumps or corners, which may be too far out to be drawn."""
    p, theta, cut = rng.choice([1, 1, 2, 8]), rng.choice([0, 0, 0.5, 2, 6]), _between(rng, 0.5, 5)
    use, action = rng.choice(
        [
            ("hard_threshold", lambda y: y * (abs(y) > cut)),
            ("soft_threshold", lambda y: (y - cut) * (y > cut) + (y + cut) * (y < -cut)),
        ]
    )
    loss = rng.choice([formulas.SQUARED, formulas.ABSOLUTE, formulas.linex(_between(rng, 0.1, 2))])
    rule, law = Rule({"use": use, "threshold": cut}, action), laws.normal(theta, 1, corners=[-cut, cut])
    study = {"model": {"use": "normal_means", "p": p}, "truth": {"theta": theta}, "loss": loss.config}
    case = Case("thresholds", study, rule.config, lambda: p * _risk_at(theta, law, THETA, rule, loss), action)
    return case if p == 1 else replace(case, methods=METHODS[:2])


def james_stein(rng):
    p, norm, a = rng.choice([1, 2, 3, 3, 4, 5, 9, 40]), rng.choice([0, 0.5, 1, 2, 5]), _between(rng, 0.5, 8)
    df = rng.choice([None, None, 3, 10])
    positive = not df and rng.random() < 0.4
    model = {"use": "normal_means_estimated_sd", "p": p, "df": df} if df else {"use": "normal_means", "p": p}
    study = {"model": model, "truth": {"norm": norm} | ({"sd": 1} if df else {})}
    config = {"use": "james_stein_estimated_sd" if df else "james_stein", "a": a, "positive_part": positive}

    def copy(data):
        y, variance = data[:, :p], data[:, p:] ** 2 * df / (df + 2) if df else 1
        kept = 1 - a * variance / (y * y).sum(axis=1, keepdims=True)
        return y * (kept.clip(0) if positive else kept)

    case = Case("James-Stein", study, config, lambda: formulas.james_stein_risk(p, norm, a, positive, df), copy)
    if not positive and rng.random() < 0.25:
        # The error grows like 1/‖y‖ in every direction, and its exponential outruns any power of ‖y‖.
        study["loss"] = formulas.linex(rng.choice([-1, 0.1, 1])).config
        case.risk = lambda: mp.inf
    return case if p == 1 and not df else replace(case, methods=METHODS[:2])


def prediction(rng):
    """The log score of a new count."""
    model = rng.choice([binomial(rng, sizes=(1, 5, 20)), poisson(rng)])
    n, counted = model.config["n"], model.config["use"] == "binomial"
    plug_in, theta = rng.random() < 0.3, model.theta
    new = np.arange(n + 1 if counted else int(3 * theta + 40))
    chances = stats.binom.pmf(new, n, theta) if counted else stats.poisson.pmf(new, theta)

    def score(x):
        a, b = model.posterior(x)[:2]
        return -chances @ (
            stats.betabinom.logpmf(new, n, a, b) if counted else stats.nbinom.logpmf(new, a, b / (b + 1))
        )

    def risk():
        if plug_in:  # After a count of 0, it gives no probability to a count of 1.
            return mp.inf
        totals = np.arange(n + 1 if counted else int(3 * n * theta + 40))
        weights = stats.binom.pmf(totals, n, theta) if counted else stats.poisson.pmf(totals, n * theta)
        return weights @ [score(x) for x in totals]

    study = {"model": model.config, "truth": {"theta": theta}, "target": "new_observation", "loss": "log_score"}
    return Case(
        "prediction", study, "plug_in" if plug_in else {"use": "posterior_predictive", "prior": model.prior}, risk
    )


SHARES = {
    at_a_point: 50,
    under_a_beta_prior: 9,
    under_a_gamma_prior: 8,
    under_a_heavy_prior: 5,
    sample_median: 10,
    threshold: 6,
    james_stein: 8,
    prediction: 4,
}


def draw(number):
    """The case with this number, which is also the seed of its study."""
    rng = random.Random(number)
    case = rng.choices(list(SHARES), list(SHARES.values()))[0](rng)
    method = rng.choice(case.methods)
    size = {} if method == "exact" else {"replications": rng.choice([2_000, 10_000])}
    case.study |= {"method": method, "seed": number, **size}
    model = case.study["model"]
    if method == "exact" and model["use"] != "binomial" and model.get("n", 1) > 1:
        case.copy = None  # It reads every observation, which is more integrals than the method takes.
    return case
