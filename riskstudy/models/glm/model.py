"""Logistic, Poisson and normal regression, on a design that is fixed or drawn with each data set."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, PositiveFloat, model_validator

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.distributions.base import Distribution, Values
from riskstudy.models.batches import numbers_in, split_batch
from riskstudy.models.glm.designs import Designs, RandomDesign
from riskstudy.models.glm.families import FAMILIES, Family
from riskstudy.models.glm.fit import fit
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import (
    HasDerivatives,
    HasInformation,
    HasNewObservation,
    HasSufficientStatistic,
    NaturalParameters,
)
from riskstudy.models.regression import Regression

_PREDICTORS_A_CHUNK = 2**16


def _random_design(value: Any) -> Any:
    if isinstance(value, Mapping):
        return RandomDesign(**value)
    if value is None or isinstance(value, RandomDesign):
        return value
    raise InputError(f"{value!r} should be a table, as in {{ n = 100, p = 5 }}.")


class Glm(HasSufficientStatistic, HasInformation, HasDerivatives):
    """A generalized linear model: independent responses whose log odds, log mean or mean is xθ.

    With `x` a data set is y, and a new observation is a new y at the same design, or at `new_x`. With `random_x`
    a data set is (x, y).

    Examples
    --------
    >>> import riskstudy as rs
    >>> model = rs.models.Glm(family="poisson", x=[[1, 0], [1, 0], [1, 1], [1, 1]])
    >>> rs.estimate(model, "mle", [1, 3, 5, 7], target="exp(theta)")["estimate"].round(6)
    array([2., 3.])
    """

    family: Literal["logistic", "poisson", "normal"]
    """The law of a response: "logistic", "poisson" or "normal"."""
    x: tuple[float, ...] | tuple[tuple[float, ...], ...] | None = None
    """A fixed design: a list of n rows, with a column of ones for an intercept; or n numbers, for one slope."""
    random_x: Annotated[RandomDesign | None, BeforeValidator(_random_design)] = None
    """In place of x, { n, p, correlation = 0, intercept = true }: standard normal covariates, drawn for each data set,
    with that correlation between any two. p counts the intercept."""
    sd: PositiveFloat | None = None
    """For the normal family, the sd of the errors. If it is left out, it is the parameter `sd`."""
    new_x: float | tuple[float, ...] | tuple[tuple[float, ...], ...] | None = None
    """For a fixed design, where a new observation is made: one row, or a list of rows like x. By default it is x."""

    def __new__(cls, /, *unnamed: Any, **options: Any) -> "Glm":
        return super().__new__(_FixedGlm if cls is Glm and options.get("x") is not None else cls)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.x is None) == (self.random_x is None):
            raise InputError("give one of x, a fixed design, and random_x, as in random_x = { n = 100, p = 5 }.")
        if self.sd is not None and self.family != "normal":
            raise InputError(f'the {self.family} family has no sd. Remove it, or set family = "normal".')
        if self.new_x is not None and self.x is None:
            raise InputError("only a fixed design has new observations. Remove new_x, or give x.")
        _ = self.x is None or self._linear  # Building it checks the design.
        return self

    def spec(self) -> dict[str, Any]:
        drawn = {"random_x": self.random_x.model_dump(exclude_defaults=True)} if self.random_x else {}
        return super().spec() | drawn

    @property
    def _family(self) -> Family:
        return FAMILIES[self.family]

    @cached_property
    def _linear(self) -> Regression:
        """The linear model on the fixed design."""
        assert self.x is not None
        return Regression(x=self.x, new_x=self.new_x)

    @cached_property
    def _fixed(self) -> Designs:
        return Designs(np.ascontiguousarray(self._linear.design.T))

    @cached_property
    def _orthogonal(self) -> tuple[Designs, Array]:
        """The fixed design with orthogonal columns of size 1, and the matrix that maps their coefficients to θ."""
        basis, triangle = np.linalg.qr(self._linear.design)
        return Designs(np.ascontiguousarray(basis.T) * self._n**0.5), np.linalg.inv(triangle).T * self._n**0.5

    @property
    def _n(self) -> int:
        return self.random_x.n if self.random_x else len(self._linear.design)

    @property
    def _p(self) -> int:
        return self.random_x.p if self.random_x else int(self._linear.design.shape[1])

    @property
    def parameters(self) -> dict[str, Parameter]:
        theta = Parameter(shape=(self._p,)) if self.random_x else self._linear.parameters["theta"]
        return {"theta": theta} | ({"sd": Parameter(low=0)} if self.family == "normal" and self.sd is None else {})

    def _coefficients(self, params: Params) -> Array:
        """θ, with an axis for its coordinates even if it is one slope."""
        theta = np.asarray(params["theta"], dtype=float)
        return theta if self.parameters["theta"].shape else theta[..., None]

    def _as_theta(self, coefficients: Array) -> Array:
        return coefficients if self.parameters["theta"].shape else coefficients[..., 0]

    def _sd(self, params: Params) -> Array:
        """The sd of the errors, or 1 for a family that has none, with a new last axis."""
        return np.asarray(params["sd"] if "sd" in self.parameters else self.sd or 1, dtype=float)[..., None]

    # Data. Under a random design the statistic is one array, (batch, p + 1, n): the columns of x, and then y.

    @property
    def n_values(self) -> int:
        return self._n * (self._p + 1 if self.random_x else 1)

    @property
    def n_statistic_values(self) -> int:
        return self.n_values

    @property
    def data_shape(self) -> tuple[int, ...] | None:
        return None if self.random_x else (self._n,)

    @property
    def draws_by_window(self) -> frozenset[str]:
        return frozenset()

    def _unpacked(self, statistic: Array) -> tuple[Designs, Array]:
        statistic = np.ascontiguousarray(statistic, dtype=float)
        return (Designs(statistic[:, :-1]), statistic[:, -1]) if self.random_x else (self._fixed, statistic)

    def draw_statistic(self, noise: Noise, params: Params) -> Array:
        designs = self.random_x.draw(noise) if self.random_x else self._fixed
        y = self._family.draw(designs.times(self._coefficients(params)), self._sd(params), noise)
        return np.concatenate([designs.columns, y[:, None]], axis=1) if self.random_x else y

    def complete(self, statistic: Array, noise: Noise, params: Params) -> Array:
        return split_batch((statistic[:, :-1].mT, statistic[:, -1]), len(statistic)) if self.random_x else statistic

    def statistic(self, data: Array) -> Array:
        statistic = np.stack([self._packed(pair) for pair in data]) if self.random_x else data
        y = self._unpacked(statistic)[1]
        possible, words = self.possible(y)
        if (wrong := ~(np.isfinite(y) & possible)).any():
            raise InputError(f"data: y = {y[wrong][0]:g} cannot come from this model. Give finite {words}.")
        return statistic

    def _packed(self, pair: Any) -> Array:
        x, y = map(numbers_in, pair) if isinstance(pair, tuple | list) and len(pair) == 2 else (None, None)
        if x is None or y is None or (x.shape, y.shape) != ((self._n, self._p), (self._n,)) or not np.isfinite(x).all():
            raise InputError(
                f"data: one data set of this model is (x, y), with {self._n} × {self._p} finite numbers in x, any "
                f"intercept's ones among them, and {self._n} in y. Correct the data, or random_x."
            )
        return np.vstack([x.T, y], dtype=float)

    def possible(self, data: Array) -> tuple[Array | bool, str]:
        return self._family.possible(data)

    def observed(self, data: Any) -> Any:
        if not self.random_x:
            return super().observed(data)
        batch = np.fromiter([data], dtype=object)
        self.statistic(batch)
        return batch

    # The likelihood.

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        return self._evaluate(self._family.log_likelihood, statistic, params)

    def rough_log_likelihood(self, statistic: Array, params: Params) -> Array:
        return self._evaluate(self._family.rough_log_likelihood, statistic, params)

    def _evaluate(self, function: Callable[[Array, Array, Array], Array], statistic: Array, params: Params) -> Array:
        """One of the family's log-likelihoods, on as many linear predictors at a time as fit the processor's cache."""
        (designs, y), theta = self._unpacked(statistic), self._coefficients(params)
        shape = np.broadcast_shapes(theta.shape[:-1], (len(y),))
        flat = np.broadcast_to(theta, (*shape, self._p)).reshape(int(np.prod(shape[:-1])), shape[-1], self._p)
        theta = np.ascontiguousarray(flat.transpose(1, 2, 0))
        if len(y) < len(theta):  # One data set, at a batch of θ.
            designs, y = designs.take(np.zeros(len(theta), dtype=int)), np.repeat(y, len(theta), axis=0)
        logs: Array = np.empty((len(theta), len(flat)))
        width = max(min(_PREDICTORS_A_CHUNK // self._n, len(flat)), 1)
        height = max(_PREDICTORS_A_CHUNK // (self._n * max(width, self._p)), 1)
        for top in range(0, len(theta), height):
            rows = slice(top, top + height)
            for left in range(0, len(flat), width):
                part = slice(left, left + width)
                logs[rows, part] = function(y[rows], designs.take(rows).columns, theta[rows, :, part])
        logs = logs.T.reshape(shape)
        if self.family != "normal":
            return logs
        sd = self._sd(params)[..., 0]
        return np.asarray(logs / sd**2 - self._n * np.log(sd))

    def log_remainder(self, data: Array) -> Values:
        return self._family.log_remainder(self._unpacked(self.statistic(data))[1])

    def derivatives(self, statistic: Array, params: Params) -> tuple[Array, Array]:
        (designs, y), variance = self._unpacked(statistic), self._sd(params) ** 2
        residuals, weights = self._family.derivatives(y, designs.times(self._coefficients(params)) + 0 * y)
        return designs.transposed_times(residuals / variance), -designs.gram(weights / variance)

    @np.errstate(over="ignore")
    def information(self, params: Params) -> Array:
        """Under a random design, it is averaged over the designs."""
        theta = self._coefficients(params)
        flat = theta.reshape(-1, self._p)
        if self.random_x:
            means, shares, covariance = self.random_x.rows_given_predictor(flat)
            weights = self._n * shares * self._family.derivatives(0.0, Designs(means).times(flat))[1]
            of_theta = Designs(means).gram(weights) + weights.sum(axis=1)[:, None, None] * covariance
        else:
            of_theta = self._fixed.gram(self._family.derivatives(0.0, self._fixed.times(flat))[1])
        return self._with_sd(of_theta.reshape(*theta.shape, self._p) / self._sd(params)[..., None] ** 2, params)

    def jeffreys(self, name: str, jointly: bool) -> NaturalParameters | None:
        if self.family != "normal":
            return None
        return NaturalParameters(0 if name == "theta" else -1 - jointly * self._p, 0)

    def conditional_information(self, statistic: Array, params: Params) -> Array:
        return self._with_sd(-self.derivatives(statistic, params)[1], params)

    def _with_sd(self, of_theta: Array, params: Params) -> Array:
        """The information on all the parameters, from that on θ."""
        if "sd" not in self.parameters:
            return of_theta if self.parameters["theta"].shape else of_theta[..., 0, 0]
        whole = np.zeros((*of_theta.shape[:-2], self._p + 1, self._p + 1))
        whole[..., :-1, :-1], whole[..., -1, -1] = of_theta, 2 * self._n / np.square(params["sd"])
        return whole

    # Fits.

    @property
    def why_no_mle(self) -> str | None:
        return self._family.why_no_mle

    @property
    def _identified(self) -> bool:
        return self._n >= self._p if self.random_x else self._linear.full_rank

    def require_mle(self) -> None:
        if not self._identified:
            raise InputError(
                f"the {self._p} columns of x are linearly dependent over its {self._n} rows, so θ has no unique "
                "estimate. Use more rows or fewer columns, or a Bayes rule with a proper prior."
            )
        if "sd" in self.parameters and self._n == self._p:
            raise InputError(
                "x has as many columns as rows, which leaves nothing to estimate sd. Give sd, or add rows."
            )

    def mle(self, statistic: Array) -> dict[str, Array]:
        self.require_mle()
        return self._fitted(statistic, firth=False)

    def firth(self, statistic: Array) -> dict[str, Array]:
        """Firth's (1993) bias-reduced fit. In the normal family it is least squares, with the unbiased variance."""
        self.require_mle()
        return self._fitted(statistic, firth=True)

    def _fitted(self, statistic: Array, firth: bool) -> dict[str, Array]:
        designs, y = self._unpacked(statistic)
        if self.random_x:
            # A user's own covariates may be in any units.
            sizes = np.sqrt(np.einsum("rji,rji->rj", designs.columns, designs.columns) / self._n)
            theta = fit(self._family, Designs(designs.columns / sizes[..., None]), y, firth) / sizes
        else:
            theta = fit(self._family, self._orthogonal[0], y, firth) @ self._orthogonal[1]
        fitted = {"theta": self._as_theta(theta)}
        if "sd" in self.parameters:
            fitted["sd"] = np.sqrt(np.square(y - designs.times(theta)).sum(axis=1) / (self._n - firth * self._p))
        return fitted

    @np.errstate(all="ignore")
    def guesses(self, statistic: Array) -> dict[str, Array]:
        """The MLE, and where there is none, θ = 0 and sd = 1. The likelihood has no second peak."""
        fitted = self._fitted(statistic, firth=False) if self._identified else {}
        return {
            name: np.nan_to_num(fitted.get(name, np.full((len(statistic), *own.shape), np.nan)), nan=name == "sd")[None]
            for name, own in self.parameters.items()
        }


class _FixedGlm(Glm, HasNewObservation):
    """A `Glm` that was given `x`, and so can predict there."""

    @classmethod
    def config_name(cls) -> str:
        return Glm.config_name()

    def __repr_name__(self) -> str:
        return Glm.__name__

    def _new_predictors(self, params: Params) -> Array:
        return np.asarray(self._coefficients(params) @ self._linear.new_design.T)

    def observation(self, params: Params) -> Distribution:
        return self._family.law(self._new_predictors(params), self._sd(params))

    def draw_observation(self, noise: Noise, params: Params) -> Array:
        return self._family.draw(self._new_predictors(params), self._sd(params), noise)

    @property
    def observation_size(self) -> int:
        return len(self._linear.new_design)
