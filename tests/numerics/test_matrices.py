import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskstudy.numerics.matrices import inverse, inverse_root


@given(st.integers(1, 7), st.integers(0, 2**32 - 1))
def test_the_inverse_root_is_that_of_lapack(size, seed):
    factors = np.random.default_rng(seed).standard_normal((5, size, size + 3))
    matrices = factors @ factors.swapaxes(1, 2)
    expected = np.linalg.inv(np.linalg.cholesky(matrices)).swapaxes(1, 2)
    np.testing.assert_allclose(inverse_root(matrices), expected, rtol=1e-8, atol=1e-10)


def test_a_matrix_that_is_not_positive_definite_spoils_only_its_own_row():
    with np.errstate(invalid="ignore"):
        roots = inverse_root(np.array([[[1.0, 2], [2, 1]], [[4, 0], [0, 1]]]))
    assert np.isnan(roots[0]).any()
    assert roots[1].tolist() == [[0.5, 0], [0, 1]]


@pytest.mark.parametrize("p", [1, 4, 12, 13, 40])
def test_inverse_roots_and_inverses_are_numpys_at_any_size_and_nan_for_a_matrix_that_is_not_positive(p):
    x = np.random.default_rng(p).standard_normal((4, p + 3, p))
    matrices = x.mT @ x * np.array([1, -1, np.nan, 1])[:, None, None]
    with np.errstate(invalid="ignore"):
        roots, inverses = inverse_root(matrices), inverse(matrices)
    expected = np.linalg.inv(matrices[::3])
    np.testing.assert_allclose((roots @ roots.mT)[::3], expected, atol=1e-10)
    np.testing.assert_allclose(inverses[::3], expected, atol=1e-10)
    assert not np.tril(roots[::3], -1).any()
    assert np.isnan(roots[1:3, 0, 0]).all()
    assert np.isnan(inverses[1:3]).all()
