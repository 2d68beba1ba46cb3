"""Estimators for many means, applied to one real data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from riskstudy.core.component import Component, as_table
from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Array
from riskstudy.data.fitted import SUFFIXES, Fitted, fit_counts, fit_one, options_of
from riskstudy.models.count_means import BinomialMeans, CountMeans, PoissonMeans

_LARGEST, _WIDEST_RATIO = 1e50, 1e12
_LARGEST_COUNT = 1e12


@dataclass(frozen=True, repr=False)
class Fit:
    """The result of `fit`. `fit["npmle"]` is that estimator's column of estimates."""

    values: "pd.Series[float]"
    """The observations, under the name and the index that they came with. For counts, their rates."""
    sd: Array
    level: float
    fitted: dict[str, Fitted]
    of_counts: bool = False
    """If so, `sd` is the rates' usual standard error, which plays no part in the fit."""

    @property
    def columns(self) -> dict[str, Array]:
        """NAME for each estimator, then any of NAME_sd, NAME_lower, NAME_upper and NAME_risk."""
        return {
            name + suffix: fitted.parts[part]
            for name, fitted in self.fitted.items()
            for part, suffix in SUFFIXES.items()
            if part in fitted.parts
        }

    @property
    def table(self) -> pd.DataFrame:
        """`value`, `sd` and the estimators' `columns`, with a row for each observation."""
        return pd.DataFrame({"value": self.values.to_numpy(), "sd": self.sd} | self.columns, self.values.index)

    @property
    def risk(self) -> "pd.Series[float]":
        """Stein's unbiased estimate of each rule's total squared error, or NaN where it does not hold."""
        rows = np.isfinite(self.sd)
        totals = {name: own.parts["risk"][rows].sum() for name, own in self.fitted.items() if "risk" in own.parts}
        return pd.Series(totals, list(self.fitted), dtype=float, name="risk")

    def __getitem__(self, column: str) -> "pd.Series[float]":
        return self.table[column]

    def summary(self) -> str:
        """A line for each estimator, with its estimated risk and what it found of the prior."""
        finite = self.sd[np.isfinite(self.sd)]
        if self.of_counts:
            low, high = self.values.min(), self.values.max()
            lines = [f"{len(finite):,} counts, whose rates run from {low:.4g} to {high:.4g}."]
        else:
            lines = [f"{len(finite):,} values. Left as they are, their total squared error is {finite @ finite:.4g}."]
        if vague := len(self.sd) - len(finite):
            lines.append(
                f"{vague:,} more with an infinite sd play no part in the fit or the risks. "
                "Their estimate is the prior's, or is empty where the rule gives none."
            )
        if not self.of_counts and (known := int((self.sd == 0).sum())):
            lines.append(f"{known:,} with an sd of 0 are exact: they are kept, and play no part in the fit.")
        for name, fitted in self.fitted.items():
            facts = [f"{key.replace('_', ' ')} {value:.4g}" for key, value in fitted.numbers.items()]
            if "risk" in fitted.parts:
                total = self.risk[name]
                facts.insert(0, f"estimated risk {total:.4g}{' (unbiased, so it can be negative)' * int(total < 0)}")
            lines.append(f"{name}: {f'failed: {fitted.failure}' if fitted.failure else ', '.join(facts) or 'done'}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"{self.summary()}\n\n{self.table}"


def fit(
    values: Any,
    sd: Any = None,
    estimators: Any = "empirical_bayes",
    *,
    trials: Any = None,
    exposure: Any = None,
    x: Any = None,
    level: float = 0.95,
    seed: int = 0,
) -> Fit:
    """Estimate the means behind independent normal observations, or the rates behind counts.

    Parameters
    ----------
    values : array_like or Series
        The observations. A Series keeps its index, and a Series or DataFrame given as `sd` or `x` is matched to it.
    sd : float or array_like
        Their known sd, by default 1, or one each. A value whose sd is 0 is kept as it is, and one whose sd is
        infinite gets the prior's estimate. Neither plays a part in the fit.
    estimators : estimator, list or mapping from labels
        Each as in a study. A prior stands for its posterior mean.
    trials, exposure : float or array_like, optional
        In place of `sd`. The values are then binomial counts out of these trials, or Poisson counts over this exposure.
    x : array_like, optional
        Covariates, a row for each value, for the rules that take them.
    level : float
        The level of the intervals.
    seed : int
        For rules that draw at random.

    Returns
    -------
    Fit
        Its `table` has the estimates, sds and intervals, and its `risk` each rule's estimated squared error.

    Examples
    --------
    >>> import riskstudy as rs
    >>> rs.fit([1, 3, 5, 7], sd=0.5)["empirical_bayes"].round(2).tolist()
    [1.15, 3.05, 4.95, 6.85]
    >>> rs.fit([1, 10, 30], trials=40)["empirical_bayes"].round(2).tolist()
    [0.04, 0.25, 0.73]
    """
    if not 0 < level < 1:
        raise InputError(f"level = {level!r} should be between 0 and 1, as in 0.95.")
    index = values.index if isinstance(values, pd.Series) else None
    y = _numbers("values", values, index, (1,))
    if sum(spread is not None for spread in (sd, trials, exposure)) > 1:
        raise InputError("give one of sd, trials and exposure.")
    named, fitted, quantity = _named(estimators), {}, getattr(values, "name", None)
    unit, sizes = ("exposure", exposure) if trials is None else ("trials", trials)
    if sizes is None:
        sds, covariates = _sds(sd, y, index), None if x is None else _numbers("x", x, index, (1, 2), len(y))
        if covariates is not None and not any("x" in options_of(spec) for spec in named.values()):
            raise InputError('none of these estimators takes covariates. Use "empirical_bayes", or leave x out.')
        one = partial(fit_one, y=y, sd=sds, x=covariates)
    elif x is not None:
        raise InputError("no rule for counts takes covariates. Leave x out.")
    else:
        model = _model_of_counts(y := _nearly_whole(y), unit, _numbers(unit, sizes, index, (0, 1), len(y)), index)
        one, y = partial(fit_counts, model=model, counts=y.astype(np.int64)), y / model.sizes
        sds = np.sqrt(model.mle_variance(y))
        quantity = f"{quantity or 'count'} / {getattr(sizes, 'name', None) or unit}"
    for name, spec in named.items():
        with located(name):
            fitted[name] = one(spec, level=level, seed=seed)
    result = Fit(pd.Series(y, index, name=quantity), sds, level, fitted, sizes is not None)
    if len({"value", "sd", *result.columns}) < 2 + sum(len(own.parts) for own in fitted.values()):
        raise InputError('two columns would have one name. Label the estimators apart, and not "value" or "sd".')
    return result


def _model_of_counts(counts: Array, name: str, given: Array, index: Any) -> CountMeans:
    """The model with the `given` sizes, whose `name` is "trials" or "exposure"."""
    p, sizes = len(counts), np.full(len(counts), given)

    def refuse(wrong: Array, key: str, numbers: Array, mend: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            raise InputError(f"{key}: {numbers[row]:.15g} {_place(row, index)} {mend}.")

    whole = (counts >= 0) & (counts <= _LARGEST_COUNT) & (counts % 1 == 0)
    refuse(~whole, "values", counts, f"is not a count. Give whole numbers from 0 to {_LARGEST_COUNT:g}, and not rates")
    refuse(sizes < 1 / _LARGEST, name, sizes, "is not above 0. Correct it, or drop that row")
    if name == "exposure":
        return PoissonMeans(p=p, exposure=tuple(sizes.tolist()))
    sizes = _nearly_whole(sizes)
    refuse(sizes % 1 != 0, name, sizes, "is not a whole number. Correct it, or give it as an exposure")
    refuse(sizes > _LARGEST_COUNT, name, sizes, f"is over the limit of {_LARGEST_COUNT:g}. Give it as an exposure")
    refuse(counts > sizes, "values", counts, "is more than its trials. Correct it, or swap the two")
    return BinomialMeans(p=p, n=tuple(map(int, sizes)))


def _nearly_whole(numbers: Array) -> Array:
    """With any that are whole but for rounding made so, as a rate times its trials often is."""
    return np.where(np.isclose(numbers, numbers.round(), rtol=1e-14, atol=0), numbers.round(), numbers)


def _place(row: int, index: Any) -> str:
    """Names a row in a message, by its label if it has one."""
    if index is None:
        return f"at index {row}"
    return f"at {index.name or 'index'} {index[row]!s}"


def _sds(sd: Any, y: Array, index: Any) -> Array:
    sds = np.full(len(y), _numbers("sd", 1.0 if sd is None else sd, index, (0, 1), len(y)))
    if (sds < 0).any():
        raise InputError(f"sd: {sds.min():g} is negative. Give standard deviations, which are 0 or more.")
    finite = np.isfinite(sds)
    if not finite.any():
        raise InputError("sd: every one is infinite, so the values say nothing. Give their standard deviations.")
    smallest = sds.min(where=sds > 0, initial=np.inf)
    if smallest < 1 / _LARGEST or max(abs(y[finite]).max(), sds[finite].max()) > _WIDEST_RATIO * smallest:
        raise InputError(
            f"the smallest sd, {smallest:g}, is lost in the rounding of the other numbers. "
            "Write 0 for an exact value, or subtract a round number from the values."
        )
    return sds


def _numbers(name: str, given: Any, index: Any, dimensions: tuple[int, ...], length: int | None = None) -> Array:
    """The argument called `name` as an array in the order of `index`. Only an sd may be infinite."""
    has_index = isinstance(given, pd.Series | pd.DataFrame)
    if index is not None and has_index and not given.index.equals(index):
        if not (given.index.is_unique and index.isin(given.index).all()):
            raise InputError(f"{name}: its index does not match that of the values. Align them, or pass an array.")
        given = given.loc[index]
    try:
        numbers = np.array(given.astype(float) if has_index else given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: these are not all numbers ({error}).") from None
    if numbers.ndim not in dimensions or not numbers.size or (numbers.ndim and length not in (None, len(numbers))):
        wanted = f"one for each of the {length} values" if length else "a list of one or more numbers"
        raise InputError(f"{name}: the shape {numbers.shape} does not fit. Give {wanted}.")
    allowed = (np.abs(numbers) < _LARGEST) | (np.isinf(numbers) & (name == "sd"))
    if len(wrong := np.argwhere(~np.atleast_1d(allowed))):
        row = wrong[0, 0]
        place = f" {_place(row, index)}" if numbers.ndim else ""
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
