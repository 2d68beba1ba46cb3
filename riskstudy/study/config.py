"""The keys of a config. Each is checked for its type here, and for its meaning when the study is planned."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Probability
from riskstudy.core.validated import Validated
from riskstudy.engine.samplers.sobol import sobol_count
from riskstudy.engine.scenario import Method
from riskstudy.engine.scoring.measures import MEDIANS, require_extras
from riskstudy.study.limits import MOST_REPLICATIONS
from riskstudy.study.report_options import Names, ReportOptions

LEAST_TIMEOUT = 0.01
Replications = Annotated[int, Field(ge=1, le=MOST_REPLICATIONS)]

SQUARED_BIAS = "squared_bias"
"""The extra measure that is of a whole vector of normal means."""


class Config(Validated):
    """A study, as its TOML file or the keywords of `Study` give it."""

    noun: ClassVar[str] = "key"

    title: str = ""
    """The heading of the report."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The same seed gives the same tables."""
    replications: Replications = 10_000
    """The number of data sets in each cell."""
    precision: Probability | None = None
    """In place of `replications`: run each cell until its Monte Carlo error is this share of its risk."""
    max_replications: Replications = 2**22
    """With `precision`, the most data sets that a cell may take."""
    method: Method = "monte_carlo"
    """Independent draws, scrambled Sobol points, or no simulation at all."""
    loss: Any = "squared"
    """A loss, or a list of them."""
    target: Any = "theta"
    """What is estimated."""
    targets: dict[str, Any] | None = None
    """In place of `target`: labelled targets, which one call of each estimator is scored on."""
    level: Probability = 0.95
    """The level of estimators' intervals and tests. Bands on risks are always 95%."""
    extra_measures: Names = ()
    """More measures: `"median_bias"`, `"median_absolute_error"`, `"relative_bias"`, or for means `"squared_bias"`."""
    by_coordinate: bool | None = None
    """Whether each coordinate of the target has its own measures. By default, up to 100 do, but for many means."""
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.001
    """In verdicts, risks within this share of each other are tied."""
    space: Names | None = None
    """The factors that span the parameter space. By default, those that `[truth]` uses and `[model]` does not."""
    when: str | None = None
    """A condition on the factors. Cells where it is false are left out."""
    on_failure: Any = None
    """Where an estimator fails: "drop" those data sets, or name an estimator to fall back on."""
    complete_cases: bool = False
    """With `on_failure = "drop"`, also compare the estimators on just the data sets where all of them succeeded."""
    timeout: Annotated[float, Field(ge=LEAST_TIMEOUT)] | None = None
    """The seconds that one call of a user's estimator may take, after which it counts as a failure."""
    isolate: bool = False
    """Run users' estimators only in worker processes, so that a crash is a failure. The command line's default."""
    depends: Any = ()
    """Files to send to a cluster, or to watch where programs or compiled code read them. Other reads are noticed."""
    keep: Literal["estimates"] | None = None
    """Also save each replicate's estimates."""
    grid: dict[str, Any] = Field(default_factory=dict)
    """Factors, fully crossed."""
    model: Any
    """The model that makes the data."""
    truth: dict[str, Any] | None = None
    """The parameter values at which frequentist risk is computed."""
    bayes_risk: dict[str, Any] = Field(default_factory=dict)
    """Labelled priors under which Bayes risk is computed."""
    regret: bool | None = None
    """Whether to run each prior's Bayes rule, unlisted, for the regret table. By default, only where it is quick."""
    challenge: bool | None = None
    """Whether to search off the grid for exceptions to each `dominates` verdict. By default, only for quick rules."""
    sure: bool = False
    """For normal means, also check each risk against the mean of Stein's unbiased risk estimate."""
    estimators: dict[str, Any]
    """Labelled estimators."""
    report: ReportOptions = Field(default_factory=ReportOptions)
    """What the figures show."""

    @property
    def has_risks(self) -> bool:
        """Whether it has a table of risks. With neither [truth] nor [bayes_risk], the model must draw the truth."""
        return self.truth is not None or not self.bayes_risk

    @property
    def most_replications(self) -> int:
        """The replications of a cell that runs to the end."""
        most = self.max_replications if self.precision else self.replications
        return sobol_count(most) if self.method == "sobol" else most

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.estimators:
            raise InputError('[estimators] is empty. Add a line such as MLE = "mle".')
        if self.targets is not None and "target" in self.model_fields_set:
            raise InputError('[targets] takes the place of "target". Remove one of them.')
        if self.precision and "replications" in self.model_fields_set:
            raise InputError('"precision" takes the place of "replications". Remove one of them.')
        if self.method == "exact" and (key := "precision" if self.precision else "keep" if self.keep else ""):
            raise InputError(f'method = "exact" does not simulate. Remove "{key}".')
        with located("extra_measures"):
            require_extras(self.extra_measures, also=[SQUARED_BIAS])
        if self.method == "exact" and (medians := [name for name in self.extra_measures if name in MEDIANS]):
            raise InputError(f'extra_measures: method = "exact" gives means, and not {medians[0]}. Remove one of them.')
        if self.complete_cases and self.method == "exact":
            raise InputError('method = "exact" has no data sets to leave out. Remove "complete_cases".')
        return self


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}. Give the path of a TOML config.") from None
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"this is not valid TOML: {error}. Each key appears once; "
            'text, "$factors" and labels with spaces go in straight quotes; decimals look like 0.5.'
        ) from None
