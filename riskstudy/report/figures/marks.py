"""The marks of one panel: lines with bands, dots with bars, lollipops, and flags on cells that need one.

Each is drawn from a frame of points, as `curves` makes it. Seaborn draws the lines and dots. The bands are computed
already, which its functions do not take, so matplotlib draws those.
"""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.markers import CARETUPBASE
from matplotlib.path import Path

from riskstudy.report.figures.theme import INK, Look

FLAGS: dict[str, Any] = {
    "Infinite": {"marker": "^", "mfc": "white"},
    "Minus infinity": {"marker": "v", "mfc": "white"},
    "Failed": {"marker": "x"},
    "Fallback used": {"marker": (6, 2, 0)},
    "Off the scale": {"marker": CARETUPBASE},
}
LANE = 0.055
"""The share of a panel's height that a row of flags takes."""
_EXACT: dict[str, Any] = {"color": "black", "linewidth": 0.45}
_ARROW = np.array([(0, 0), (0, 1), (-0.2, 0.7), (0, 1), (0.2, 0.7)])


def lines(ax: Axes, points: pd.DataFrame, looks: dict[str, Look], jumps: list[float]) -> None:
    """A line for each estimator, with its band and some of its markers. No line bridges a gap or a jump."""
    thick, depths = mpl.rcParams["lines.linewidth"], _depths(ax, points)
    gap = points["through"].isna()
    starts = (points["line"] != points["line"].shift()) | gap.shift(fill_value=True)
    for jump in jumps:
        starts |= (points["x"].shift() <= jump) & (jump <= points["x"])
    drawn = points.assign(piece=starts.cumsum())[~gap]
    if drawn.empty:
        return
    palette, before = {name: look.colour for name, look in looks.items()}, len(ax.lines)
    sns.lineplot(drawn, x="x", y="through", units="piece", color=INK, estimator=None, sort=False, legend=False, ax=ax)
    # Looks are set here, as seaborn's `hue`, `style` and `size` take ten times as long for a dozen estimators.
    names, numbers = drawn["line"].to_numpy(), drawn[["x", "lower", "upper", "exact"]].to_numpy()
    for line, own in zip(ax.lines[before:], drawn.groupby("piece").indices.values(), strict=True):
        name, (x, lower, upper, exact) = names[own][0], numbers[own].T
        # A curve that later ones would hide is drawn wider, so that it shows on both sides of them.
        grown = 1 + 0.9 * depths[name]
        dashes = [dash / grown for dash in looks[name].dashes]
        line.set(label=name, color=palette[name], linewidth=thick * grown, linestyle=(0, dashes))
        if (upper > lower).any():
            ax.fill_between(x, lower, upper, color=palette[name], alpha=0.2 if len(looks) < 7 else 0.1, lw=0)
        if np.isfinite(exact).any():
            ax.plot(x, exact, zorder=2.2, label="exact", **_EXACT)
    # About six markers to a line, staggered so that they hide each other less.
    count = drawn["x"].nunique()
    step = count // 6 if count > 8 else 1
    staggered = drawn["x"].rank(method="dense").sub(1) % step == drawn["place"] * max(1, step // len(looks)) % step
    alone = ~drawn["piece"].duplicated(keep=False)
    marked = drawn[staggered | alone | drawn["open"]]
    _bars(ax, drawn[alone], looks)
    _markers(ax, marked, looks, 1 + (0.5 if step == 1 else 0.15) * marked["line"].map(depths).to_numpy())


def _depths(ax: Axes, points: pd.DataFrame) -> dict[str, float]:
    """For each curve, how much to widen it for the pile of later ones that lie on it for most of its length."""
    scale = ax.yaxis.get_transform().transform
    line, names = pd.factorize(points["line"])
    at, levels = pd.factorize(points["x"])
    heights, depths = np.full((len(names), len(levels)), np.nan), np.zeros(len(names))
    heights[line, at] = scale(points["through"].to_numpy())
    close = abs(heights[:, None] - heights) < 0.012 * np.ptp(scale(np.array(ax.get_ylim())))
    covered = np.triu(close.sum(axis=2) > 0.8 * np.isfinite(heights).sum(axis=1)[:, None], 1)
    for first in reversed(range(len(names))):
        depths[first] = depths[covered[first]].max(initial=-1) + 1
    return dict(zip(names, np.minimum(depths, 5) ** 0.8, strict=True))


def dots(ax: Axes, points: pd.DataFrame, looks: dict[str, Look]) -> None:
    """A marker and an error bar for each point."""
    _bars(ax, points, looks)
    _markers(ax, points, looks)


def lollipops(ax: Axes, points: pd.DataFrame, looks: dict[str, Look], root: float) -> None:
    """A row for each estimator, with a stick from `root` to its value."""
    colours = [looks[name].colour for name in points["line"]]
    ax.hlines(points["x"], root, points["estimate"], colours, linewidth=0.6, alpha=0.6)
    ax.hlines(points["x"], points["lower"], points["upper"], colours, linewidth=2.2)
    _markers(ax, points, looks, across=True)


def _bars(ax: Axes, points: pd.DataFrame, looks: dict[str, Look]) -> None:
    if not points.empty:
        ax.vlines(points["x"], points["lower"], points["upper"], [looks[name].colour for name in points["line"]])


def _markers(ax: Axes, points: pd.DataFrame, looks: dict[str, Look], zoom: Any = 1, across: bool = False) -> None:
    """Each point's marker, and an arrow where its band has no upper end."""
    x, y = ("estimate", "x") if across else ("x", "estimate")
    points = points.dropna(subset="estimate")
    if points.empty:
        return
    sns.scatterplot(
        points,
        x=x,
        y=y,
        style="line",
        color=[looks[name].face for name in points["line"]],
        markers={name: look.marker for name, look in looks.items()},
        edgecolor=[looks[name].colour for name in points["line"]],
        s=(mpl.rcParams["lines.markersize"] * zoom) ** 2,
        linewidth=0.8,
        zorder=2.5,
        legend=False,
        ax=ax,
    )
    for name, own in points[points["open"]].groupby("line") if points["open"].any() else ():
        ax.plot(own[x], own[y], **_arrow(looks[str(name)].colour, across))


def _arrow(colour: str, across: bool, size: float = 20) -> dict[str, Any]:
    marker = Path(_ARROW[:, ::-1] if across else _ARROW)
    return {"marker": marker, "markersize": size, "linestyle": "", "color": colour, "mfc": "none", "mew": 0.9}


def flags(ax: Axes, points: pd.DataFrame, looks: dict[str, Look], across: bool) -> None:
    """Mark cells along the top, in a lane for each estimator; or else at the end of each row."""
    flagged = points[points["flag"] != ""]
    lanes = list(flagged["line"].unique())
    for (name, flag), own in flagged.groupby(["line", "flag"]) if lanes else ():
        style = {"linestyle": "", "color": looks[str(name)].colour, "mew": 1.1, "label": flag, **FLAGS[str(flag)]}
        edge = np.full(len(own), 0.965 - (0 if across else lanes.index(name)) * min(LANE, 0.45 / len(lanes)))
        if across:
            ax.plot(edge, own["x"], transform=ax.get_yaxis_transform(), **style)
        else:
            ax.plot(own["x"], edge, transform=ax.get_xaxis_transform(), **style)


def legend(points: pd.DataFrame, across: bool) -> dict[str, Line2D]:
    """The keys to the marks among these points that are no estimator's own."""
    used = set(points["flag"])
    keys = {f"{flag} ": {"linestyle": "", "color": INK, "mew": 1.1, **FLAGS[flag]} for flag in FLAGS if flag in used}
    if points["open"].any():
        keys["Band open above (heavy tail) "] = _arrow(INK, across, 13)
    if points["exact"].notna().any():
        keys["Exact "] = _EXACT
    return {label: Line2D([], [], **style) for label, style in keys.items()}
