"""Figures of a study's results, as `rs.plot`. Each function returns a matplotlib Figure, and leaves rcParams alone."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol

from matplotlib.figure import Figure

from riskstudy.report.figures import dominance, measures, overview, priors, replicates, risks, winners
from riskstudy.report.figures.catalogue import drawn
from riskstudy.report.figures.posterior import posterior as posterior
from riskstudy.report.figures.shrinkage import shrinkage as shrinkage
from riskstudy.report.figures.view import FigureView
from riskstudy.study.results import Results

_SECTIONS = """

Parameters
----------
results : Results
    What `run()` or `rs.read_results` returns.
ax : Axes or list of Axes, optional
    Axes to draw on, one for each panel. The drawing then takes your style, and has no title or notes.
where : mapping, optional
    The levels to keep, such as `{{"p": 10, "loss": "squared"}}` or `{{"p": [3, 5]}}`.
**options
    Any key of `[report]`, such as `x`, `y_scale`, `estimators` or `size`, in place of the config's.

Returns
-------
matplotlib.figure.Figure

Examples
--------
>>> rs.plot.{name}(results, size=(5, 4)).savefig("figure.pdf")  # doctest: +SKIP
"""


class Plot(Protocol):
    def __call__(
        self, results: Results, *, ax: Any = None, where: Mapping[str, Any] | None = None, **options: Any
    ) -> Figure: ...


def _public(draw: Callable[..., Figure]) -> Plot:
    def plot(results: Results, *, ax: Any = None, where: Mapping[str, Any] | None = None, **options: Any) -> Figure:
        own = {name: options.pop(name) for name in list(inspect.signature(draw).parameters)[1:] if name in options}
        return drawn(FigureView(results, ax, where, **options), partial(draw, **own))

    plot.__name__ = plot.__qualname__ = draw.__name__
    plot.__doc__ = f"{inspect.getdoc(draw)}{_SECTIONS.format(name=draw.__name__)}"
    return plot


risk_curves = _public(risks.risk_curves)
ratio_curves = _public(risks.ratio_curves)
difference_curves = _public(risks.difference_curves)
risk_against_n = _public(risks.risk_against_n)
dominance_matrix = _public(dominance.dominance_matrix)
dominance_order = _public(dominance.dominance_order)
winner_map = _public(winners.winner_map)
maximum_risk = _public(overview.maximum_risk)
nested_loop = _public(overview.nested_loop)
bayes_risk = _public(priors.bayes_risk)
regret = _public(priors.regret)
risk_over_prior = _public(priors.risk_over_prior)
bias_variance = _public(measures.bias_variance)
coverage = _public(measures.coverage)
interval_length = _public(measures.interval_length)
rejection_rate = _public(measures.rejection_rate)
means = _public(measures.means)
average_coverage = _public(measures.average_coverage)
assurance = _public(measures.assurance)
measure_curves = _public(measures.measure_curves)
lollipop = _public(measures.lollipop)
zip_plot = _public(replicates.zip_plot)
