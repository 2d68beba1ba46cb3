"""Estimators for many normal means, applied to one real data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from riskstudy.core.component import Component, as_table
from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Array
from riskstudy.data import slopes
from riskstudy.engine.apply import apply
from riskstudy.engine.streams import Streams
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.estimators.bayesian import PosteriorMean, PosteriorMedian, PosteriorMode
from riskstudy.estimators.custom import CustomEstimator
from riskstudy.estimators.james_stein import JamesStein
from riskstudy.estimators.likelihood import Mle
from riskstudy.estimators.shrinkage.empirical_bayes import EmpiricalBayes
from riskstudy.losses.distance import Squared
from riskstudy.models.normal_means import NormalMeans
from riskstudy.models.target import Target
from riskstudy.posteriors.choose import updater
from riskstudy.priors.base import Prior

if TYPE_CHECKING:
    import pandas as pd

_SUFFIXES = {"estimate": "", "se": "_sd", "lower": "_lower", "upper": "_upper", "risk": "_risk"}
_LARGEST, _WIDEST_RATIO = 1e50, 1e12


class Observed(NamedTuple):
    """What a Series holds, for the command line, which does without pandas."""

    values: Any
    name: Any
    rows: Any
    """Their names, or None."""
    rows_name: Any


@dataclass
class Fitted:
    """What one estimator made of the data."""

    parts: dict[str, Array] = field(default_factory=dict)
    """One number a row, for each of `estimate`, `se`, `lower`, `upper` and `risk` that the rule has."""
    numbers: dict[str, float] = field(default_factory=dict)
    """What else it found, such as the fitted prior's sd."""
    failure: str = ""


@dataclass(frozen=True, repr=False)
class Fit:
    """The result of `fit`. `fit["npmle"]` is that estimator's column of estimates."""

    observed: Observed
    sd: Array
    level: float
    fitted: dict[str, Fitted]

    @property
    def columns(self) -> dict[str, Array]:
        """NAME for each estimator, then any of NAME_sd, NAME_lower, NAME_upper and NAME_risk."""
        return {
            name + suffix: fitted.parts[part]
            for name, fitted in self.fitted.items()
            for part, suffix in _SUFFIXES.items()
            if part in fitted.parts
        }

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        columns = {"value": self.observed.values, "sd": self.sd} | self.columns
        return pd.DataFrame(np.array(list(columns.values())).T, self.observed.rows, list(columns), copy=False)

    @property
    def values(self) -> "pd.Series[float]":
        return self["value"].rename(self.observed.name)

    @property
    def risk(self) -> "pd.Series[float]":
        """Stein's unbiased estimate of each rule's total squared error, or NaN where it does not hold."""
        import pandas as pd

        totals = {name: np.sum(fitted.parts.get("risk", np.nan)) for name, fitted in self.fitted.items()}
        return pd.Series(totals, dtype=float, name="risk")

    def __getitem__(self, column: str) -> "pd.Series[float]":
        return self.table[column]

    def summary(self) -> str:
        lines = [f"{len(self.sd):,} values. Left as they are, their total squared error is {self.sd @ self.sd:.4g}."]
        if known := int((self.sd == 0).sum()):
            lines.append(f"{known:,} with an sd of 0 are exact: they are kept, and play no part in the fit.")
        for name, fitted in self.fitted.items():
            facts = [f"{key.replace('_', ' ')} {value:.4g}" for key, value in fitted.numbers.items()]
            if "risk" in fitted.parts:
                total = fitted.parts["risk"].sum()
                facts.insert(0, f"estimated risk {total:.4g}{' (unbiased, so it can be negative)' * int(total < 0)}")
            lines.append(f"{name}: {f'failed: {fitted.failure}' if fitted.failure else ', '.join(facts) or 'done'}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"{self.summary()}\n\n{self.table}"


def fit(
    values: Any,
    sd: Any = 1.0,
    estimators: Any = "empirical_bayes",
    *,
    x: Any = None,
    level: float = 0.95,
    seed: int = 0,
) -> Fit:
    """Estimate the means behind `values`, an array or a Series of independent normal observations.

    `sd` is their known sd, or one each; a value whose sd is 0 is kept as it is. `estimators` is one, a list, or
    a mapping from labels, each as in a study; a prior stands for its posterior mean. `x` holds covariates for the
    rules that take them. A Series or DataFrame given as `sd` or `x` is matched to a Series by its index.
    """
    if not 0 < level < 1:
        raise InputError(f"level = {level!r} should be between 0 and 1, as in 0.95.")
    if not isinstance(values, Observed):
        index = values.index if _has_index(values) else None
        values = Observed(values, getattr(values, "name", None), index, getattr(index, "name", None))
    index = values.rows
    y = _numbers("values", values.values, index, (1,))
    sds = _numbers("sd", sd, index, (0, 1), len(y))
    sds = np.full(len(y), sds)
    if (sds < 0).any():
        raise InputError(f"sd: {sds.min():g} is negative. Give standard deviations, which are 0 or more.")
    noisy = sds > 0
    if noisy.any() and (
        sds[noisy].min() < 1 / _LARGEST or max(abs(y).max(), sds.max()) > _WIDEST_RATIO * sds[noisy].min()
    ):
        raise InputError(
            f"the smallest sd, {sds[noisy].min():g}, is lost in the rounding of the other numbers. "
            "Write 0 for an exact value, or subtract a round number from the values."
        )
    covariates = None if x is None else _numbers("x", x, index, (1, 2), len(y))
    named = _named(estimators)
    if covariates is not None and not any("x" in _options(spec) for spec in named.values()):
        raise InputError('none of these estimators takes covariates. Use "empirical_bayes", or leave x out.')
    fitted = {}
    for name, spec in named.items():
        with located(name):
            estimator = _estimator(spec, covariates, noisy)
            own = _apply(estimator, y[noisy], sds[noisy], level, seed) if noisy.any() else Fitted({"estimate": y[:0]})
        fitted[name] = _with_exact_rows(own, y, noisy)
    result = Fit(values._replace(values=y), sds, level, fitted)
    if len({"value", "sd", *result.columns}) < 2 + sum(len(own.parts) for own in fitted.values()):
        raise InputError('two columns would have one name. Label the estimators apart, and not "value" or "sd".')
    return result


def _has_index(given: Any) -> bool:
    """Whether it is a Series or a DataFrame."""
    return hasattr(given, "iloc")


def _numbers(name: str, given: Any, index: Any, dimensions: tuple[int, ...], length: int | None = None) -> Array:
    if index is not None and _has_index(given) and not given.index.equals(index):
        if not (given.index.is_unique and index.isin(given.index).all()):
            raise InputError(f"{name}: its index does not match that of the values. Align them, or pass an array.")
        given = given.loc[index]
    try:
        numbers = np.array(given.astype(float) if _has_index(given) else given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: these are not all numbers ({error}).") from None
    if numbers.ndim not in dimensions or not numbers.size or (numbers.ndim and length not in (None, len(numbers))):
        wanted = f"one for each of the {length} values" if length else "a list of one or more numbers"
        raise InputError(f"{name}: the shape {numbers.shape} does not fit. Give {wanted}.")
    if len(wrong := np.argwhere(~(np.abs(np.atleast_1d(numbers)) < _LARGEST))):
        row = wrong[0, 0]
        place = f" at {row if index is None else index[row]!s}" if numbers.ndim else ""
        raise InputError(
            f"{name}: the number{place} is missing, or beyond ±{_LARGEST:g}. Correct it, or drop that row."
        )
    return numbers


def _named(estimators: Any) -> dict[str, Any]:
    if isinstance(estimators, Mapping) and "use" not in estimators:
        named = {str(label): spec for label, spec in estimators.items()}
    else:
        specs = estimators if isinstance(estimators, Sequence) and not isinstance(estimators, str) else [estimators]
        named = labelled([("", spec) for spec in specs])
    if not named:
        raise InputError('there are no estimators. Name one, such as "empirical_bayes".')
    return named


def labelled(specs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Estimators by label. One with an empty label goes by its own name."""
    named = {}
    for label, spec in specs:
        use = as_table(spec).get("use")
        own = use.config_name() if isinstance(use, Component) else getattr(use, "__name__", str(use))
        if (label := label or own.rpartition(":")[2]) in named:
            raise InputError(f'two estimators are both called "{label}". Give one a label of its own.')
        named[label] = spec
    return named


def _options(spec: Any) -> Mapping[str, Any]:
    """The options that the built-in estimator in `spec` takes."""
    use = as_table(spec).get("use")
    kind = Estimator.named_by(use) if isinstance(use, str) else type(use)
    return kind.model_fields if kind and issubclass(kind, Estimator) else {}


def _estimator(spec: Any, x: Array | None, noisy: Array) -> Estimator:
    """The estimator, with intervals if it has any, and with its options cut to the rows that have noise."""
    given = as_table(spec)
    use = given.get("use")
    if isinstance(use, Prior) or (isinstance(use, str) and not Estimator.named_by(use) and Prior.named_by(use)):
        return PosteriorMean(prior=spec)
    options = _options(spec)
    extra = {"details": True, "x": x}
    estimator = Estimator.parse(
        {key: value for key, value in extra.items() if key in options and value is not None} | given
    )
    by_row = {key: getattr(estimator, key) for key in ("x", "center") if key in options}
    cut = {
        key: np.array(rows)[noisy]
        for key, rows in by_row.items()
        if isinstance(rows, tuple) and len(rows) == len(noisy) and not noisy.all()
    }
    return Estimator.parse({"use": estimator, **cut}) if cut else estimator


@np.errstate(all="ignore")
def _apply(estimator: Estimator, y: Array, sd: Array, level: float, seed: int) -> Fitted:
    model = NormalMeans.model_construct(p=len(y), sd=tuple(sd.tolist()) if np.ptp(sd) else float(sd[0]))
    rule = estimator.rule(Problem(model, Target.parse("theta", model), (Squared(),), level))
    if "truth" in rule.needs:
        raise InputError("an oracle needs the true means, which real data do not come with. Use it in a study.")
    if "estimate" not in rule.gives:
        raise InputError("this rule gives no estimate. Choose one that does.")
    noise = Streams(f"fit {seed}").window(0, 1)
    decisions = apply(rule, y[None], noise, len(y))
    if decisions.failed[0] or "estimate" not in decisions.parts:
        reasons = [note.message for note in decisions.notes if note.kind != "warning"]
        return Fitted({"estimate": np.full(len(y), np.nan)}, failure="; ".join(reasons) or "it gave no estimate")
    first = {name: part[0] for name, part in decisions.parts.items() if isinstance(part, np.ndarray)}
    parts = {name: first[name] for name in _SUFFIXES if np.ndim(first.get(name, 0)) == 1}
    numbers, slope = {name: float(value) for name, value in first.items() if np.ndim(value) == 0}, None
    if isinstance(estimator, PosteriorMean | PosteriorMedian | PosteriorMode):
        posterior = updater(model, estimator.prior, estimator.method)(y[None], noise.rng("estimator from 0"))
        (parts["lower"],), (parts["upper"],) = posterior.interval(level)
        (parts["se"],) = posterior.sd()
        # The derivative of a posterior mean in its own observation is the posterior variance over the noise's.
        slope = np.square(parts["se"] / sd) if isinstance(estimator, PosteriorMean) else None
    elif isinstance(estimator, EmpiricalBayes) and estimator.details:
        slope = slopes.of_empirical_bayes(estimator, y, sd**2, numbers["prior_sd"] ** 2)
    elif _is_continuous(estimator, rule):
        slope = slopes.by_differences(rule, y, sd)
    if slope is not None:
        parts["risk"] = np.square(parts["estimate"] - y) + sd**2 * (2 * slope - 1)
    return Fitted(parts, numbers)


def _is_continuous(estimator: Estimator, rule: Rule) -> bool:
    """Whether Stein's identity holds: the rule has no jumps, and no pole so strong that its risk is infinite."""
    if isinstance(estimator, CustomEstimator) or (rule.pole is not None and rule.pole.codimension < 3):
        return False
    return isinstance(estimator, Mle | JamesStein) or bool(getattr(estimator, "continuous", False))


def _with_exact_rows(fitted: Fitted, y: Array, noisy: Array) -> Fitted:
    if noisy.all():
        return fitted
    parts = {name: np.zeros(len(y)) if name in ("se", "risk") else y.copy() for name in fitted.parts}
    for name, part in parts.items():
        part[noisy] = fitted.parts[name]
    return Fitted(parts, fitted.numbers, fitted.failure)
