"""What a model may offer beyond its draws. It subclasses each of these that it can honour, and no others.

Code that needs one asks for it with `HasLikelihood.of(model)`, which gives a clear error if it is lacking. Code that
can do without uses `isinstance`, or the functions at the end, which give None for a model that has no such structure.
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.distributions.base import Distribution, Values
from riskstudy.distributions.counts import Count
from riskstudy.distributions.families import Normal
from riskstudy.models.base import Model
from riskstudy.models.counting import draw_counts, likely_counts
from riskstudy.models.fitting import guesses_from_data, numerical_mle
from riskstudy.models.noise import Noise
from riskstudy.models.sphere import Sphere

Conjugacy: TypeAlias = Literal["normal", "beta", "gamma", "pareto"]


class NaturalParameters(NamedTuple):
    """A function of θ in a two-parameter exponential family. Multiplying two of them adds their fields.

    normal: exp(upward·θ − downward·θ²/2), so they are precision·mean and the precision.
    beta: θ^upward·(1 − θ)^downward, as for successes and failures.
    gamma: θ^upward·exp(−downward·θ), so they are shape − 1 and the rate.
    pareto: θ^upward, above the least θ that the data allow.
    """

    upward: Values
    """The coefficient of θ or of log θ: the larger it is, the larger θ is likely to be."""
    downward: Values
    """The coefficient of the term that holds θ back."""


class _Protocol(Model):
    _offers: ClassVar[str]
    """What a model lacks without it, in the words of an error message."""

    @classmethod
    def of(cls, model: Model) -> Self:
        """`model` itself if it follows this protocol, and otherwise an `InputError` that says what it lacks."""
        if isinstance(model, cls):
            return model
        raise model._lacks(cls.__name__, cls._offers)


class HasLikelihood(_Protocol):
    """A model with a density, and so with an MLE, posteriors and Bayes rules. Only `log_likelihood` is needed."""

    _offers: ClassVar[str] = "likelihood"

    @abstractmethod
    def log_likelihood(self, statistic: Any, params: Params) -> Array:
        """The log density of each data set of a batch, less `log_remainder`.

        Each of `params` is one value or a batch, and may have more axes in front of the batch, as has the result.
        """

    def mle(self, statistic: Any) -> dict[str, Array]:
        """The maximum likelihood estimate of each parameter. By default it is found by a numerical search."""
        return numerical_mle(self.log_likelihood, self.parameters, self.guesses(statistic), statistic)

    def require_mle(self) -> None:
        """Raise an `InputError` that says why, if under these options no data set has a unique MLE."""

    @property
    def why_no_mle(self) -> str | None:
        """If at every θ some data sets have no MLE, as under separation: the reason. `mle` is NaN for those alone,
        and their likelihood is positive and does not fall along some ray."""
        return None

    def rough_log_likelihood(self, statistic: Any, params: Params) -> Array:
        """`log_likelihood` to within about 0.001, for importance weights, if there is a quicker way to that."""
        return self.log_likelihood(statistic, params)

    def guesses(self, statistic: Any) -> dict[str, Array]:
        """Values of the parameters, (guesses, batch), one of which is near each peak of the likelihood."""
        if type(self).mle is HasLikelihood.mle:
            return guesses_from_data(self.parameters, statistic)
        return {name: value[None] for name, value in self.mle(statistic).items()}

    def log_remainder(self, data: Any) -> Values:
        """The part of the data's log density that no parameter enters and the statistic does not fix."""
        return 0.0

    def bounds(self, statistic: Any, name: str) -> tuple[Values, Values]:
        """The range of a parameter outside which the likelihood is zero."""
        return self.parameters[name].low, self.parameters[name].high

    def kinks(self, statistic: Any) -> Array | None:
        """Values of θ, (kinks, batch), at which the likelihood is not smooth, if there are any."""
        return None


class HasInformation(HasLikelihood):
    """A model with Fisher information, and so with standard errors, Wald intervals and Jeffreys's prior."""

    _offers: ClassVar[str] = "Fisher information"

    @abstractmethod
    def information(self, params: Params) -> Array:
        """The Fisher information in one data set.

        It is a number for one scalar parameter, and otherwise a matrix over the coordinates of all the parameters,
        on the last two axes.
        """

    def conditional_information(self, statistic: Any, params: Params) -> Array:
        """The information given what is ancillary in each data set, such as a random design, for standard errors."""
        return self.information(params)

    def jeffreys(self, name: str, jointly: bool) -> NaturalParameters | None:
        """Powers of θ and of 1 − θ that are proportional to Jeffreys's prior for one parameter, if there are any.

        It is the factor of √det I if `jointly`, and else the root of the parameter's own information.
        """
        return None


class HasDerivatives(HasLikelihood):
    """A model that differentiates its log-likelihood, which makes the search for a posterior's peak quicker."""

    _offers: ClassVar[str] = "derivatives of its likelihood"

    @abstractmethod
    def derivatives(self, statistic: Any, params: Params) -> tuple[Array, Array]:
        """The gradient (batch, p) and Hessian (batch, p, p) of `log_likelihood` in θ, with p = 1 for a number.

        Each of `params` is one value or a batch.
        """


class HasUnbiasedMle(HasLikelihood):
    """A model whose MLE of θ is unbiased, with a variance quadratic in θ. Rules linear in it have exact risks."""

    _offers: ClassVar[str] = "unbiased MLE"
    mle_is_sample_mean: ClassVar[bool] = False
    """Whether it is the mean of the observations, so that `sample_mean` needs only the statistic."""

    @abstractmethod
    def mle_variance(self, theta: Array) -> Array | None:
        """The variance of each coordinate of the MLE, or None under options that leave it unknown."""

    @property
    def mle_is_normal(self) -> bool:
        """Whether the MLE is exactly normal."""
        return False


class HasConjugatePrior(HasLikelihood):
    """A model whose likelihood in θ lies in an exponential family, so that some posteriors have a closed form."""

    _offers: ClassVar[str] = "conjugate priors"
    conjugacy: ClassVar[Conjugacy]
    """The name of that family."""

    @abstractmethod
    def kernel(self, statistic: Any, given: Params) -> NaturalParameters:
        """The likelihood of θ as a member of the family, given the other parameters."""


class HasIndependentCoordinates(HasLikelihood):
    """A model in which each coordinate of θ has data of its own, so that its posterior can be found by itself."""

    _offers: ClassVar[str] = "independent coordinates"

    @abstractmethod
    def by_coordinate(self, statistic: Any) -> tuple[HasLikelihood, Any]:
        """The model of one coordinate, and a batch of its statistics: those of the first data set, then the next."""


class HasNewObservation(_Protocol):
    """A model that knows the distribution of one more observation, which can then be the target of predictions."""

    _offers: ClassVar[str] = "formula for a new observation"

    @abstractmethod
    def observation(self, params: Params) -> Distribution:
        """The distribution of a new observation."""

    @property
    def observation_size(self) -> int | None:
        """The number of coordinates of one observation, or None for a number."""
        return None

    def draw_observation(self, noise: Noise, params: Params) -> Array:
        """A new observation for each data set. Pass noise that is independent of the data's."""
        law = self.observation(params)
        if isinstance(law, Normal):
            return law.at_score(noise.normal(self.observation_size))
        return law.quantile(noise.uniform(self.observation_size))

    def predictive(self, theta: Distribution, given: Params) -> Distribution | None:
        """The distribution of a new observation when θ has this one, if there is a formula. `given` has the rest."""
        return None

    def explaining(self, observation: Array) -> list[Array]:
        """Values of a scalar θ at which to cut an integral over θ of this observation's density."""
        return []


class HasSufficientStatistic(_Protocol):
    """A model that draws a sufficient statistic first, and the observations given it only if a rule reads them.

    It gives these three methods in place of `draw`. Rules that read the statistic alone then skip most of the work,
    and still see the same data sets as the rest.
    """

    _offers: ClassVar[str] = "sufficient statistic"

    @abstractmethod
    def draw_statistic(self, noise: Noise, params: Params) -> Any:
        """The statistics of `noise.size` data sets, under one value of `params` or one for each."""

    @abstractmethod
    def complete(self, statistic: Any, noise: Noise, params: Params) -> Any:
        """The observations, drawn given their statistic."""

    @abstractmethod
    def statistic(self, data: Any) -> Any:
        """The statistics of a batch of data sets."""


class HasCountStatistic(_Protocol):
    """A model whose statistic is one count 0, 1, 2…, so that a rule is run once for each distinct count."""

    _offers: ClassVar[str] = "count for its statistic"

    @property
    @abstractmethod
    def largest_count(self) -> float:
        """The largest value of the count, which may be infinite."""

    @abstractmethod
    def count_law(self, theta: Values) -> Count:
        """The distribution of the count."""

    def draw_statistic(self, noise: Noise, params: Params) -> Array:
        return draw_counts(self.count_law(params["theta"]), noise.uniform())

    def outcomes(self, params: Params) -> tuple[Array, Array]:
        """Consecutive counts that hold all but a negligible tail, and their probabilities."""
        law = self.count_law(params["theta"])
        values = likely_counts(law)
        probabilities = law.mass(values)
        return values, probabilities / probabilities.sum()


class HasNormalNoise(_Protocol):
    """A model whose data are a vector θ plus independent normal noise, which the shrinkage rules assume.

    If the sds are equal it is symmetric under rotations, and a rule that is too needs only two numbers a data set.
    """

    _offers: ClassVar[str] = "normal noise"

    @property
    @abstractmethod
    def noise_sds(self) -> Array:
        """The sd of each coordinate."""

    @cached_property
    def sphere(self) -> Sphere | None:
        """The geometry of the data, if the noise is the same in all directions."""
        sds = self.noise_sds
        return Sphere(len(sds), float(sds[0])) if (sds == sds[0]).all() else None

    def draw_batch(self, noise: Noise, params: Params) -> Array:
        theta = np.asarray(params["theta"], dtype=float)
        if sphere := self.sphere:
            return sphere.draw(noise, theta)
        errors: Array = noise.shared(self, lambda: self.noise_sds * noise.normal(len(self.noise_sds)))
        return np.asarray(theta + errors)


class HasNormalSample(HasConjugatePrior):
    """A model of n observations from N(θ, sd²), for which the t distribution gives closed forms if sd is unknown."""

    _offers: ClassVar[str] = "normal sample"

    @property
    @abstractmethod
    def normal_sample_size(self) -> int | None:
        """n, if `sd` is a parameter and the statistic is the mean and the root mean square about it. Else None."""


def normal_sample_size_of(model: Model) -> int | None:
    """The sample size, if the data are a normal sample whose mean and sd are both unknown."""
    return model.normal_sample_size if isinstance(model, HasNormalSample) else None


def conjugacy_of(model: Model) -> Conjugacy | None:
    """The exponential family of the likelihood in θ, if it has one."""
    return model.conjugacy if isinstance(model, HasConjugatePrior) else None


def largest_count_of(model: Model) -> float | None:
    """The largest value of the statistic, if that is one count."""
    return model.largest_count if isinstance(model, HasCountStatistic) else None


def noise_sds_of(model: Model) -> Array | None:
    """The sd of each coordinate, if the data are θ plus independent normal noise."""
    return model.noise_sds if isinstance(model, HasNormalNoise) else None


def sphere_of(model: Model) -> Sphere | None:
    """The geometry of the data, if they are θ plus normal noise that is the same in all directions."""
    return model.sphere if isinstance(model, HasNormalNoise) else None


def mle_variance_of(model: Model, theta: Array) -> Array | None:
    """The variance of each coordinate of θ's MLE, if that is unbiased with a known variance."""
    return model.mle_variance(theta) if isinstance(model, HasUnbiasedMle) else None


def has_normal_mle(model: Model) -> bool:
    """Whether θ's MLE is unbiased and exactly normal."""
    return isinstance(model, HasUnbiasedMle) and model.mle_is_normal


def observation_size_of(model: Model) -> int | None:
    """The number of coordinates of one observation, if the model says that it is a vector."""
    return model.observation_size if isinstance(model, HasNewObservation) else None
