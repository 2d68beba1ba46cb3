"""One estimator applied to one real data set, with its intervals and Stein's estimate of its risk."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from riskstudy.core.component import as_table
from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.data import slopes
from riskstudy.engine.decisions.apply import apply
from riskstudy.engine.samplers.streams import Streams
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.estimators.bayesian import PosteriorMean, PosteriorMedian, PosteriorMode
from riskstudy.estimators.custom import CustomEstimator
from riskstudy.estimators.james_stein import JamesStein
from riskstudy.estimators.likelihood import Mle
from riskstudy.estimators.shrinkage.common import center_subspace
from riskstudy.estimators.shrinkage.empirical_bayes import EmpiricalBayes
from riskstudy.estimators.shrinkage.npmle import Npmle
from riskstudy.estimators.shrinkage.spike_and_slab import SpikeAndSlab
from riskstudy.losses.distance import Squared
from riskstudy.models.base import Model
from riskstudy.models.normal_means import NormalMeans
from riskstudy.models.target import Target
from riskstudy.posteriors.choose import updater
from riskstudy.priors.base import Prior

SUFFIXES = {"estimate": "", "se": "_sd", "lower": "_lower", "upper": "_upper", "risk": "_risk"}
"""The parts that a fit may have, and how each one's column is named."""
_BayesRule = PosteriorMean | PosteriorMedian | PosteriorMode


@dataclass
class Fitted:
    """What one estimator made of the data."""

    parts: dict[str, Array] = field(default_factory=dict)
    """One number a row, for each of `estimate`, `se`, `lower`, `upper` and `risk` that the rule has."""
    numbers: dict[str, float] = field(default_factory=dict)
    """What else it found, such as the fitted prior's sd."""
    failure: str = ""


def fit_one(spec: Any, y: Array, sd: Array, x: Array | None, level: float, seed: int) -> Fitted:
    """Fit the estimator in `spec` to the values whose sd is neither 0 nor infinite, and fill in the others."""
    noisy, vague = (sd > 0) & np.isfinite(sd), np.isinf(sd)
    estimator = _estimator(spec, x)
    own = Fitted({"estimate": y[:0]})
    if noisy.any():
        own = _apply(_for_rows(estimator, noisy), y[noisy], sd[noisy], level, seed)
    parts = {name: np.where(vague, np.nan, 0 if name in ("se", "risk") else y) for name in own.parts}
    for name, part in parts.items():
        part[noisy] = own.parts[name]
    if vague.any() and noisy.any() and not own.failure:
        parts["estimate"][vague] = _prior_estimate(estimator, own, y, sd, seed)
        if "prior_sd" in own.numbers and "se" in parts:
            parts["se"][vague] = own.numbers["prior_sd"]
    return Fitted(parts, own.numbers, own.failure)


def _prior_estimate(estimator: Estimator, own: Fitted, y: Array, sd: Array, seed: int) -> Array | float:
    """The estimate of each value whose sd is infinite, given the fit to the others. NaN if the rule has no prior."""
    noisy, vague = (sd > 0) & np.isfinite(sd), np.isinf(sd)
    if isinstance(estimator, EmpiricalBayes):
        subspace = center_subspace(estimator.center, estimator.x, len(y))
        if subspace.basis is None:
            return subspace.center[vague]
        detailed = Estimator.parse({"use": _for_rows(estimator, noisy), "details": True})
        variance = sd[noisy] ** 2 + _apply(detailed, y[noisy], sd[noisy], 0.5, seed).numbers["prior_sd"] ** 2
        # The centre is the rule's own weighted regression.
        scale = sd[noisy] ** 2 / variance if estimator.method == "sure" else variance**-0.5
        design, offsets = scale[:, None] * subspace.basis[noisy], scale * (y - subspace.center)[noisy]
        coefficients, _, rank, _ = np.linalg.lstsq(design, offsets)
        return subspace.center[vague] + subspace.basis[vague] @ coefficients if rank == len(coefficients) else np.nan
    if isinstance(estimator, Npmle):  # At the maximum, the prior's mean is the average posterior mean.
        return float(own.parts["estimate"].mean())
    if isinstance(estimator, _BayesRule):  # The limit as the sd grows, if it settles: a prior may have no mean.
        rows, scale = sd > 0, max(np.ptp(y[sd > 0]), sd[noisy].max())
        near, far = (
            _apply(estimator, y[rows], np.where(vague, vast * scale, sd)[rows], 0.5, seed).parts["estimate"]
            for vast in (1e5, 1e6)
        )
        return np.where(np.isclose(near, far, rtol=0, atol=1e-3 * scale), far, np.nan)[vague[rows]]
    return 0.0 if isinstance(estimator, SpikeAndSlab) else y[vague] if isinstance(estimator, Mle) else np.nan


def options_of(spec: Any) -> Mapping[str, Any]:
    """The options that the built-in estimator in `spec` takes."""
    use = as_table(spec).get("use")
    kind = Estimator.named_by(use) if isinstance(use, str) else type(use)
    return kind.model_fields if kind and issubclass(kind, Estimator) else {}


def _estimator(spec: Any, x: Array | None) -> Estimator:
    """The estimator in `spec`, with the covariates if it takes them and intervals if it has any."""
    given = as_table(spec)
    use = given.get("use")
    if isinstance(use, Prior) or (isinstance(use, str) and not Estimator.named_by(use) and Prior.named_by(use)):
        return PosteriorMean(prior=spec)
    options = options_of(spec)
    extra = {"details": True, "x": x}
    return Estimator.parse({key: value for key, value in extra.items() if key in options and value is not None} | given)


def _for_rows(estimator: Estimator, noisy: Array) -> Estimator:
    """The estimator, with any option that has an entry for each value cut to the `noisy` ones."""
    by_row = {key: getattr(estimator, key, None) for key in ("x", "center")}
    cut = {
        key: np.array(rows)[noisy]
        for key, rows in by_row.items()
        if isinstance(rows, tuple) and len(rows) == len(noisy) and not noisy.all()
    }
    return Estimator.parse({"use": estimator, **cut}) if cut else estimator


def fit_counts(spec: Any, model: Model, counts: Array, level: float, seed: int) -> Fitted:
    """Fit the estimator in `spec` to one data set of a model of many counts."""
    return _decided(_estimator(spec, None), model, counts, level, seed)[0]


@np.errstate(all="ignore")
def _decided(estimator: Estimator, model: Model, y: Array, level: float, seed: int) -> tuple[Fitted, Rule]:
    rule = estimator.rule(Problem(model, Target.parse("theta", model), (Squared(),), level))
    if "truth" in rule.needs:
        raise InputError("an oracle needs the true means, which real data do not come with. Use it in a study.")
    if "estimate" not in rule.gives:
        raise InputError("this rule gives no estimate. Choose one that does.")
    noise = Streams(f"fit {seed}").window(0, 1)
    decisions = apply(rule, y[None], noise, y.shape)
    if decisions.failed[0] or "estimate" not in decisions.parts:
        reasons = [note.message for note in decisions.notes if note.kind != "warning"]
        return Fitted({"estimate": np.full(len(y), np.nan)}, failure="; ".join(reasons) or "it gave no estimate"), rule
    first = {name: part[0] for name, part in decisions.parts.items() if isinstance(part, np.ndarray)}
    parts = {name: first[name] for name in SUFFIXES if np.ndim(first.get(name, 0)) == 1}
    numbers = {name: float(value) for name, value in first.items() if np.ndim(value) == 0}
    if isinstance(estimator, _BayesRule):
        posterior = updater(model, estimator.prior, estimator.method)(y[None], noise.rng("estimator from 0"))
        (parts["lower"],), (parts["upper"],) = posterior.interval(level)
        (parts["se"],) = posterior.sd()
    return Fitted(parts, numbers), rule


@np.errstate(all="ignore")
def _apply(estimator: Estimator, y: Array, sd: Array, level: float, seed: int) -> Fitted:
    """The fit to normal observations, with Stein's estimate of its risk where that holds."""
    model = NormalMeans.model_construct(p=len(y), sd=tuple(sd.tolist()) if np.ptp(sd) else float(sd[0]))
    fitted, rule = _decided(estimator, model, y, level, seed)
    if fitted.failure:
        return fitted
    parts, numbers, slope = fitted.parts, fitted.numbers, None
    if isinstance(estimator, _BayesRule):
        # The derivative of a posterior mean in its own observation is the posterior variance over the noise's.
        slope = np.square(parts["se"] / sd) if isinstance(estimator, PosteriorMean) else None
    elif isinstance(estimator, EmpiricalBayes) and estimator.details:
        slope = slopes.of_empirical_bayes(estimator, y, sd**2, numbers["prior_sd"] ** 2)
    elif _is_continuous(estimator, rule):
        slope = slopes.by_differences(rule, y, sd)
    if slope is not None:
        parts["risk"] = np.square(parts["estimate"] - y) + sd**2 * (2 * slope - 1)
    return fitted


def _is_continuous(estimator: Estimator, rule: Rule) -> bool:
    """Whether Stein's identity holds: the rule has no jumps, and no pole so strong that its risk is infinite."""
    if isinstance(estimator, CustomEstimator) or (rule.pole is not None and rule.pole.codimension < 3):
        return False
    return isinstance(estimator, Mle | JamesStein) or bool(getattr(estimator, "continuous", False))
