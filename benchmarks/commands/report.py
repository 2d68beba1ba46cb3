"""The nine figures of a Stein study as PNG, PDF and SVG, its tables as LaTeX and Markdown, and a page of both.

report.py RESULTS OUT
"""

import base64
import sys
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

TABLES = ("risk", "differences", "dominance", "maximum_risk", "bayes_risk", "regret", "prior_weights")
VERDICTS = {"dominates": ("C0", "o"), "dominated": ("C1", "_"), "cross": ("0.9", "x")}
STYLE = {"pdf.fonttype": 42, "svg.fonttype": "none", "font.size": 9, "axes.grid": True, "axes.axisbelow": True}


def panels(table, title, size):
    groups = table.groupby("p")
    across = min(len(groups), 2)
    down = -(-len(groups) // across)
    figure = Figure(figsize=(1 + size[0] * across, 1 + size[1] * down), dpi=150, layout="constrained")
    figure.suptitle(title)
    for ax, (p, own) in zip(figure.subplots(down, across, squeeze=False).flat, groups, strict=False):
        ax.set_title(f"p = {p}")
        yield ax, p, own


def curves(table, title, scale="linear", weights=None):
    for ax, p, own in panels(table, title, (2.9, 2.3)):
        for marker, (name, rows) in zip("osD^", own.groupby("estimator", sort=False), strict=False):
            (line,) = ax.plot(rows.signal, rows.estimate, marker=marker, markevery=len(rows) // 6 + 1, label=name)
            ax.fill_between(rows.signal, rows.lower, rows.upper, color=line.get_color(), alpha=0.2, lw=0)
        if weights is not None:
            prior = weights[weights.p == p]
            height = 0.2 * prior.prior_weight / prior.prior_weight.max()
            ax.fill_between(prior.signal, height, step="mid", color="0.8", transform=ax.get_xaxis_transform())
        ax.set(xlabel="signal", ylabel=title, yscale=scale)
    ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return ax.figure


def lollipops(table, title):
    for ax, _, own in panels(table, title, (2, 1.2)):
        colours = [f"C{place}" for place in range(len(own))]
        ax.hlines(own.estimator, 0, own.estimate, colours, lw=0.6)
        ax.hlines(own.estimator, own.lower, own.upper, colours, lw=2.2)
        ax.scatter(own.estimate, own.estimator, c=colours)
        ax.set_xlabel(title)
    return ax.figure


def matrix(verdicts, names):
    ax = Figure(figsize=(4.6, 3.9), dpi=150, layout="constrained").subplots()
    for verdict, own in verdicts.groupby("verdict"):
        colour, marker = VERDICTS.get(verdict, ("C2", "."))
        at = own.rival.map(names.index), own.estimator.map(names.index)
        ax.scatter(*at, s=1600, c=colour, marker="s")
        ax.scatter(*at, c="black", marker=marker, label=verdict)
    ax.set(xticks=range(4), yticks=range(4), xticklabels=names, yticklabels=names, xlim=(-0.5, 3.5), ylim=(3.5, -0.5))
    ax.set(title="Each estimator against each rival", xlabel="Rival", ylabel="Estimator")
    ax.figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return ax.figure


def order(verdicts, names):
    ax = Figure(figsize=(4.6, 2.5), dpi=150).subplots()
    wins = verdicts[verdicts.verdict == "dominates"]
    at = {name: ((place + 0.5) / 4, 0.9 - 0.35 * (wins.rival == name).sum()) for place, name in enumerate(names)}
    for name, place in at.items():
        ax.text(*place, name, ha="center", bbox={"boxstyle": "round", "fc": "white"})
    for winner, loser in zip(wins.estimator, wins.rival, strict=True):
        ax.annotate("", at[loser], at[winner], arrowprops={"arrowstyle": "-|>", "shrinkA": 12, "shrinkB": 12})
    ax.set_axis_off()
    ax.set_title("The order of dominance")
    return ax.figure


def figures(tables):
    risk, gaps, verdicts = tables["risk"], tables["differences"], tables["dominance"]
    ratios = gaps.assign(**{column: 1 + gaps[column] / gaps.p for column in ("estimate", "lower", "upper")})
    verdicts, names = verdicts[verdicts.p == verdicts.p.max()], list(risk.estimator.unique())
    yield "risk", curves(risk, "Risk")
    yield "ratio", curves(ratios, "Risk ratio", "log")
    yield "difference", curves(gaps, "Risk difference")
    yield "risk_over_prior", curves(risk, "Risk", weights=tables["prior_weights"])
    yield "dominance", matrix(verdicts, names)
    yield "dominance_order", order(verdicts, names)
    for name in ("maximum_risk", "bayes_risk", "regret"):
        yield name, lollipops(tables[name], name.replace("_", " ").capitalize())


@mpl.rc_context(STYLE)
def report(tables, out):
    page = []
    for name, figure in figures(tables):
        for kind in ("png", "pdf", "svg"):
            figure.savefig(path := out / f"{name}.{kind}")
            figure.set_layout_engine("none")  # One layout serves all three files.
            data = base64.b64encode(path.read_bytes()).decode()
            link = f'<a download="{path.name}" href="data:;base64,{data}">{kind}</a>'
            page.append(f'<img src="data:image/svg+xml;base64,{data}">' if kind == "svg" else link)
    for name in ("risk", "maximum_risk", "bayes_risk", "regret", "dominance"):
        table = tables[name]
        if name != "dominance":
            text = np.char.mod("%.3f", table.estimate) + np.char.mod(" (%.3f)", (table.upper - table.lower) / 3.92)
            stubs = [column for column in ("p", "signal") if column in table]
            table = table.assign(text=text).pivot(index=stubs, columns="estimator", values="text").reset_index()
        rows = [list(map(str, row)) for row in (table.columns, *table.to_numpy())]
        (out / f"{name}.tex").write_text("".join(" & ".join(row) + " \\\\\n" for row in rows))
        (out / f"{name}.md").write_text("".join(f"| {' | '.join(row)} |\n" for row in rows))
        page.append(table.to_html(index=False))
    (out / "report.html").write_text("\n".join(page))


if __name__ == "__main__":
    report({name: pd.read_csv(Path(sys.argv[1], f"{name}.csv")) for name in TABLES}, Path(sys.argv[2]))
