"""Every figure of a report, and which studies it suits."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from riskstudy.report.figures import dominance, measures, overview, priors, replicates, risks, winners
from riskstudy.report.figures.view import MOST_PANELS, FigureView, NothingToDraw, levels
from riskstudy.report.frames import of_whole_target, varying


class Kind(NamedTuple):
    draw: Callable[[FigureView], Figure]
    """Its docstring's first line is the caption."""
    suits: Callable[[FigureView], bool] = lambda view: True
    """Whether it is worth drawing unasked, where it can be drawn at all."""


def _has_verdicts(view: FigureView) -> bool:
    """Whether the matrix would be more than a grey square, in which several curves all cross."""
    rows = dominance.verdicts(view, [])
    return rows["estimator"].nunique() < 3 or levels(rows, "verdict") != ["cross"]


def _has_order(view: FigureView) -> bool:
    rows = dominance.verdicts(view, [])
    return rows["estimator"].nunique() > 2 and bool(rows["verdict"].isin(dominance.BEATS).any())


def _grows_with_n(view: FigureView) -> bool:
    return risks.sample_size(view) not in (None, view.along(view.rows("risk")))


def _has_space(view: FigureView, factors: int) -> bool:
    """Whether there are rivals, over a parameter space of at least so many factors."""
    return len(varying(view.rows("risk"), view.layout.space)) >= factors and len(view.estimators) > 1


def _has_many_factors(view: FigureView) -> bool:
    rows = view.rows("risk")
    factors, x = varying(rows, view.factors(rows)), view.along(rows)
    panels = rows.drop_duplicates([*view.criteria, *(name for name in factors if name != x)])
    return len(factors) > 2 or (len(factors) == 2 and len(panels) > MOST_PANELS)


def _has_one_squared_error(view: FigureView) -> bool:
    """Whether the squared error has one split. Coordinates would need too many panels to draw unasked."""
    known = levels(_of_whole_target(view), "measure")
    return "squared_bias" in known or ("squared" in view.layout.losses and "bias" in known)


def _of_whole_target(view: FigureView) -> pd.DataFrame:
    return of_whole_target(view.results, view.rows("measures"))


def _has_few_levels(view: FigureView) -> bool:
    """Whether no factor makes a curve, and every combination can have a panel."""
    factors = view.factors(rows := _of_whole_target(view))
    few = len(varying(rows, factors)) > 1 and all(rows[name].nunique() < 5 for name in factors)
    fits = few and len(rows.drop_duplicates([*factors, *view.target])) <= MOST_PANELS
    return fits and "bias" in levels(rows, "measure")


KINDS: dict[str, Kind] = {
    "risk": Kind(risks.risk_curves),
    "ratio": Kind(risks.ratio_curves),
    "difference": Kind(risks.difference_curves),
    "risk_against_n": Kind(risks.risk_against_n, _grows_with_n),
    "dominance": Kind(dominance.dominance_matrix, _has_verdicts),
    "dominance_order": Kind(dominance.dominance_order, _has_order),
    "winner_map": Kind(winners.winner_map, lambda view: _has_space(view, 2)),
    "maximum_risk": Kind(overview.maximum_risk, lambda view: _has_space(view, 1)),
    "bayes_risk": Kind(priors.bayes_risk),
    "regret": Kind(priors.regret),
    "risk_over_prior": Kind(priors.risk_over_prior),
    "bias_variance": Kind(measures.bias_variance, _has_one_squared_error),
    "coverage": Kind(measures.coverage),
    "interval_length": Kind(measures.interval_length),
    "rejection_rate": Kind(measures.rejection_rate),
    "means": Kind(measures.means, lambda view: False),
    "average_coverage": Kind(measures.average_coverage),
    "assurance": Kind(measures.assurance),
    "zip": Kind(replicates.zip_plot),
    "lollipop": Kind(measures.lollipop, _has_few_levels),
    "nested_loop": Kind(overview.nested_loop, _has_many_factors),
}


def drawn(view: FigureView, draw: Callable[[FigureView], Figure]) -> Figure:
    """A figure in our theme, or in the user's on their own axes. Either way their rcParams are put back."""
    with matplotlib.style.context(view.settings, after_reset=view.ax is None):
        return draw(view)


def figures(view: FigureView) -> Iterator[tuple[str, Figure | NothingToDraw]]:
    """The figures that suit the study; or those that `[report]` asks for, with the reason where one is impossible."""
    asked = view.options.figures
    for name in KINDS if asked is None else dict.fromkeys(asked):
        try:
            if asked or KINDS[name].suits(view):
                yield name, drawn(view, KINDS[name].draw)
        except NothingToDraw as reason:
            if asked:
                yield name, reason
