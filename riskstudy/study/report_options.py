"""The `[report]` table of a config."""

import math
from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

from pydantic import BeforeValidator, Field, field_validator

from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.validated import Validated, plain

Scale: TypeAlias = Literal["auto", "linear", "log"]
Names: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(lambda one: (one,) if isinstance(one, str) else one)]
"""A list of names, or just one."""
_WITH_LIMITS = (
    *("risk", "ratio", "difference", "maximum_risk", "bayes_risk", "regret", "risk_over_prior", "risk_against_n"),
    *("coverage", "interval_length", "rejection_rate", "lollipop", "means", "average_coverage", "assurance"),
)
FIGURES = (*_WITH_LIMITS, "winner_map", "dominance", "dominance_order", "bias_variance", "zip", "nested_loop")
FINDINGS = (
    *("size", "power", "coverage", "bias", "dominance", "best", "against_reference", "trend", "ties", "infinite"),
    *("heavy_tail", "maximum_risk", "bayes_risk", "regret", "pairs", "undecided", "unbeaten", "complete_cases"),
    "bayes_measures",
)
_Inches = Annotated[float, Field(ge=2, le=40)]


class ReportOptions(Validated):
    """What the figures show. The defaults come from the study's shape."""

    noun: ClassVar[str] = "key"

    x: str | None = None
    """The factor that curves run along. By default, the parameter space."""
    reference: str | None = None
    """The estimator that differences and ratios are taken against. By default, the first."""
    panels: Names = ()
    """Factors to order the panels by. The last varies along each row."""
    columns: Annotated[int, Field(ge=1, le=12)] | None = None
    """The number of panels in a row."""
    x_scale: Scale = "auto"
    """By default logarithmic where the levels are spaced by ratios."""
    y_scale: Scale = "auto"
    """By default logarithmic where one curve dwarfs another."""
    limits: dict[str, Any] = Field(default_factory=dict)
    """The range of values to show, by figure, such as `{ ratio = [0, 1.5] }`."""
    ceiling: Annotated[float, Field(gt=1)] | None = None
    """Cut risk curves off at this multiple of the reference's largest risk in each panel."""
    share_y: bool = False
    """Give all panels of a loss the same vertical range."""
    mark_best: bool = True
    """Mark the estimator with the least risk, by a strip under curves or a ring round a dot."""
    size: tuple[_Inches, _Inches] | None = None
    """The width and height of each figure, in inches. By default a figure grows to fit its panels."""
    context: Literal["paper", "talk"] = "paper"
    """With "talk", text and lines are larger, for slides."""
    titles: bool = True
    """Put a title and notes in each figure. Turn it off where the paper's caption does that."""
    labels: dict[str, str] = Field(default_factory=dict)
    """What to call each factor on axes and panels."""
    estimators: Names = ()
    """The estimators to draw, by label or by line of `[estimators]`. By default, all."""
    figures: Names | None = None
    """The figures to draw. By default, those that suit the study."""
    aims: str = ""
    """What the study is for, to open the methods section."""
    question: str = ""
    """The question that the study asks. The page and the index show it above the findings."""
    look_for: Names = ()
    """What a reader should look for, as a list of sentences. The page shows them beside the findings."""
    theme: str = ""
    """The heading that a gallery puts the study under."""
    findings: Names = ()
    """The kinds of finding to lead with, in order, such as `["maximum_risk", "regret"]`. By default, by shape."""

    @field_validator("findings")
    @classmethod
    def _known_findings(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in FINDINGS:
                raise unknown("kind of finding", name, FINDINGS)
        return names

    @field_validator("figures")
    @classmethod
    def _known_figures(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        for name in names or ():
            if name not in FIGURES:
                raise unknown("figure", name, FIGURES)
        return names

    @field_validator("limits")
    @classmethod
    def _ranges(cls, limits: dict[str, Any]) -> dict[str, Any]:
        ranges = {name: plain(ends) for name, ends in limits.items()}
        for name, ends in ranges.items():
            if name not in _WITH_LIMITS:
                raise unknown("figure with limits named", name, _WITH_LIMITS)
            numbers = isinstance(ends, tuple) and all(type(end) in (int, float) and math.isfinite(end) for end in ends)
            if not (numbers and len(ends) == 2 and ends[0] < ends[1]):
                raise InputError(f"{name} should be two numbers, the lower first, as in [0, 1.5].")
        return ranges

    def check(self, factors: Collection[str], labels: Collection[str]) -> None:
        """Refuse names that the study lacks. `factors` includes estimators' own."""
        families = [label.rpartition(" (")[0] for label in labels if label.endswith(")") and "=" in label]
        named: list[tuple[str, str, Collection[str | None], Collection[str]]] = [
            ("x", "factor", [self.x], factors),
            ("panels", "factor", self.panels, factors),
            ("labels", "factor", self.labels, factors),
            ("reference", "estimator", [self.reference], labels),
            ("estimators", "estimator", self.estimators, [*labels, *families]),
        ]
        for key, noun, names, choices in named:
            for name in names:
                if name is not None and name not in choices:
                    with located(f"[report]: {key}"):
                        raise unknown(noun, name, choices)
        if self.x in self.panels:
            raise InputError(f'[report]: panels: curves run along "{self.x}", so it has no panels. Remove it from one.')
