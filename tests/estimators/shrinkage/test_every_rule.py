"""What every rule for normal means owes, on data that nobody chose."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskstudy.core.errors import InputError
from riskstudy.models.binomial import Binomial

FITTED = [
    *({"use": "empirical_bayes", "method": method, "details": True} for method in ("likelihood", "moments", "sure")),
    {"use": "spike_and_slab", "details": True},
    {"use": "spike_and_slab", "summary": "median", "details": True},
    {"use": "npmle", "details": True},
]
RULES = [*FITTED, {"use": "soft_threshold", "threshold": "sure"}, {"use": "hard_threshold"}]

cells = st.tuples(st.floats(-1e5, 1e5) | st.floats(-5, 5), st.floats(1e-3, 1e3) | st.just(1.0))


@pytest.mark.parametrize("spec", RULES, ids=str)
@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(cells, min_size=1, max_size=12))
def test_estimates_are_finite_and_stay_between_the_data_and_zero(decide, spec, rows):
    y, sd = np.transpose(rows)
    decision = decide(spec, y, sd)
    assert all(np.isfinite(part).all() for part in decision.values())
    slack = sd.max() / 40
    assert (decision["estimate"] >= min(y.min(), 0) - slack).all()
    assert (decision["estimate"] <= max(y.max(), 0) + slack).all()
    assert np.all(decision.get("lower", 0) <= decision.get("upper", 0))


@pytest.mark.parametrize("spec", [*RULES, {"use": "berger", "center": "mean", "positive_part": True}], ids=str)
def test_units_order_and_the_other_rows_do_not_matter(decide, spec):
    rng = np.random.default_rng(0)
    sd = np.exp(rng.standard_normal(15))
    y = np.asfortranarray(rng.standard_t(2, (6, 15)) + sd * rng.standard_normal((6, 15)))
    y.flags.writeable = False
    together = decide(spec, y, sd)["estimate"]
    tolerance = 1e-3 if spec["use"] == "npmle" else 1e-7  # The NPMLE stops within 1e-6 of its optimum.
    np.testing.assert_allclose([decide(spec, row, sd)["estimate"][0] for row in y], together, atol=tolerance)
    for unit in (1e-12, 1e12):
        changed = decide(spec, unit * y[:, ::-1], unit * sd[::-1])["estimate"]
        np.testing.assert_allclose(changed[:, ::-1] / unit, together, atol=tolerance)


@pytest.mark.parametrize("spec", FITTED, ids=str)
def test_a_fitted_point_mass_has_a_posterior_sd_of_zero(decide, spec):
    assert decide(spec, [0.1, -0.2, 0.0, 0.1], [1, 1, 2, 1])["se"].max() == 0


@pytest.mark.parametrize("spec", RULES, ids=str)
def test_another_model_is_refused(make_rule, spec):
    with pytest.raises(InputError, match="normal_means"):
        make_rule(spec, Binomial(n=5))
