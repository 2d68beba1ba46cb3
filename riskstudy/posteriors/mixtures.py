"""Posteriors under mixture and discrete priors: those of the components, each weighted by its evidence."""

from collections.abc import Sequence

import numpy as np

from riskstudy.core.types import Array
from riskstudy.distributions.atoms import Atoms
from riskstudy.distributions.base import Distribution
from riskstudy.distributions.mixture import Blend, Mixture
from riskstudy.distributions.views import reshape
from riskstudy.models.protocols import observation_size_of
from riskstudy.numerics.rules import shares_of
from riskstudy.posteriors.base import Points, Posterior, reasons_from_normaliser
from riskstudy.posteriors.unnormalised import FromDensity, Solver, UnnormalisedPosterior


class PointPosterior(FromDensity):
    """Every parameter is fixed."""

    def _free_marginal(self, name: str) -> Distribution:
        return self._marginal(name)

    def log_normaliser(self) -> Array:
        return np.broadcast_to(self.density.log({}, np.arange(self.size)), self.size)


class MixturePosterior(FromDensity):
    """The prior on the parameter `name` is a mixture. `solve` gives the posterior under each of its components."""

    def __init__(self, density: UnnormalisedPosterior, name: str, solve: Solver) -> None:
        super().__init__(density)
        shares, priors = zip(*density.joint.scalar_priors[name].parts, strict=True)
        self.parts: Sequence[Posterior] = [solve(density.with_prior(name, prior)) for prior in priors]
        logs = np.log(shares)[:, None] + [part.log_normaliser() for part in self.parts]
        self._log_normaliser, self.weights = shares_of(logs)

    def _free_marginal(self, name: str) -> Distribution:
        return Blend.of([part.marginal(name) for part in self.parts], self.weights)

    def predictive(self) -> Distribution:
        if observation_size_of(self.joint.model):
            return super().predictive()
        return Blend([part.predictive() for part in self.parts], self.weights)

    def log_normaliser(self) -> Array:
        return self._log_normaliser

    def failures(self) -> Array:
        failed = np.array([part.failures() != "" for part in self.parts]) & (self.weights != 0)
        return reasons_from_normaliser(self._log_normaliser, failed.any(axis=0))

    def diagnostics(self) -> dict[str, Array]:
        errors = np.array([part.diagnostics().get("error", np.zeros(self.size)) for part in self.parts])
        return {"error": np.where(self.weights == 0, 0, errors).max(axis=0)} if errors.any() else {}

    def free_points(self) -> Points:
        rules = [part.parameter_points() for part in self.parts]
        weights = [
            np.where(share == 0, 0, share * rule.weights) for share, rule in zip(self.weights, rules, strict=True)
        ]
        remote = [np.broadcast_to(rule.remote, own.shape) for rule, own in zip(rules, weights, strict=True)]
        params = {name: np.concatenate([rule.params[name] for rule in rules]) for name in self.joint.scalar_priors}
        return Points(params, np.concatenate(weights), np.concatenate(remote))


class DiscretePosterior(FromDensity):
    """The parameter `name` has finitely many values. `solve` gives the posterior of any others at each of them."""

    def __init__(self, density: UnnormalisedPosterior, name: str, solve: Solver) -> None:
        super().__init__(density)
        values, masses = density.joint.law(name).atoms()
        self._name, self._values = name, values[masses > 0, None]
        self._rest = solve(density.given(name, self._values)) if len(density.joint.scalar_priors) > 1 else None
        if self._rest is None:
            logs = density.log_likelihood({name: self._values}, np.arange(self.size))
        else:
            logs = self._rest.log_normaliser().reshape(-1, self.size)
        self._log_normaliser, self._weights = shares_of(np.log(masses[masses > 0, None]) + logs)

    def _free_marginal(self, name: str) -> Distribution:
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
        matters = failed.reshape(-1, self.size) & (self._weights != 0)
        return reasons_from_normaliser(self._log_normaliser, matters.any(axis=0))

    def free_points(self) -> Points:
        if self._rest is None:
            return super().free_points()
        params, weights, remote = self._rest.parameter_points()
        whole = (len(weights), self._rest.size)
        shares = np.broadcast_to(self._weights.ravel(), whole)
        weights, remote = np.where(shares == 0, 0, weights * shares), np.broadcast_to(remote, whole)
        folded = {name: values.reshape(-1, self.size) for name, values in params.items()}
        return Points(folded, weights.reshape(-1, self.size), remote.reshape(-1, self.size))
