import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskstudy.numerics.levels import LevelSets
from riskstudy.numerics.mode import find_mode
from riskstudy.numerics.peaks import climb, highest, highest_of_rows
from riskstudy.numerics.roots import find_root
from riskstudy.numerics.tables import count_below
from riskstudy.numerics.unconstrain import UnconstrainedDensity, UnconstrainingTransform

ROWS = np.arange(1)


def test_roots_of_a_batch_are_those_of_its_rows():
    targets = np.array([1e-9, 0.3, 8.0, 999.0])
    roots = find_root(lambda x: x**3 - targets, 0.0, 10.0)
    assert roots == pytest.approx(np.cbrt(targets), rel=1e-14)
    assert list(roots) == [find_root(lambda x, t=t: x**3 - t, np.zeros(1), 10.0)[0] for t in targets]


def test_a_root_may_be_a_jump_or_lie_beside_an_infinity():
    assert find_root(lambda x: np.where(x > 0.3, 1.0, -1.0), 0.0, 1.0) == pytest.approx(0.3, abs=1e-15)
    assert find_root(np.log, 0.0, 5.0) == pytest.approx(1)


def test_without_a_change_of_sign_the_root_is_the_nearer_end_and_nan_stays_nan():
    found = find_root(lambda x: x - np.array([-1, 2, np.nan]), 0.0, 1.0)
    np.testing.assert_array_equal(found, [0, 1, np.nan])


@given(st.floats(-1e9, 1e9), st.floats(-5, 9))
def test_climb_finds_a_normal_peak_of_any_width_at_any_distance(center, power):
    def height(x, rows):
        return -0.5 * ((x - center) / 10**power) ** 2

    found, _, width = climb(height, np.zeros(1), height(np.zeros(1), ROWS), ROWS)
    assert abs(found[0] - center) < 2 * 10**power
    assert width[0] == pytest.approx(10**power, rel=0.1)


@pytest.mark.parametrize("search", [highest, lambda f, grid: highest_of_rows(lambda x, rows: f(x), grid)])
def test_the_highest_peak_wins_though_the_grid_favours_another(search):
    def two_peaks(x):
        return np.maximum(-((x - 1) ** 2), 0.1 - 3 * abs(x - 4.4))

    assert search(two_peaks, np.arange(8.0)[:, None]) == pytest.approx([4.4], abs=1e-9)
    assert search(lambda x: -((x - 2.3) ** 2), np.array([0.0, 1, 1, 2, 2, 2, 4])[:, None]) == pytest.approx([2.3])
    assert search(lambda x: -x, np.arange(8.0)[:, None]) == [0]


def test_find_mode_climbs_a_narrow_curved_valley_and_reports_its_curvature():
    top = find_mode(lambda p, rows: -100 * (p[1] - p[0] ** 2) ** 2 - (1 - p[0]) ** 2, np.array([[[-1.2]], [[1.0]]]))
    assert top.point[:, 0] == pytest.approx([1, 1], abs=1e-6)
    assert np.linalg.inv(top.root[0] @ top.root[0].T) == pytest.approx(np.array([[802, -400], [-400, 200]]), rel=1e-3)
    assert top.quadratic.all()


def test_find_mode_tells_a_kink_from_a_smooth_peak():
    assert not find_mode(lambda p, rows: -abs(p[0] - 1) - p[1] ** 2, np.zeros((2, 1, 1))).quadratic.any()


def test_stretches_above_a_level_include_one_that_falls_between_grid_points():
    start, end = LevelSets(np.sin, np.arange(0, 10.0)[:, None]).above(0.9999)
    assert start[:, 0] == pytest.approx(np.arcsin(0.9999) + np.array([0, 2 * np.pi]))
    assert end[:, 0] == pytest.approx(np.pi - np.arcsin(0.9999) + np.array([0, 2 * np.pi]))


@given(st.lists(st.integers(0, 9), min_size=1, max_size=20), st.integers(-1, 10))
def test_table_search_agrees_with_numpy(entries, x):
    table = np.sort(entries)
    assert count_below(table[:, None], x)[0] == np.searchsorted(table, x, side="right")
    assert count_below(table[:, None], x, strictly=True)[0] == np.searchsorted(table, x)


@pytest.mark.parametrize("ends", [(-np.inf, np.inf), (2.0, np.inf), (-np.inf, 2.0), (-1.0, 3.0)])
def test_a_line_maps_there_and_back_with_the_slope_that_it_states(ends):
    line, u = UnconstrainingTransform(*ends), np.linspace(-5, 5, 11)
    x, log_slope, _ = line.unfold(u)
    assert line.to_line(x) == pytest.approx(u, abs=1e-12)
    assert (line.from_line(u + 1e-6) - line.from_line(u - 1e-6)) / 2e-6 == pytest.approx(np.exp(log_slope), rel=1e-6)


@pytest.mark.parametrize(
    ("near", "far", "improper"), [(-1, -3, True), (-0.99, -1.2, False), (0, -1, True), (2, -5, False)]
)
def test_the_powers_at_the_ends_decide_whether_an_integral_is_finite(near, far, improper):
    integrand = UnconstrainedDensity(
        lambda x, rows: near * np.log(x) + (far - near) * np.log1p(x), UnconstrainingTransform(0.0, np.inf), 1
    )
    assert integrand.powers[:, 0] == pytest.approx([near, far])
    assert integrand.improper[0] == improper
