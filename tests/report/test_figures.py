import gc
import io
import random
import warnings

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy import stats

import riskstudy as rs
from riskstudy.report.figures.catalogue import KINDS, figures
from riskstudy.report.figures.files import files
from riskstudy.report.figures.layers import covers
from riskstudy.report.figures.view import FigureView
from riskstudy.report.write import write_report
from riskstudy.study.report_options import FIGURES


def line(ax, label):
    (found,) = (line for line in ax.lines if line.get_label() == label)
    return found


def collection(ax, label):
    (found,) = (each for each in ax.collections if each.get_label() == label)
    return found


def legend(figure):
    return [text.get_text().strip() for text in figure.legends[0].get_texts()]


CHOSEN = {
    "stein": "risk ratio difference dominance dominance_order maximum_risk bayes_risk regret risk_over_prior",
    "troubled": "risk ratio difference dominance maximum_risk bias_variance",
    "point": "risk ratio difference dominance bias_variance",
    "alone": "risk",
    "all_failed": "risk",
    "priors_only": "bayes_risk regret",
}
AWKWARD = {
    "labels": ["risk_over_prior", "dominance", "regret"],
    "crowded": ["nested_loop"],
    "long": ["risk", "dominance", "dominance_order", "bias_variance"],
    "dwarfed": ["difference", "bias_variance"],
    "heavy": ["risk", "ratio"],
    "plane": ["winner_map"],
    "intervals": ["coverage", "rejection_rate", "zip", "lollipop"],
    "tuned": ["maximum_risk"],
}


@pytest.mark.parametrize("name", [*CHOSEN, *AWKWARD])
@pytest.mark.slow
def test_the_figures_suit_the_study_and_can_be_read(study, faults, name):
    drawn = dict(figures(FigureView(study(name, figures=AWKWARD.get(name)))))
    assert list(drawn) == AWKWARD.get(name, CHOSEN.get(name, "").split())
    assert {kind: found for kind, figure in drawn.items() if (found := faults(figure))} == {}
    assert all(KINDS[kind].suits(FigureView(study(name))) for kind in drawn)


def test_the_check_of_legibility_can_fail(study, faults):
    figure = rs.plot.risk_curves(study("stein"))
    figure.set_size_inches(1.5, 1)
    assert {fault.partition(":")[0] for fault in faults(figure)} == {"clipped", "overlap"}


def test_the_config_knows_every_figure():
    assert set(KINDS) == set(FIGURES)


def test_a_report_leaves_the_process_as_it_was(study, tmp_path):
    def state():
        # Read as a plain dict, as asking rcParams for the back end would choose one.
        settings = dict.copy(mpl.rcParams)
        generators = random.getstate(), str(np.random.get_state())  # noqa: NPY002
        return settings, plt.get_fignums(), list(warnings.filters), generators, gc.get_threshold()

    results = study("point", figures=["risk", "dominance"])
    with mpl.rc_context({"lines.linewidth": 5, "font.family": "serif", "figure.autolayout": True}):
        before = state()
        write_report(results, tmp_path / "styled")
        assert state() == before
    write_report(results, tmp_path / "plain")
    for path in (tmp_path / "plain" / "figures").iterdir():
        assert path.read_bytes() == (tmp_path / "styled" / "figures" / path.name).read_bytes()


def test_a_pdf_embeds_truetype_once(study):
    figure = rs.plot.difference_curves(study("coinciding"), labels={"mu": "θ"})
    assert files(figure)["pdf"].count(b"/FontFile2") == 1


def test_curves_are_the_closed_forms(study):
    results, signal, where = study("stein"), np.linspace(0, 3, 7), {"p": 10}
    risk = 10 * (1 + signal**2) / 4
    for draw, truth in (
        (rs.plot.risk_curves, risk),
        (rs.plot.ratio_curves, risk / 10),
        (rs.plot.difference_curves, risk - 10),
    ):
        (ax,) = draw(results, where=where).axes
        np.testing.assert_allclose(line(ax, "Posterior mean").get_xydata(), np.c_[signal, truth])
        band = [each for each in ax.collections if isinstance(each, PolyCollection)][-1].get_paths()[0].vertices
        assert abs(band[:, 1].max() - truth[-1]) < 0.03 * truth[-1]
    np.testing.assert_allclose(collection(ax, "crossings").get_offsets(), [[3**0.5, 0]], atol=0.05)


def test_an_estimator_keeps_its_colour(study):
    results, only = study("stein"), {"estimators": ["Posterior mean"]}
    drawn = [
        rs.plot.risk_curves(results),
        rs.plot.ratio_curves(results, **only),
        rs.plot.risk_over_prior(results, **only),
    ]
    assert len({to_hex(line(figure.axes[0], "Posterior mean").get_color()) for figure in drawn}) == 1


def test_twelve_estimators_differ_in_colour_and_in_greyscale(study):
    keys = rs.plot.risk_curves(study("crowded"), where={"n": 2, "sd": 1}).legends[0].legend_handles
    assert len({key.get_color() for key in keys}) == len({key.get_marker() for key in keys}) == 12


def test_coinciding_curves_are_nested(study):
    (ax,) = rs.plot.risk_curves(study("coinciding")).axes
    a, b, c, d = (line(ax, label).get_linewidth() for label in "ABCD")
    assert a > b > c == d


def test_a_huge_curve_brings_a_log_scale_unless_told(study):
    assert rs.plot.risk_curves(study("dwarfed")).axes[0].get_yscale() == "log"
    assert rs.plot.risk_curves(study("dwarfed"), y_scale="linear").axes[0].get_yscale() == "linear"
    assert rs.plot.risk_curves(study("coinciding")).axes[0].get_yscale() == "linear"


def test_a_ceiling_cuts_curves_off_and_flags_those_that_it_hides(study):
    for draw, top in ((rs.plot.risk_curves, 15), (rs.plot.ratio_curves, 1.5), (rs.plot.difference_curves, 5)):
        figure = draw(study("stein"), where={"p": 10}, ceiling=1.5, y_scale="linear")
        assert top < figure.axes[0].get_ylim()[1] < 1.2 * top and "cut off" in figure.note
    figure = rs.plot.risk_curves(study("dwarfed"), ceiling=2)
    assert "Off the scale" in legend(figure) and figure.axes[0].get_yscale() == "linear"


def test_troubled_cells_are_marked_and_not_bridged(study):
    figure = rs.plot.risk_curves(study("troubled"))
    assert {"Infinite", "Failed", "Seer (oracle)", "Dropping (conditional)"} <= set(legend(figure))
    risks = study("troubled").risk.query("estimator == 'Fragile' and status == 'ok'")
    assert line(figure.axes[0], "Fragile").get_xdata().tolist() == risks.theta.tolist() != []
    assert "Band open above (heavy tail)" in legend(rs.plot.risk_curves(study("heavy")))


def test_risk_against_n_has_slope_minus_one(study):
    (ax,) = rs.plot.risk_against_n(study("crowded"), where={"sd": 1, "mu": 0}, estimators="Rule 0").axes
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert np.polyfit(*np.log(line(ax, "Rule 0").get_xydata().T), 1)[0] == pytest.approx(-1, abs=0.2)


def test_a_tuning_factor_makes_one_line(study):
    (ax,) = rs.plot.risk_curves(study("tuned"), where={"mu": 0}).axes
    c, risk = line(ax, "Shrunk").get_xydata().T
    np.testing.assert_allclose(risk, c**2 * line(ax, "Mean").get_ydata())


def test_the_matrix_reads_from_row_to_column(study):
    (ax,) = rs.plot.dominance_matrix(study("stein")).axes
    ((rival, estimator),) = line(ax, "dominates").get_xydata().astype(int)
    assert (ax.get_yticklabels()[estimator].get_text(), ax.get_xticklabels()[rival].get_text()) == (
        "James-Stein",
        "MLE",
    )


def test_the_map_shows_the_true_winners(study):
    (ax,) = rs.plot.winner_map(study("plane"), where={"loss": "squared"}).axes
    for label, by in (("Mean", 1), ("Half", 0.5), ("Zero", 0)):
        for column, row in line(ax, label).get_xydata().astype(int):
            risks = {c: c**2 * [0.5, 1, 2, 4][row] ** 2 / 5 + ((1 - c) * column / 4) ** 2 for c in (1, 0.5, 0)}
            assert risks[by] <= 1.15 * min(risks.values())


def test_bars_stack_squared_bias_on_variance(study):
    (ax,) = rs.plot.bias_variance(study("coinciding"), where={"mu": 2}, estimators="D").axes
    tops = [bar.get_x() + bar.get_width() for bar in ax.patches]
    np.testing.assert_allclose(tops, [0.128, 0.128 + 0.16], rtol=0.13)  # Four errors, at 2,000 replications.


def test_curves_of_squared_bias_and_variance_share_a_scale(study):
    axes = rs.plot.bias_variance(study("coinciding"), estimators="D").axes
    squared = (0.2 * np.linspace(-2, 2, 9)) ** 2
    for ax, truth in zip(axes, (squared, 0.128, squared + 0.128), strict=True):
        np.testing.assert_allclose(line(ax, "D").get_ydata(), truth, atol=0.032)  # Four errors of the largest.
    assert len({ax.get_ylim() for ax in axes}) == 1


def test_the_strip_changes_colour_where_the_risks_cross(study):
    grid = {"mu": {"from": 0, "to": 2, "points": 9}}
    half = {"use": "posterior_mean", "prior": {"use": "normal", "mean": 0, "sd": 1}}
    keys = {"grid": grid, "model": {"use": "normal", "n": 1, "sd": 1}, "truth": {"theta": "$mu"}, "method": "exact"}
    (ax,) = rs.plot.risk_curves(rs.Study(**keys, estimators={"MLE": "mle", "Half": half}).run(1, progress=False)).axes
    spans = {span.get_label(): (span.get_x(), span.get_x() + span.get_width()) for span in ax.patches}
    # (1 + μ²)/4 passes 1 at √3, between the grid points 1.5 and 1.75.
    assert (spans, ax.get_ylabel()) == ({"best: Half": (0, 1.625), "best: MLE": (1.625, 2)}, "MSE")


def test_the_strip_gives_way_to_limits_and_can_be_turned_off(study, faults):
    for options in ({"limits": {"risk": [0, 1]}, "size": [3.4, 3]}, {"mark_best": False}):
        figure = rs.plot.risk_curves(study("troubled"), **options)
        assert (list(figure.axes[0].patches), faults(figure)) == ([], [])


def test_the_bayes_rule_is_ringed(study):
    (ax,) = rs.plot.bayes_risk(study("stein"), where={"p": 10}).axes
    ((risk, row),) = line(ax, "Least").get_xydata()
    assert (ax.get_yticklabels()[int(row)].get_text(), risk) == ("Posterior mean", pytest.approx(5, abs=0.07))


@pytest.mark.parametrize(
    ("null", "pieces"), [(0, [[-2, -1], [0], [1, 2]]), ([-np.inf, 0], [[-2, -1, 0], [1, 2]])], ids=["point", "half"]
)
def test_no_line_is_drawn_across_the_edge_of_a_null_hypothesis(null, pieces):
    keys = {"grid": {"mu": [-2, -1, 0, 1, 2]}, "model": {"use": "normal", "n": 1, "sd": 1}, "truth": {"theta": "$mu"}}
    test = {"use": lambda x: {"reject": x[:, 0] > 1.64}, "vectorized": True}
    study = rs.Study(**keys, loss={"use": "hypothesis", "null": null}, estimators={"z": test}, replications=500)
    (ax,) = rs.plot.risk_curves(study.run(1, progress=False)).axes
    assert [each.get_xdata().tolist() for each in ax.lines if each.get_label() == "z"] == pieces


@pytest.mark.parametrize("method", ["monte_carlo", "exact"])
def test_cells_that_used_a_fallback_are_marked(method):
    keys = {"grid": {"theta": [0.05, 0.1, 1]}, "model": {"use": "binomial", "n": 20}, "truth": {"theta": "$theta"}}
    shaky = {"use": lambda x: x / 20 if x else np.nan, "on_failure": "mle"}
    results = rs.Study(**keys, estimators={"Shaky": shaky}, method=method).run(1, progress=False)
    for draw in (rs.plot.risk_curves, rs.plot.measure_curves)[: 1 if method == "exact" else 2]:
        figure = draw(results)
        assert {"Shaky (fallback)", "Fallback used"} <= set(legend(figure))
        assert line(figure.axes[0], "Fallback used").get_xdata().tolist() == [0.05, 0.1]


def test_factors_may_have_the_names_that_drawing_uses(faults):
    grid = {"x": [0, 1, 2], "line": [True, False], "top": ["a", 2]}
    keys = {"grid": grid, "model": {"use": "normal", "n": 2, "sd": 1}, "truth": {"theta": "$x"}, "replications": 50}
    mean = {"use": lambda x, a, b: x.mean(axis=1), "vectorized": True, "a": "$line", "b": "$top"}
    results = rs.Study(**keys, estimators={"Mean": mean, "MLE": "mle"}).run(1, progress=False)
    figure = rs.plot.risk_curves(results, where={"top": 2})
    assert ([ax.get_title() for ax in figure.axes], faults(figure)) == (["line = true", "line = false"], [])


def test_the_zip_opens_at_the_coverage(study):
    results = study("intervals")
    (ax,) = rs.plot.zip_plot(results, where={"n": 4, "mu": 0.5}, estimators="Wald").axes
    coverage = results.measures.query("measure == 'coverage' and n == 4 and mu == 0.5 and estimator == 'Wald'")
    assert np.min(collection(ax, "Misses").get_segments(), axis=(0, 1))[1] == pytest.approx(
        100 * coverage.estimate.item(), abs=0.5
    )


def test_prior_weights_follow_the_law_of_the_norm(study):
    weights = study("stein").prior_weights.query("p == 5").prior_weight
    edges = np.clip(np.arange(-0.25, 3.5, 0.5), 0, 3)
    np.testing.assert_allclose(weights, np.diff(stats.chi(5).cdf(edges * 5**0.5)), atol=4 * 0.5 / 2**6.5)
    weights = study("labels").prior_weights.query("prior == '_2%'").prior_weight
    edges = np.clip(np.arange(-2.25, 2.5, 0.5), -2, 2)
    np.testing.assert_allclose(weights, np.diff(stats.norm(1, 2).cdf(edges)), atol=1e-12)


@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5)).filter(lambda pair: pair[0] < pair[1])))
def test_the_diagram_has_just_the_arrows_that_no_path_implies(pairs):
    def reaches(start, end, among):
        return any(a == start and (b == end or reaches(b, end, among)) for a, b in among)

    arrows, depths = covers(np.array([[(a, b) in pairs for b in range(6)] for a in range(6)]))
    assert set(map(tuple, np.argwhere(arrows))) == {pair for pair in pairs if not reaches(*pair, pairs - {pair})}
    assert all(depths[a] < depths[b] for a, b in pairs)


def test_labels_stay_text_on_a_users_axes_and_settings_are_left_alone(study, labels):
    with mpl.rc_context({"svg.fonttype": "none", "lines.linewidth": 5}):
        before = dict(mpl.rcParams)
        ax = Figure().subplots()
        assert rs.plot.risk_curves(study("labels"), ax=ax) is ax.figure
        own = rs.plot.risk_curves(study("labels"))
        assert dict(mpl.rcParams) == before
        assert line(own.axes[0], "NA").get_linewidth() < 5 <= line(ax, "NA").get_linewidth()
        assert legend(own) == [text.get_text() for text in ax.get_legend().get_texts()] == labels
        for figure in (ax.figure, own):
            figure.savefig(file := io.StringIO(), format="svg")
            assert ">$1 rule$<" in file.getvalue() and ">&lt;b&gt;A&amp;B&lt;/b&gt;<" in file.getvalue()


def test_letters_of_other_scripts_come_from_an_installed_font(faults):
    if not any("CJK" in font.name for font in mpl.font_manager.fontManager.ttflist):
        pytest.skip("needs a font for Chinese")
    keys = {"model": {"use": "binomial", "n": 5}, "truth": {"theta": 0.5}, "estimators": {"最尤推定量": "mle"}}
    figure = rs.plot.risk_curves(rs.Study(**keys).run(workers=1, progress=False))
    with warnings.catch_warnings(action="error"):
        figure.savefig(io.BytesIO(), format="pdf")
        assert faults(figure) == []


def test_options_set_size_panels_and_names(study, faults):
    options = {"size": [3.4, 5], "columns": 1, "labels": {"signal": "‖θ‖/√p"}, "limits": {"ratio": [0, 1.5]}}
    figure = rs.plot.ratio_curves(study("stein"), **options)
    np.testing.assert_allclose(figure.get_size_inches(), [3.4, 5])
    assert (figure.axes[1].get_xlabel(), figure.axes[1].get_ylim(), faults(figure)) == ("‖θ‖/√p", (0, 1.5), [])
    figure = rs.plot.risk_curves(
        study("crowded"), where={"sd": [1, 2], "n": [2, 5]}, panels="n", context="talk", share_y=True
    )
    assert [ax.get_title() for ax in figure.axes[:2]] == ["sd = 1, n = 2", "sd = 1, n = 5"]
    assert len({ax.get_ylim() for ax in figure.axes}) == 1 and faults(figure) == []


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"where": {"p": 7}}, 'where: no level of p "7"'),
        ({"where": {"signl": 0}}, 'Did you mean "signal"'),
        ({"estimators": ["Stein"]}, 'Did you mean "James-Stein"'),
        ({"yscale": "log"}, 'Did you mean "y_scale"'),
        ({"limits": {"risk": [2, 1]}}, "the lower first"),
        ({"reference": "James-Stein"}, "run it again"),
        ({"ax": Figure().subplots()}, "2 panels"),
        ({"ax": "left"}, "matplotlib axes"),
    ],
)
def test_mistakes_are_explained(study, keywords, message):
    with pytest.raises(rs.InputError, match=message):
        rs.plot.risk_curves(study("stein"), **keywords)


@pytest.mark.parametrize(
    "report", [{"panels": ["q"]}, {"figures": ["risks"]}, {"labels": {"q": ""}}, {"estimators": "B"}]
)
def test_a_mistake_in_the_config_is_found_before_the_run(report):
    with pytest.raises(rs.InputError, match=next(iter(report))):
        rs.Study(model={"use": "binomial", "n": 5}, truth={"theta": 0.5}, estimators={"A": "mle"}, report=report)


def test_a_posterior_is_drawn_with_its_region_and_prior(faults):
    belief = rs.posterior(rs.models.Binomial(n=10), rs.priors.Beta(a=1, b=1), 0)
    figure = rs.plot.posterior(belief)
    x, density = line(figure.axes[0], "density").get_xydata().T
    np.testing.assert_allclose(density, 11 * (1 - x) ** 10)
    assert legend(figure) == ["Density", "95% HPD region: 0 to 0.2384", "Prior"]
    far = rs.posterior({"use": "normal", "n": 2, "sd": 1}, "flat", [1e8, 1e8 + 1])
    vector = rs.posterior({"use": "normal_means", "p": 3}, "flat", [1, 2, 3])
    assert [faults(rs.plot.posterior(each)) for each in (belief, belief.predictive(), far, vector)] == [[]] * 4


def test_a_point_mass_is_drawn_with_its_probability():
    parts = [{"use": "discrete", "values": [0], "probabilities": [1]}, {"use": "normal", "mean": 0, "sd": 2}]
    prior = {"use": "mixture", "components": parts, "weights": [0.5, 0.5]}
    null, slab = stats.norm.pdf(2, 0, [1, 5**0.5])
    figure = rs.plot.posterior(rs.posterior({"use": "normal", "n": 1, "sd": 1}, prior, [2]))
    assert f"Probability {null / (null + slab):.3g} at 0" in legend(figure)
