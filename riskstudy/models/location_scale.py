"""Location and scale families built on any continuous scipy.stats distribution."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import scipy
from pydantic import ConfigDict, PositiveInt, model_validator

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.distributions.base import Values
from riskstudy.distributions.named import Named
from riskstudy.models.noise import Noise, Variate
from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import HasInformation, HasNewObservation, NaturalParameters
from riskstudy.models.shifts import Shifts, shifts_of
from riskstudy.models.sums import log_density_sum
from riskstudy.numerics.peaks import highest_of_rows
from riskstudy.numerics.rules import total
from riskstudy.numerics.unconstrain import UnconstrainedDensity, UnconstrainingTransform

_MOST_GUESSES = 64
_MOST_KINKS = 2000
_CHUNK = 2048
_GENTLE_EDGE = 3
"""A density that rises from an edge as this power of the distance, or a higher one, is smooth enough for a grid."""


class _LocationOrScale(HasInformation, HasNewObservation):
    """What the two kinds share. Options beside `family` and `n` go to scipy.stats."""

    model_config = ConfigDict(extra="allow")
    role: ClassVar[str]
    """The scipy.stats option that θ stands for."""

    family: str
    """A name in scipy.stats, such as "cauchy", "t", "laplace" or "gamma". Give its shape options beside it, or
    both in one table: { name = "chi2", df = 3 }."""
    n: PositiveInt
    """The sample size."""

    def __init__(self, /, *unnamed: Any, **options: Any) -> None:
        if isinstance(table := options.get("family"), Mapping) and "name" in table:
            options |= {"family" if key == "name" else key: value for key, value in table.items()}
        super().__init__(*unnamed, **options)

    @model_validator(mode="after")
    def _known_family(self) -> Self:
        if self.role in (self.model_extra or {}):
            raise InputError(f'"{self.role}" is θ here. Leave it out, and give theta in [truth].')
        _ = self._law
        return self

    @cached_property
    def _law(self) -> Named:
        return Named.of(self.family, self.model_extra or {})

    def spec(self) -> dict[str, Any]:
        return super().spec() | dict(sorted((self.model_extra or {}).items()))

    @property
    def n_values(self) -> int:
        return self.n

    def _noise(self, noise: Noise, width: int | None) -> Array:
        standard = Named(self._law.standard)
        name = f"{standard.name} {sorted(standard.standard.kwds.items())}"
        return noise.of(Variate(name, width, standard.draw, standard.quantile, log_pdf=standard.log_pdf))

    def draw_batch(self, noise: Noise, params: Params) -> Array:
        return self._place(self._noise(noise, self.n), np.asarray(params["theta"])[..., None])

    def draw_observation(self, noise: Noise, params: Params) -> Array:
        return self._place(self._noise(noise, None), params["theta"])

    @abstractmethod
    def _place(self, z: Array, theta: Values) -> Array: ...

    def observation(self, params: Params) -> Named:
        return replace(self._law, **{self.role: params["theta"]})

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        law = self.observation(params)
        return log_density_sum(Named(law.standard), statistic, law.loc, law.scale)

    def _spread_out(self, statistic: Array) -> Array:
        """The observations in rising order, (at most 64, batch), evenly thinned if there are more."""
        places = np.linspace(0, self.n - 1, min(self.n, _MOST_GUESSES)).round().astype(int)
        return np.asarray(np.sort(statistic, axis=1).T[places])

    @cached_property
    def _ends(self) -> list[tuple[float, float]]:
        """Each finite end of the standard density, and the power of the distance to it that the density goes as."""
        standard = Named(self._law.standard)
        low, high = map(float, standard.support())
        powers = UnconstrainedDensity(
            lambda z, rows: standard.log_pdf(z), UnconstrainingTransform(low, high), 1, reach=1e12
        ).powers[:, 0]
        return [(end, power) for end, power in zip((low, high), powers, strict=True) if np.isfinite(end)]

    @property
    def _moving_ends(self) -> list[tuple[float, float]]:
        return [(end, power) for end, power in self._ends if self.role == "loc" or end != 0]

    @cached_property
    def _standard_information(self) -> float:
        """E[score²] for one observation at loc = 0 and scale = 1."""
        invariant = "flat" if self.role == "loc" else "scale_invariant"
        if any(power <= 1.001 for _, power in self._moving_ends) or self._spiked:
            raise InputError(
                f"this {self.config_name()} model has no Fisher information: the {self.family} density has an edge "
                f'that moves with θ. Its non-informative prior is "{invariant}".'
            )
        standard = Named(self._law.standard)
        low, high = standard.support()
        spread = standard.quantile(0.6) - standard.quantile(0.4)

        def squared_score(u: float) -> float:
            z = standard.quantile(u)
            step = 1e-6 * min(spread + abs(z), z - low, high - z)
            slope = (standard.log_pdf(z + step) - standard.log_pdf(z - step)) / (2 * step)
            return float(np.square(slope if self.role == "loc" else 1 + z * slope))

        halves = (
            scipy.integrate.quad(squared_score, *ends, epsrel=1e-7, full_output=1) for ends in ((0, 0.5), (0.5, 1))
        )
        return float(sum(half[0] for half in halves))

    @cached_property
    def _spiked(self) -> bool:
        """Whether the density is infinite at a point that moves with θ."""
        inside = self.role == "loc" and Named(self._law.standard).log_pdf(0.0) == np.inf
        return bool(inside) or any(power < -1e-3 for _, power in self._moving_ends)

    @property
    def shifts(self) -> Shifts | None:
        """The family as a sample of shifts, unless an edge that moves with θ is sharp enough to cut posteriors off."""
        if self._spiked or any(power < _GENTLE_EDGE for _, power in self._moving_ends):
            return None
        return shifts_of(self.family, self.role == "scale", **self.model_extra or {})

    def jeffreys(self, name: str, jointly: bool) -> NaturalParameters:
        _ = self._standard_information
        return NaturalParameters(0 if self.role == "loc" else -1, 0)

    def mle(self, statistic: Array) -> dict[str, Array]:
        if self._spiked:
            raise InputError(
                f"this model has no MLE: the {self.family} density is unbounded, and so is the likelihood."
            )
        if (known := self._known_mle(statistic)) is not None:
            return {"theta": known}
        parts = [self._search(statistic[start : start + _CHUNK]) for start in range(0, len(statistic), _CHUNK)]
        return {"theta": np.concatenate([np.empty(0), *parts])}

    @abstractmethod
    def _known_mle(self, statistic: Array) -> Array | None: ...

    @abstractmethod
    def _search(self, statistic: Array) -> Array: ...


class Location(_LocationOrScale):
    """n observations θ + Z, where Z has any continuous scipy.stats distribution.

    Give the family's shape options, and any `scale`, beside its name. The MLE is the highest of the
    likelihood's peaks, or the middle of a flat top. No statistic smaller than the sample is used.
    """

    role: ClassVar[str] = "loc"

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter()}

    def _place(self, z: Array, theta: Values) -> Array:
        return np.asarray((z if self._law.scale == 1 else self._law.scale * z) + theta)

    def information(self, params: Params) -> Array:
        return np.full(np.shape(params["theta"]), self.n * self._standard_information / self._law.scale**2)

    def bounds(self, statistic: Array, name: str) -> tuple[Values, Values]:
        low, high = self._law.support()
        least = statistic.max(axis=1) - high if np.isfinite(high) else -np.inf
        return least, statistic.min(axis=1) - low if np.isfinite(low) else np.inf

    @cached_property
    def _landmarks(self) -> tuple[float, Array]:
        """The family's mode, and quantiles that span it."""
        symmetric = self._law.name in ("cauchy", "t", "laplace", "logistic", "norm")
        spanning = self._law.quantile(np.array([1e-9, 1e-4, 0.02, 0.16, 0.5, 0.84, 0.98, 1 - 1e-4, 1 - 1e-9]))
        return 0.0 if symmetric else float(self._law.mode()), spanning

    def guesses(self, statistic: Array) -> dict[str, Array]:
        if self._law.name in ("logistic", "norm", "laplace"):  # These are log-concave, and so have one peak.
            return {"theta": total(statistic.T)[None] / self.n}
        points = self._spread_out(statistic) - self._landmarks[0]
        if self._ends:
            line = UnconstrainingTransform(*self.bounds(statistic, "theta"))
            inside = line.from_line(np.zeros(len(statistic)) + (0 if all(line.finite) else np.log(self._law.scale)))
            points = np.vstack([points, inside])
        return {"theta": points}

    def kinks(self, statistic: Array) -> Array | None:
        return statistic.T if self._law.name == "laplace" and self.n <= _MOST_KINKS else None

    def explaining(self, observation: Array) -> list[Array]:
        # A cut within rounding of an end would put a node on the end, where the density may be infinite.
        ends = [end for end in self._law.support() if np.isfinite(end)]
        inside = [z for z in self._landmarks[1] if all(abs(z - end) > 1e-8 * self._law.scale for end in ends)]
        return [observation - offset for offset in (*inside, *ends)]

    def _known_mle(self, statistic: Array) -> Array | None:
        match self._law.name:
            case "norm":
                return np.asarray(statistic.mean(axis=1))
            case "laplace":
                return np.asarray(np.median(statistic, axis=1))
            case "expon":
                return np.asarray(statistic.min(axis=1))
            case "uniform":
                least, most = self.bounds(statistic, "theta")
                return np.where(least <= most, (least + most) / 2, np.nan)
        return None

    def _search(self, statistic: Array) -> Array:
        """Each peak lies between the observations, less the family's mode. Those and points between them show it."""
        points = self._spread_out(statistic) - self._landmarks[0]
        cuts = 4 if self.n <= 12 else 2
        between = points[:-1, None] + np.diff(points, axis=0)[:, None] * (np.arange(cuts) / cuts)[:, None]
        reach = np.ptp(self._landmarks[1][[2, -3]])
        grid = np.vstack([points[0] - reach, between.reshape(-1, len(statistic)), points[-1], points[-1] + reach])
        if self._ends:
            least, most = self.bounds(statistic, "theta")
            grid = np.sort(np.vstack([np.clip(grid, least, most), self.guesses(statistic)["theta"][-1]]), axis=0)
        return highest_of_rows(lambda theta, rows: self.log_likelihood(statistic[rows], {"theta": theta}), grid)


class Scale(_LocationOrScale):
    """n observations θ·Z, where Z has any continuous scipy.stats distribution.

    Give the family's shape options, and any known `loc`, beside its name. No statistic smaller than the sample is used.
    """

    role: ClassVar[str] = "scale"

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter(low=0)}

    def _place(self, z: Array, theta: Values) -> Array:
        return np.asarray(theta * z + self._law.loc if self._law.loc else theta * z)

    def information(self, params: Params) -> Array:
        return np.asarray(self.n * self._standard_information / np.square(params["theta"]))

    def bounds(self, statistic: Array, name: str) -> tuple[Values, Values]:
        least: Values = 0.0
        most: Values = np.inf
        extremes = statistic.min(axis=1) - self._law.loc, statistic.max(axis=1) - self._law.loc
        for side, end, extreme in zip((-1, 1), Named(self._law.standard).support(), extremes, strict=True):
            if end and np.isfinite(end):
                least, most = (np.maximum(least, extreme / end), most) if side * end > 0 else (least, extreme / end)
        return least, most

    @cached_property
    def _typical(self) -> float:
        return float(np.mean(abs(Named(self._law.standard).quantile(np.array([0.3, 0.7])))))

    def guesses(self, statistic: Array) -> dict[str, Array]:
        sizes = np.sort(abs(statistic - self._law.loc), axis=1).T[[self.n // 2, -1]] / self._typical
        least, most = self.bounds(statistic, "theta")
        inside = np.where(np.isfinite(most), (least + most) / 2, least + sizes[0])
        return {"theta": np.vstack([sizes, inside])}

    def explaining(self, observation: Array) -> list[Array]:
        size = abs(observation - self._law.loc)
        multiples = [self._typical * 4.0**power for power in range(-2, 4)] + [abs(end) for end, _ in self._moving_ends]
        return [size / multiple for multiple in multiples]

    def _known_mle(self, statistic: Array) -> Array | None:
        centered = statistic - self._law.loc
        match self._law.name:
            case "norm":
                return np.asarray(np.sqrt(np.square(centered).mean(axis=1)))
            case "laplace":
                return np.asarray(abs(centered).mean(axis=1))
        return None

    def _search(self, statistic: Array) -> Array:
        """On a grid in log θ that runs well beyond the sizes of the observations."""
        with np.errstate(divide="ignore"):
            sizes = np.log(np.maximum(abs(statistic - self._law.loc), 1e-300) / self._typical)
            least, most = self.bounds(statistic, "theta")
            first, last = (
                np.maximum(sizes.min(axis=1) - 4, np.log(least)),
                np.minimum(sizes.max(axis=1) + 6, np.log(most)),
            )

        def value(logs: Array, rows: Array) -> Array:
            ends = (np.broadcast_to(end, len(statistic))[rows] for end in (least, most))
            return np.asarray(
                np.clip(np.exp(logs), *(end * (1 + nudge) for end, nudge in zip(ends, (4e-16, -4e-16), strict=True)))
            )

        def height(logs: Array, rows: Array) -> Array:
            return self.log_likelihood(statistic[rows], {"theta": value(logs, rows)})

        return value(highest_of_rows(height, np.linspace(first, last, 25)), np.arange(len(statistic)))
