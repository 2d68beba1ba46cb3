import io

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from riskstudy.data.fit import fit
from riskstudy.report.figures.shrinkage import shrinkage


def test_rows_keep_their_names_and_show_their_estimates():
    names, before = ["$1 or $2", "_mine", "<b>"], dict(mpl.rcParams)
    result = fit(pd.Series([1.0, 5, -3], names))
    figure = shrinkage(result)
    figure.savefig(svg := io.StringIO(), format="svg")
    (ax,) = figure.axes
    assert [label.get_text() for label in ax.get_yticklabels()] == names
    assert "$1 or $2" in svg.getvalue()
    np.testing.assert_array_equal(ax.lines[-1].get_xdata(), result["empirical_bayes"])
    assert dict(mpl.rcParams) == before


def test_many_values_are_drawn_against_their_estimates_on_the_users_axes():
    ax, y = Figure().subplots(), np.linspace(-3, 3, 100)
    assert shrinkage(fit(y, 1, "soft_threshold"), ax) is ax.figure
    np.testing.assert_array_equal(ax.lines[-1].get_xdata(), y)
