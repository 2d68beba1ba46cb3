import mpmath
import numpy as np
import pytest

from riskstudy.engine.exact.length import bessel_terms


@pytest.mark.parametrize("order", [-0.5, 0, 0.5, 4, 29.5, 30, 500])
def test_bessel_terms_on_both_sides_of_the_change_of_method(order):
    kappa = np.array([1e-8, 0.3, 5, 29.9, 30.1, 200, 1e4])
    with mpmath.workdps(40):
        values = [(mpmath.mpf(k), mpmath.besseli(order, k), mpmath.besseli(order + 1, k)) for k in kappa]
        log_m = [float(mpmath.log(own) - order * mpmath.log(k) - k) for k, own, _ in values]
        versine = [float(1 - above / own) for _, own, above in values]
    found = bessel_terms(order, kappa)
    assert found[0] == pytest.approx(log_m, rel=1e-13, abs=1e-12)
    assert found[1] == pytest.approx(versine, rel=1e-11, abs=1e-14)
