"""Small studies of every shape, each run once, and a check that a figure can be read."""

from dataclasses import replace
from functools import cache
from itertools import combinations

import matplotlib.style
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import riskstudy as rs

LABELS = ["<b>A&B</b>", "50%_trim", "$1 rule$", "_mine", "=x+1", "NA", "a/b", "[x] \\alpha ~^|#{}", "θ̂ ≤ Σ ß"]
NORMAL = {"use": "normal", "n": 5, "sd": 1}
LINE = {"grid": {"mu": {"from": -2, "to": 2, "points": 9}}, "model": NORMAL, "truth": {"theta": "$mu"}}


def shrunk(x, by=1.0, shift=0.0):
    return by * x.mean(axis=1) + shift


def with_se(x, by=1.0):
    return {"estimate": x.mean(axis=1), "se": by * x.std(axis=1, ddof=1) / np.sqrt(x.shape[1])}


def z_test(x, by=1.0):
    return {"estimate": x.mean(axis=1), "reject": abs(x.mean(axis=1)) * np.sqrt(x.shape[1]) > 1.96 * by}


def fragile(x):
    if x == 0:
        raise ValueError("<i>no</i> successes")
    return np.log((x + 0.5) / (20.5 - x))


def broken(x):
    raise RuntimeError("never works")


def rule(function=shrunk, **options):
    return {"use": function, "vectorized": True, **options}


STUDIES = {
    "stein": {
        "title": "Stein",
        "replications": 20_000,
        "grid": {"p": [5, 10], "signal": {"from": 0, "to": 3, "points": 7}},
        "model": {"use": "normal_means", "p": "$p"},
        "truth": {"norm": "$signal * sqrt($p)"},
        "bayes_risk": {"N(0, 1)": {"use": "normal", "mean": 0, "sd": 1}},
        "estimators": {
            "MLE": "mle",
            "James-Stein": "james_stein",
            "Posterior mean": {"use": "posterior_mean", "prior": {"use": "normal", "mean": 0, "sd": 1}},
        },
    },
    "labels": {
        **LINE,
        "challenge": None,  # The default, so that labels pass through the sentences of the search too.
        "title": "<script>alert(1)</script> & $x$",
        "bayes_risk": {
            "$p_1$ <i>": {"use": "normal", "mean": 0, "sd": 1},
            "_2%": {"use": "normal", "mean": 1, "sd": 2},
        },
        "estimators": {label: rule(shift=place / 4) for place, label in enumerate(LABELS)},
    },
    "crowded": {
        "grid": {"n": [2, 5, 10, 30], "sd": [0.5, 1, 1.5, 2, 3, 4], "mu": [0, 1, 2, 3, 4]},
        "model": {"use": "normal", "n": "$n"},
        "truth": {"theta": "$mu", "sd": "$sd"},
        "space": ["mu"],
        "replications": 200,
        "estimators": {f"Rule {k}": rule(by=1 - k / 24) for k in range(12)},
    },
    "long": {
        "grid": {"noise": {"A very quiet laboratory at night, with nobody in it": 0.5, "Шумная улица": 1, "x" * 40: 2}},
        "model": {"use": "normal", "n": 5, "sd": "$noise"},
        "truth": {"theta": 1},
        "estimators": {
            "The sample mean, as it is taught in the first week of every course on statistics, unadorned": "mle",
            "Оценка Джеймса — Стейна с положительной частью": rule(by=0.9),
            "W" * 60: rule(by=0.8),
        },
    },
    "coinciding": {**LINE, "estimators": {"A": "mle", "B": "sample_mean", "C": rule(), "D": rule(by=0.8)}},
    "dwarfed": {
        **LINE,
        "estimators": {"Mean": "mle", "Shrunk": rule(by=0.8), "Median": "sample_median", "Wild": rule(shift=15)},
    },
    "troubled": {
        "grid": {"theta": [0.05, 0.2, 0.35, 0.5, 0.65]},
        "model": {"use": "binomial", "n": 20},
        "truth": {"theta": "$theta"},
        "target": "logit(theta)",
        "estimators": {
            "Smoothed": lambda x: np.log((x + 0.5) / (20.5 - x)),
            "MLE": "mle",
            "Fragile": fragile,
            "Dropping": {"use": fragile, "on_failure": "drop"},
            "Broken": broken,
            "Seer": lambda x, truth: np.log(truth["theta"] / (1 - truth["theta"])) + (x - 20 * truth["theta"]) / 10,
        },
    },
    "heavy": {
        "grid": {"n": [2, 3, 4, 8, 16]},
        "model": {"use": "exponential", "n": "$n"},
        "truth": {"theta": 1},
        "estimators": {"MLE": "mle", "Bounded": rule(lambda x: np.minimum(1 / x.mean(axis=1), 3))},
    },
    "point": {"model": NORMAL, "truth": {"theta": 0}, "estimators": {"Mean": "mle", "Median": "sample_median"}},
    "alone": {"model": NORMAL, "truth": {"theta": 0}, "replications": 1, "estimators": {"Mean": "mle"}},
    "all_failed": {**LINE, "replications": 20, "estimators": {"Broken": broken}},
    "priors_only": {
        "model": NORMAL,
        "bayes_risk": {
            "Narrow": {"use": "normal", "mean": 0, "sd": 0.3},
            "Wide": {"use": "normal", "mean": 0, "sd": 3},
        },
        "estimators": {"Mean": "mle", "Half": rule(by=0.5)},
    },
    "plane": {
        "grid": {"mu": {"from": 0, "to": 2, "points": 9}, "sd": [0.5, 1, 2, 4]},
        "model": {"use": "normal", "n": 5},
        "truth": {"theta": "$mu", "sd": "$sd"},
        "loss": ["squared", "absolute"],
        "estimators": {"Mean": "sample_mean", "Half": rule(by=0.5), "Zero": rule(by=0)},
    },
    "intervals": {
        "grid": {"n": [4, 30], "mu": [0, 0.5]},
        "model": {"use": "normal", "n": "$n", "sd": 1},
        "truth": {"theta": "$mu"},
        "keep": "estimates",
        "estimators": {"Wald": rule(with_se), "Wide": rule(with_se, by=2), "Test": rule(z_test)},
    },
    "tuned": {
        **LINE,
        "estimators": {"Mean": "mle", "Shrunk": rule(by="$c", grid={"c": {"from": 0.3, "to": 1, "points": 29}})},
    },
}


@cache
def _results(name):
    return rs.Study(**{"replications": 2000, "challenge": False} | STUDIES[name]).run(workers=1, progress=False)


@pytest.fixture(scope="session")
def study():
    """The results of a study of `STUDIES`, by its name, with any keys of `[report]`."""

    def results(name, **report):
        found = _results(name)
        return rs.Results(found.tables, replace(found.layout, report=found.layout.report | report), found.manifest)

    return results


@pytest.fixture(scope="session")
def labels():
    return LABELS


def _texts(figure):
    """The text that is drawn. An axis keeps spare ticks beyond its limits."""
    spare = set()
    for ax in figure.axes:
        for axis in (ax.xaxis, ax.yaxis):
            low, high = sorted(axis.get_view_interval())
            used = axis.get_major_ticks() if ax.axison else []
            kept = [tick for tick in used if low <= tick.get_loc() <= high]
            spare |= {tick.label1 for tick in (*axis.majorTicks, *axis.minorTicks) if tick not in kept}
    return [
        text for text in figure.findobj(Text) if text.get_visible() and text.get_text().strip() and text not in spare
    ]


def faults_of(figure):
    """Clipped or overlapping text, and axes that nothing names."""
    with matplotlib.style.context(figure.settings, after_reset=True):
        canvas = FigureCanvasAgg(figure)
        figure.draw_without_rendering()
        boxes = [(text.get_text(), text.get_window_extent(canvas.get_renderer()).padded(-1)) for text in _texts(figure)]
    page = figure.bbox
    faults = [f"clipped: {text}" for text, box in boxes if not (page.contains(*box.min) and page.contains(*box.max))]
    ends = np.array([box.extents for _, box in boxes])
    meets = (ends[:, None, :2] < ends[None, :, 2:]).all(axis=2)
    faults += [f"overlap: {boxes[i][0]} and {boxes[j][0]}" for i, j in np.argwhere(np.triu(meets & meets.T, 1))]
    faults += ["panels overlap" for a, b in combinations(figure.axes, 2) if a.bbox.overlaps(b.bbox)]
    first, last = figure.axes[0], figure.axes[-1]
    named = any(text.get_text() and text.get_text()[0] not in "−0123456789" for text in first.get_yticklabels())
    if first.axison and not (last.get_xlabel() and (first.get_ylabel().strip() or named)):
        faults.append("an axis has no label")
    return faults


@pytest.fixture(scope="session")
def faults():
    return faults_of
