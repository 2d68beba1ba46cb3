"""A user's function as a prior."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.functions import Function, UserFunction
from riskstudy.core.randomness import seeded
from riskstudy.core.types import Array, Limit, Params
from riskstudy.models.base import Model
from riskstudy.models.batches import blaming, flattened, one_each
from riskstudy.models.noise import Noise
from riskstudy.priors.base import Prior
from riskstudy.priors.joint import Independent, Joint
from riskstudy.priors.scalar import ScalarPrior


class CustomPrior(Prior):
    """Your own log density, up to a constant. Other options reach it as keywords.

    A function of one number is normalised by quadrature, and is proper if that finds a finite integral. One that
    names all of a model's several parameters is their joint density.
    """

    wraps_function: ClassVar[bool] = True

    function: Function
    options: dict[str, Any] = {}  # noqa: RUF012
    vectorized: bool = False
    """It takes a batch of values, and returns one log density for each."""
    low: Limit | None = None
    """The lower end. By default it is that of the parameter's range."""
    high: Limit | None = None
    """The upper end, likewise."""
    whole_vector: bool = False
    """It is the joint density of a vector θ, and not that of each coordinate."""
    sampler: Function | None = None
    """A function of `rng` that returns one draw: for a joint density, a table of the parameters, which Bayes risk
    then needs. One number is drawn from its density without it."""

    def __hash__(self) -> int:
        return hash(self.function.name)

    def _options_of(self, function: UserFunction) -> dict[str, Any]:
        """Those that it names, and for the density any that the sampler does not."""
        rest = [
            name
            for name in self.options
            if function is self.function and not (self.sampler and self.sampler.names(name))
        ]
        return {name: value for name, value in self.options.items() if function.names(name) or name in rest}

    def _evaluate(self, call: Callable[..., Any], params: Params, shape: tuple[int, ...]) -> Array:
        def run() -> Array:
            return one_each(lambda _, **values: call(**values), np.zeros(1), params, self.vectorized)

        with np.errstate(all="ignore"):
            return np.reshape(blaming(self.function, run), shape)

    def _draws(self, each_rng: Any, count: int) -> list[Any]:
        sampler = self.sampler
        assert sampler is not None
        sampler.check_call(0, self._options_of(sampler), offered=("rng",))
        call = partial(sampler.call, **self._options_of(sampler))

        def run(rngs: Iterable[Any]) -> list[Any]:
            return [call() if rng is None else call(rng=rng) for rng in rngs]

        return list(blaming(sampler, lambda: seeded(sampler, each_rng, "prior", count, run)))

    def scalar_prior(self, model: Model, name: str, low: float, high: float) -> ScalarPrior:
        options = self._options_of(self.function)
        if self.function.names("rng"):
            raise InputError(
                f'{self.function!r} takes "rng", but a prior is a log density of one value. Give that under "use", '
                'and a function that draws under "sampler".'
            )
        self.function.check_call(1, options)
        low, high = low if self.low is None else self.low, high if self.high is None else self.high
        if not low < high:
            raise InputError(f"low = {low:g} is not below high = {high:g}. Swap them, or widen the range.")

        def log_density(x: Array) -> Array:
            return self._evaluate(lambda x: self.function.call(x, **options), {"x": np.ravel(x)}, np.shape(x))

        def draw(rng: np.random.Generator, size: tuple[int, ...]) -> Array:
            seed = int(rng.integers(2**63))

            def each_rng(stream: str) -> Callable[[int], np.random.Generator]:
                own = np.random.default_rng([seed, len(stream)])
                return lambda row: own

            draws = self._draws(each_rng, int(np.prod(size)))
            return np.asarray(
                blaming(self.sampler or self.function, lambda: np.array(draws, dtype=float).reshape(size))
            )

        scalar_prior = ScalarPrior.numerical(log_density, low, high, opaque=True)
        if self.sampler is None:
            return scalar_prior
        _check_sampler(scalar_prior, draw(np.random.default_rng(0), (2000,)), self.sampler)
        return replace(scalar_prior, draw=draw)

    def joint(self, model: Model) -> Joint:
        names = list(model.parameters)
        if not self.whole_vector and not (len(names) > 1 and all(map(self.function.names, names))):
            return super().joint(model)
        by_name = all(map(self.function.names, names))
        self.function.check_call(0 if by_name else 1, self._options_of(self.function), offered=names)
        scalar_priors = {
            name: ScalarPrior(own.low, own.high, np.zeros_like, opaque=True) for name, own in model.parameters.items()
        }
        return _Coupled(model, scalar_priors, {}, prior=self)


def _check_sampler(scalar_prior: ScalarPrior, draws: Array, sampler: UserFunction) -> None:
    """Kolmogorov's test, at a level (1e-13) that only a sampler for another distribution will fail."""
    if scalar_prior.law is None:
        raise InputError(f"the density is improper, so {sampler!r} cannot be drawing from it. Check its range.")
    gap = abs(scalar_prior.law.cdf(np.sort(draws)) - (np.arange(len(draws)) + 0.5) / len(draws)).max()
    if not gap < 3.9 / np.sqrt(len(draws)):
        raise InputError(
            f"{sampler!r} does not draw from the density: their distribution functions differ by {gap:.2f}. "
            "Correct one, or leave the sampler out."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class _Coupled(Independent):
    """A joint density, on top of flat priors that give the ranges."""

    prior: CustomPrior

    normalised: ClassVar[bool] = False

    @property
    def proper(self) -> bool:
        return self.prior.sampler is not None

    def draw(self, noise: Noise) -> Params:
        if self.prior.sampler is None:
            raise InputError('a joint density needs a sampler to be drawn from. Add sampler = "file.py:name".')

        def make() -> Params:
            draws = self.prior._draws(noise.each_rng, noise.size)
            tables = [draw if isinstance(draw, dict) else {"theta": draw} for draw in draws]
            return {
                name: np.array([table[name] for table in tables], dtype=float).reshape(noise.size, *own.shape)
                for name, own in self.model.parameters.items()
            }

        return dict(noise.shared(self, lambda: blaming(self.prior.sampler or self.prior.function, make)))

    def log_density(self, params: Params) -> Array:
        tails = {name: own.shape for name, own in self.model.parameters.items()}
        flat, shape = flattened(params, tails)
        function, options = self.prior.function, self.prior._options_of(self.prior.function)
        if all(map(function.names, tails)):
            return self.prior._evaluate(partial(function.call, **options), flat, shape)
        return self.prior._evaluate(lambda **values: function.call(*values.values(), **options), flat, shape)
