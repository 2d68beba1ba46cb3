import numpy as np
import pytest
from scipy import stats

from riskstudy import models

SHAPES = {"burr12": {"c": 2, "d": 0.7}, "chi2": {"df": 5}, "fisk": {"c": 2.5}, "gamma": {"a": 0.6}, "t": {"df": 3}}
SHAPES |= {"invgamma": {"a": 3}, "lomax": {"c": 1.5}, "weibull_min": {"c": 1.7}}
PLAIN = ["cauchy", "expon", "gumbel_r", "halfcauchy", "halfnorm", "logistic", "rayleigh"]


@pytest.mark.parametrize("family", [*SHAPES, *PLAIN])
@pytest.mark.parametrize("n", [1, 37])
def test_a_sum_by_formula_is_that_of_scipy_even_with_outliers(family, n):
    shapes, law = SHAPES.get(family, {}), getattr(stats, family)
    data = law.rvs(**shapes, size=(6, n), random_state=0)
    data[:4, 0] = 1e-30, 1e12, -1, 0
    sizes = np.array([1e-9, 0.3, 1, 40, 1e9])[:, None]
    for model, theta, options in [
        (models.Scale(family=family, n=n, **shapes), sizes, {"scale": sizes[..., None]}),
        (models.Location(family=family, n=n, scale=3, **shapes), 1 - sizes, {"loc": 1 - sizes[..., None], "scale": 3}),
    ]:
        with np.errstate(all="ignore"):
            expected = law.logpdf(data, **shapes, **options).sum(axis=-1)
        np.testing.assert_allclose(model.log_likelihood(data, {"theta": theta}), expected, rtol=1e-12, atol=1e-12)
