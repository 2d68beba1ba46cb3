"""Posteriors by formulas, sums and quadrature, for up to two unknown numbers.

Each case hands simpler ones back to `solve`: a mixture its components, and a pair of parameters the second one
at each value of the first.
"""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.distributions.atoms import Atoms
from riskstudy.distributions.base import Distribution, Nodes
from riskstudy.distributions.mixture import Blend, Mixture
from riskstudy.distributions.tabulated import WORST_ERROR, Tabulated
from riskstudy.distributions.views import reshape
from riskstudy.models.normal import Normal
from riskstudy.models.protocols import conjugacy_of
from riskstudy.numerics.rules import normal_lattice, shares_of
from riskstudy.numerics.unconstrain import UnconstrainedDensity
from riskstudy.posteriors.base import IMPOSSIBLE, IMPROPER, UNRESOLVED, Points, Posterior, reasons
from riskstudy.posteriors.conjugate import Conjugate, prior_kernel
from riskstudy.posteriors.gridded import Gridded
from riskstudy.posteriors.sample_grid import SampleGrid
from riskstudy.posteriors.unnormalised import Solved, UnnormalisedPosterior
from riskstudy.priors.joint import Independent

_OUTER_REACH = 1e30
_MOST_INNER_NUMBERS = 2**14


def solve(product: UnnormalisedPosterior, formulas: bool = True) -> Solved:
    """The posterior, using closed forms where there are any if `formulas`."""
    scalar_priors = product.joint.scalar_priors
    for name, scalar_prior in scalar_priors.items():
        if scalar_prior.parts:
            return Blended(product, name, formulas)
        if scalar_prior.discrete:
            return Summed(product, name, formulas)
    if not scalar_priors:
        return Known(product)
    adaptive = partial(Integrated, formulas=formulas)
    if formulas and prior_kernel(product.joint):
        if len(scalar_priors) == 1:
            return Conjugate(product)
        if sd_power(product.joint) is not None:
            return NormalSample(product)
        if not SampleGrid.suits(product):
            return adaptive(product)
    rough = product.joint.opaque or product.model.kinks(product.statistic) is not None
    return adaptive(product) if rough else Gridded(product, adaptive)


def in_closed_form(joint: Independent) -> bool:
    """Whether `solve` needs no quadrature."""
    return sd_power(joint) is not None or all(
        part.discrete or (name == "theta" and conjugacy_of(joint.model) in part.kernels)
        for name, scalar_prior in joint.scalar_priors.items()
        for _, part in scalar_prior.components
    )


def marginal_density(product: UnnormalisedPosterior, name: str, formulas: bool = True) -> UnconstrainedDensity:
    """The density of one scalar parameter, with any other integrated out, up to a constant."""

    def alone(x: Array, rows: Array) -> Array:
        return product.log({name: x}, rows)

    def integrated(x: Array, rows: Array) -> Array:
        step = max(_MOST_INNER_NUMBERS // (len(rows) * max(product.model.n_statistic_values // 16, 1)), 1)
        layers = [
            solve(product.fixing(name, x[at : at + step], rows), formulas).log_normaliser()
            for at in range(0, len(x), step)
        ]
        return np.asarray(np.concatenate(layers).reshape(x.shape) + product.joint.scalar_priors[name].log_density(x))

    if len(product.joint.scalar_priors) == 1:
        return UnconstrainedDensity(alone, product.line(name), product.size)
    return UnconstrainedDensity(integrated, product.line(name), product.size, _OUTER_REACH)


def _by_normaliser(logs: Array, unsound: Array) -> Array:
    return reasons({IMPROPER: logs == np.inf, IMPOSSIBLE: logs == -np.inf, UNRESOLVED: unsound | np.isnan(logs)})


class Known(Solved):
    """Every parameter is fixed."""

    def _free(self, name: str) -> Distribution:
        return self._marginal(name)

    def log_normaliser(self) -> Array:
        return np.broadcast_to(self.product.log({}, np.arange(self.size)), self.size)


class Blended(Solved):
    """A mixture prior: the posterior mixes those of the components, each weighted by its evidence."""

    def __init__(self, product: UnnormalisedPosterior, name: str, formulas: bool) -> None:
        super().__init__(product)
        shares, scalar_priors = zip(*product.joint.scalar_priors[name].parts, strict=True)
        self.parts: Sequence[Posterior] = [
            solve(product.believing(name, scalar_prior), formulas) for scalar_prior in scalar_priors
        ]
        logs = np.log(shares)[:, None] + [part.log_normaliser() for part in self.parts]
        self._log_normaliser, self.weights = shares_of(logs)

    def _free(self, name: str) -> Distribution:
        return Blend.of([part.marginal(name) for part in self.parts], self.weights)

    def log_normaliser(self) -> Array:
        return self._log_normaliser

    def failures(self) -> Array:
        failed = np.array([part.failures() != "" for part in self.parts]) & (self.weights != 0)
        return _by_normaliser(self._log_normaliser, failed.any(axis=0))

    def diagnostics(self) -> dict[str, Array]:
        errors = np.array([part.diagnostics().get("error", np.zeros(self.size)) for part in self.parts])
        return {"error": np.where(self.weights == 0, 0, errors).max(axis=0)} if errors.any() else {}

    def _free_points(self) -> Points:
        rules = [part.parameter_points() for part in self.parts]
        weights = [
            np.where(share == 0, 0, share * rule.weights) for share, rule in zip(self.weights, rules, strict=True)
        ]
        remote = [np.broadcast_to(rule.remote, own.shape) for rule, own in zip(rules, weights, strict=True)]
        params = {name: np.concatenate([rule.params[name] for rule in rules]) for name in self.joint.scalar_priors}
        return Points(params, np.concatenate(weights), np.concatenate(remote))


class Summed(Solved):
    """A parameter with finitely many values."""

    def __init__(self, product: UnnormalisedPosterior, name: str, formulas: bool) -> None:
        super().__init__(product)
        values, masses = product.joint.law(name).atoms()
        self._name, self._values = name, values[masses > 0, None]
        self._rest = solve(self.given(name, self._values), formulas) if len(product.joint.scalar_priors) > 1 else None
        if self._rest is None:
            logs = product.model.log_likelihood(product.statistic, {**product.joint.fixed, name: self._values})
        else:
            logs = self._rest.log_normaliser().reshape(-1, self.size)
        self._log_normaliser, self._weights = shares_of(np.log(masses[masses > 0, None]) + logs)

    def _free(self, name: str) -> Distribution:
        if self._rest is None or name == self._name:
            return Atoms(self._values, self._weights)
        inner = self._rest.marginal(name)
        if inner.discrete:
            values, masses = (part.reshape(-1, *self._weights.shape) for part in inner.atoms())
            masses = np.where(self._weights == 0, 0, masses * self._weights)
            return Atoms(np.nan_to_num(values).reshape(-1, self.size), masses.reshape(-1, self.size))
        return Mixture(reshape(inner, (-1, self.size)), self._weights)

    def log_normaliser(self) -> Array:
        return self._log_normaliser

    def failures(self) -> Array:
        failed = np.zeros(self._weights.shape, dtype=bool) if self._rest is None else self._rest.failures() != ""
        return _by_normaliser(self._log_normaliser, (failed.reshape(-1, self.size) & (self._weights != 0)).any(axis=0))

    def _free_points(self) -> Points:
        if self._rest is None:
            return super()._free_points()
        params, weights, remote = self._rest.parameter_points()
        whole = (len(weights), self._rest.size)
        shares = np.broadcast_to(self._weights.ravel(), whole)
        weights, remote = np.where(shares == 0, 0, weights * shares), np.broadcast_to(remote, whole)
        folded = {name: values.reshape(-1, self.size) for name, values in params.items()}
        return Points(folded, weights.reshape(-1, self.size), remote.reshape(-1, self.size))


class _Continuous(Solved):
    """One or two unknown numbers. Two are the marginal of the last, and the first given it."""

    formulas = True

    @property
    def _names(self) -> list[str]:
        return list(self.joint.scalar_priors)

    def first_given(self, values: Array) -> Distribution:
        """The posterior of the first at each of `values`, (m, size), of the last."""
        first, last = self._names
        with np.errstate(all="ignore"):
            return reshape(solve(self.given(last, values), self.formulas).marginal(first), (-1, self.size))

    def _free_points(self) -> Points:
        if self.only_number:
            return super()._free_points()
        (first, last), (scores, weights) = self._names, normal_lattice()
        outer = self.marginal(last).at_score(scores[:, :1])
        step = max(_MOST_INNER_NUMBERS // self.size, 1)
        inner = [
            self.first_given(outer[at : at + step]).at_score(scores[at : at + step, 1:])
            for at in range(0, len(outer), step)
        ]
        return Points({first: np.concatenate(inner), last: outer}, weights[:, None])


class Integrated(_Continuous):
    """Each marginal by adaptive quadrature, with any other parameter integrated out at every node."""

    def __init__(self, product: UnnormalisedPosterior, formulas: bool) -> None:
        super().__init__(product)
        self.formulas = formulas
        self.conjugate = formulas and prior_kernel(product.joint) is not None
        self._laws: dict[str, Tabulated] = {}

    def _law(self, name: str) -> Tabulated:
        if name not in self._laws:
            with np.errstate(all="ignore"):
                product = self.product
                kinks = product.model.kinks(product.statistic) if name == "theta" else None
                density = marginal_density(product, name, self.formulas)
                law = self._laws[name] = Tabulated(density, product.guesses(name), kinks, self.joint.opaque)
                if not self.conjugate and len(self.joint.scalar_priors) > 1:
                    inner = solve(self.given(name, law.quantile(np.array([[0.01], [0.5], [0.99]]))), self.formulas)
                    law.add_error(inner.diagnostics().get("error", np.zeros(inner.size)).reshape(3, -1).max(axis=0))
        return self._laws[name]

    @property
    def _any_law(self) -> Tabulated:
        return next(iter(self._laws.values())) if self._laws else self._law(self._names[self.conjugate])

    @cached_property
    def outer_nodes(self) -> Nodes:
        return self._law(self._names[1]).coarse_nodes()

    def _free(self, name: str) -> Distribution:
        if not self.conjugate or name != "theta":
            return self._law(name)
        values, weights, _ = self.outer_nodes
        # Far out, θ's spread is in proportion to the other parameter if θ's prior is improper.
        return Mixture(
            self.first_given(values), weights, self.sd_moments if self.joint.scalar_priors[name].law is None else np.inf
        )

    @property
    def sd_moments(self) -> Array:
        return self._law(self._names[1]).moments

    def log_normaliser(self) -> Array:
        return self._any_law.log_integral

    def failures(self) -> Array:
        return _by_normaliser(self.log_normaliser(), ~(self.diagnostics()["error"] < WORST_ERROR))

    def diagnostics(self) -> dict[str, Array]:
        return {"error": np.max([law.error for law in (self._any_law, *self._laws.values())], axis=0)}


def sd_power(joint: Independent) -> float | None:
    """a, if this is a normal sample with the prior sd^a that is flat in θ."""
    if not isinstance(joint.model, Normal) or len(joint.scalar_priors) < 2 or prior_kernel(joint) != (0, 0):
        return None
    kernel = joint.scalar_priors["sd"].kernels.get("gamma")
    return float(kernel.first) if kernel and not kernel.second else None


class NormalSample(_Continuous):
    """Under the prior sd^a, with S = Σ(x − x̄)² and ν = n − 2 − a: sd is √(S/χ²_ν), and θ is x̄ + √(S/(nν))·t_ν."""

    def __init__(self, product: UnnormalisedPosterior) -> None:
        super().__init__(product)
        power, self.n = sd_power(product.joint), product.model.n_values
        assert power is not None
        self._df = self.n - 2 - power
        self._improper = (product.statistic[:, 1] == 0) | (self._df <= 0)
        self._mean, self._rms = np.where(self._improper, np.nan, product.statistic.T)

    def student(self, stretch: float = 1.0) -> families.StudentT:
        return families.StudentT(self._mean, stretch * self._rms / np.sqrt(abs(self._df) or 1), self._df)

    def _free(self, name: str) -> Distribution:
        return self.student() if name == "theta" else families.InverseChi(self._df, np.sqrt(self.n) * self._rms)

    @np.errstate(all="ignore")
    def log_normaliser(self) -> Array:
        sd = self.marginal("sd").mode()
        logs = marginal_density(self.product, "sd").log_density(sd[None], np.arange(self.size))[0]
        return np.where(self._improper, np.inf, logs - self.marginal("sd").log_pdf(sd))

    def failures(self) -> Array:
        return reasons({IMPROPER: self._improper})
