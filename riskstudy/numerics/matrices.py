"""Many small matrices at once. LAPACK takes them one by one, which is slow at the size of a few parameters."""

import numpy as np

from riskstudy.core.types import Array


def inverse_root(matrices: Array) -> Array:
    """For (batch, d, d) positive definite matrices A, the upper triangular R with R·Rᵀ = A⁻¹. Others give NaNs."""
    rest = np.array(matrices.T, dtype=float, order="C")
    columns = np.zeros(rest.shape)
    for j, column in enumerate(columns):
        # Cholesky's elimination, with each step done to the identity too.
        column[j] = 1
        scale = 1 / np.sqrt(rest[j, j])
        column[: j + 1] *= scale
        multiples = rest[j, j + 1 :] * scale
        columns[j + 1 :, : j + 1] -= multiples[:, None] * column[: j + 1]
        rest[j + 1 :, j + 1 :] -= multiples[:, None] * multiples
    return columns.T
