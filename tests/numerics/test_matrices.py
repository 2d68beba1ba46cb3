import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from riskstudy.numerics.matrices import inverse_root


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
