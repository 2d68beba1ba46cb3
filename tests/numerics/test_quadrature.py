"""The adaptive integrator against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate as quadpack
from scipy import special, stats

import riskstudy as rs
from riskstudy.distributions.tabulated import tabulate
from riskstudy.numerics.panels import Factors
from riskstudy.numerics.quadrature import Accuracy, integrate


@np.errstate(all="ignore")
def over_unit_interval(function, places):
    """The integrals of function(t − place) from 0 to 1, and their error bounds."""
    places = np.array(places)
    edges = np.tile([0.0, 0.5, 1], (len(places), 1))
    panels = integrate(lambda t, owner: Factors(function(t - places[owner])[None]), edges, Accuracy(1e-10, 0.0, 400))
    return [part[0] for part in panels.totals(len(places))]


ROUGH = {
    "jump": (lambda d: 1.0 * (d > 0), lambda c: 1 - c, 1e-9),
    "corner": (abs, lambda c: (c**2 + (1 - c) ** 2) / 2, 1e-9),
    "pole": (lambda d: abs(d) ** -0.25, lambda c: (c**0.75 + (1 - c) ** 0.75) / 0.75, 1e-7),
}


@pytest.mark.parametrize("kind", ROUGH)
@given(st.integers(1, 1000))
def test_the_bound_holds_the_integral_wherever_the_function_is_rough(kind, step):
    (function, exact, widest), place = ROUGH[kind], step / 1001.37
    (value,), (error,) = over_unit_interval(function, [place])
    assert abs(value - exact(place)) <= error + 1e-15
    assert error < widest * value


def test_a_pole_that_cannot_be_integrated_gives_infinity():
    assert over_unit_interval(lambda d: 1 / abs(d), [0.3137])[0] == [np.inf]


@pytest.mark.parametrize("kind", ROUGH)
def test_an_integral_has_the_same_digits_alone_as_in_a_batch(kind):
    function, places = ROUGH[kind][0], [0.11, 0.47, 0.9]
    alone = [over_unit_interval(function, [place])[0][0] for place in places]
    assert list(over_unit_interval(function, places)[0]) == alone


def test_a_density_whose_highest_peak_overflows_beside_the_one_that_was_guessed():
    def log_density(x, rows):
        return np.logaddexp(-x * x / 2, 2000 - (x - 3) ** 2 * 2000)

    law = tabulate(log_density, -np.inf, np.inf, np.zeros((1, 1)))
    assert law.mean() == pytest.approx([3], abs=1e-9)
    assert law.log_integral == pytest.approx([2000 + np.log(np.pi / 2000) / 2], abs=1e-8)


@pytest.mark.parametrize("x", [0.5, 3])
def test_the_horseshoe_density_is_integrated_across_its_pole(x):
    def horseshoe(theta):
        v = theta * theta / 2
        return np.log(np.exp(v) * special.exp1(v) if v < 500 else 1 / v - 1 / v**2 + 2 / v**3)

    def weight(scale, power):
        return (scale**2 / (1 + scale**2)) ** power * stats.norm.pdf(x, 0, np.hypot(1, scale)) / (1 + scale**2)

    whole, kept = (quadpack.quad(weight, 0, np.inf, (power,))[0] for power in (0, 1))
    posterior = rs.posterior({"use": "normal", "n": 1, "sd": 1}, horseshoe, [x])
    assert posterior.mean() == pytest.approx(x * kept / whole, abs=1e-8)
