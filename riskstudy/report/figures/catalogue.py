"""Every figure of a report, and which studies it suits."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from riskstudy.report.figures import dominance, measures, overview, priors, replicates, risks
from riskstudy.report.figures.sheet import themed
from riskstudy.report.figures.view import MOST_PANELS, NothingToDraw, View
from riskstudy.report.rows import distinct, grouped


class Kind(NamedTuple):
    draw: Callable[[View], Figure]
    """Its docstring's first line is the caption."""
    suits: Callable[[View], bool] = lambda view: True
    """Whether it is worth drawing unasked, where it can be drawn at all."""


def _has_order(view: View) -> bool:
    labels = view.present(view.rows("dominance"), [])
    rows = [row for row in view.rows("dominance") if row["estimator"] in labels and row["rival"] in labels]
    return len(distinct(rows, "estimator")) > 2 and not {"dominates", "better"}.isdisjoint(distinct(rows, "verdict"))


def _grows_with_n(view: View) -> bool:
    return risks.sample_size(view) not in (None, view.along(view.rows("risk"), view.factors("risk")))


def _has_curves(view: View) -> bool:
    return len(grouped(view.rows("risk"), view.layout.space)) > 1 and len(view.estimators) > 1


def _has_plane(view: View) -> bool:
    return len(view.varying(view.rows("risk"), view.layout.space)) > 1 and len(view.estimators) > 1


def _has_many_factors(view: View) -> bool:
    rows = view.rows("risk")
    factors = view.varying(rows, view.factors("risk"))
    x = view.along(rows, factors)
    panels = grouped(rows, ["loss", *(name for name in factors if name != x)])
    return len(factors) > 2 or (len(factors) == 2 and len(panels) > MOST_PANELS)


def _has_few_levels(view: View) -> bool:
    """Whether no factor makes a curve, and every combination can have a panel."""
    rows, factors = view.rows("measures"), view.factors("measures")
    few = all(len(distinct(rows, name)) < 5 for name in factors)
    return few and len(view.varying(rows, factors)) > 1 and len(grouped(rows, factors)) <= MOST_PANELS


def _has_squared_error(view: View) -> bool:
    return "squared" in view.layout.losses


KINDS: dict[str, Kind] = {
    "risk": Kind(risks.risk_curves),
    "ratio": Kind(risks.ratio_curves),
    "difference": Kind(risks.difference_curves),
    "risk_against_n": Kind(risks.risk_against_n, _grows_with_n),
    "dominance": Kind(dominance.dominance_matrix),
    "dominance_order": Kind(dominance.dominance_order, _has_order),
    "winner_map": Kind(overview.winner_map, _has_plane),
    "maximum_risk": Kind(overview.maximum_risk, _has_curves),
    "bayes_risk": Kind(priors.bayes_risk),
    "regret": Kind(priors.regret),
    "risk_over_prior": Kind(priors.risk_over_prior),
    "bias_variance": Kind(measures.bias_variance, _has_squared_error),
    "coverage": Kind(measures.coverage),
    "interval_length": Kind(measures.interval_length),
    "rejection_rate": Kind(measures.rejection_rate),
    "zip": Kind(replicates.zip_plot),
    "lollipop": Kind(measures.lollipop, _has_few_levels),
    "nested_loop": Kind(overview.nested_loop, _has_many_factors),
}


def drawn(view: View, draw: Callable[[View], Figure]) -> Figure:
    with themed(view.settings, afresh=view.ax is None):
        return draw(view)


def figures(view: View) -> Iterator[tuple[str, Figure | NothingToDraw]]:
    """The figures that suit the study; or those that `[report]` asks for, with the reason where one is impossible."""
    asked = view.options.figures
    for name in (name for name, kind in KINDS.items() if kind.suits(view)) if asked is None else dict.fromkeys(asked):
        try:
            yield name, drawn(view, KINDS[name].draw)
        except NothingToDraw as reason:
            if asked:
                yield name, reason
