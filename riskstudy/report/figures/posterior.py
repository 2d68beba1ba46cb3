"""The posterior of one observed data set."""

from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from riskstudy.core.errors import InputError, unknown
from riskstudy.distributions.base import Distribution
from riskstudy.posteriors.single import Single, SinglePosterior
from riskstudy.priors.joint import Independent
from riskstudy.report import words
from riskstudy.report.figures import scales, theme
from riskstudy.report.figures.grid import PanelGrid
from riskstudy.study.report_options import ReportOptions

_COLOUR = theme.COLOURS[0]
_TAIL = 5e-4


def posterior(
    belief: Single, *, level: float = 0.95, region: Literal["hpd", "interval"] = "hpd", ax: Any = None, **options: Any
) -> Figure:
    """What `rs.posterior` returns, or its `marginal`, `of` or `predictive`, with a credible region and the prior.

    Parameters
    ----------
    belief
        The distribution to draw. A vector is drawn as an equal-tailed interval for each coordinate.
    level : float
        The probability of the region.
    region : {"hpd", "interval"}
        The highest-density region, or the equal-tailed interval.
    ax : Axes, optional
        Axes to draw on.
    **options
        `size`, `context` and `titles`, as in `[report]`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import riskstudy as rs
    >>> figure = rs.plot.posterior(rs.posterior(rs.models.Binomial(n=20), "jeffreys", 7), level=0.9)
    """
    if not isinstance(belief, Single):
        raise InputError("this figure is of one posterior. Give what `rs.posterior` returns.")
    if region not in ("hpd", "interval"):
        raise unknown("region", region, ("hpd", "interval"))
    for name in options.keys() - {"size", "context", "titles"}:
        raise unknown("keyword", name, ("level", "region", "ax", "size", "context", "titles"))
    chosen = ReportOptions(**options)
    settings = theme.settings(chosen.context, belief.name, ax is None)
    with matplotlib.style.context(settings, after_reset=ax is None):
        grid = PanelGrid(chosen, settings, ax, [""])
        quantity = belief.name.partition(" of ")[2] or "New observation"
        if belief.size:
            _coordinates(grid, belief, level)
            grid.axes[0].set_ylabel(quantity)
        else:
            _density(grid, belief, level, region)
            grid.axes[0].set_xlabel(quantity)
        return grid.finish(belief.name[0].upper() + belief.name[1:])


def _coordinates(grid: PanelGrid, belief: Single, level: float) -> None:
    (ax,), at = grid.axes, np.arange(belief.size or 0)
    low, high = belief.interval(level)
    bars = ax.vlines(at, low, high, color=_COLOUR)
    (dots,) = ax.plot(at, belief.median(), "o", color=_COLOUR, markersize=4 if len(at) < 60 else 1.5)
    ax.set_xlabel("Coordinate")
    grid.x_levels = at.tolist()
    grid.legend = {"Median": dots, f"{words.percent(level)} equal-tailed interval": bars}


def _density(grid: PanelGrid, belief: Single, level: float, region: str) -> None:
    (ax,), law = grid.axes, belief.law
    pieces = belief.hpd(level) if region == "hpd" else [belief.interval(level)]
    low, high = belief.quantile([_TAIL, 1 - _TAIL])
    # A heavy tail would squeeze the rest into a spike.
    inner = belief.quantile([0.025, 0.975])
    if reach := 0.75 * np.ptp(inner):
        low, high = max(low, inner[0] - reach), min(high, inner[1] + reach)
    low, high = min(low, pieces[0][0]), max(high, pieces[-1][1])
    name = f"{words.percent(level)} {'HPD region' if region == 'hpd' else 'interval'}"
    ends = words.level_names(end for piece in pieces for end in piece)
    name += ": " + words.listed((ends[a] if a == b else f"{ends[a]} to {ends[b]}" for a, b in pieces), 3)
    values, masses = (part[:, 0] for part in law.atoms())
    if law.discrete:
        inside = np.any([(a <= values) & (values <= b) for a, b in pieces], axis=0)
        shown = (low <= values) & (values <= high) & (masses > 0)
        for label, chosen, colour in ((name, shown & inside, _COLOUR), ("Outside it", shown & ~inside, "#999999")):
            if chosen.any():
                grid.legend[label] = _stems(ax, values[chosen], masses[chosen], colour)
        grid.x_levels = values[shown].tolist()
        ax.set(ylabel="Probability", ylim=(0, 1.08 * masses.max()))
    else:
        outline = law.outline()[:, 0]
        x = np.unique(np.r_[np.linspace(low, high, 400), outline[(low < outline) & (outline < high)], np.ravel(pieces)])
        x = x[~np.isin(x, values[masses > 0])]
        density = belief.pdf(x)
        # A density can rise without bound at an end of its range.
        typical = belief.pdf(np.setdiff1d(belief.quantile(np.linspace(0.05, 0.95, 37)), values)).max(initial=0)
        top = 1.08 * min(density[np.isfinite(density)].max(), 3 * typical or np.inf)
        density = np.minimum(density, 2 * top)
        inside = np.any([(a <= x) & (x <= b) for a, b in pieces], axis=0)
        ax.fill_between(x, density, where=inside, color=_COLOUR, alpha=0.22, linewidth=0)
        (line,) = ax.plot(x, density, color=_COLOUR, label="density")
        grid.legend = {"Density": line, name: Patch(color=_COLOUR, alpha=0.22, linewidth=0)}
        if (prior := _prior(belief)) is not None:
            (grid.legend["Prior"],) = ax.plot(x, np.exp(prior.log_pdf(x)), color=theme.FAINT, linestyle="--")
        for value, mass in zip(values[masses > 0], masses[masses > 0], strict=True):
            label = f"Probability {mass:.3g} at {words.level(float(value))}"
            grid.legend[label] = _stems(ax, np.array([value]), np.array([0.92 * top * mass]), theme.COLOURS[1])
            grid.notes.append("A point mass of 1 would reach the top of the panel.")
            low, high = min(low, value), max(high, value)
        ax.set(ylabel="Density", ylim=(0, top))
    scales.set_limits(ax, "x", [low, high])


def _stems(ax: Axes, at: np.ndarray, heights: np.ndarray, colour: str) -> Line2D:
    ax.vlines(at, 0, heights, color=colour)
    (dots,) = ax.plot(at, heights, "o", color=colour, markersize=4 if len(at) < 80 else 1.5, label="masses")
    return dots


def _prior(belief: Single) -> Distribution | None:
    """The prior of the quantity, if it has a density of its own."""
    if isinstance(belief, SinglePosterior) and isinstance(belief.prior, Independent):
        own = belief.prior.scalar_priors.get("theta")
        return own.law if own else None
    return None
