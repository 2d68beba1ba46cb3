"""Many positive definite matrices at once, with NaNs for any that is not, where NumPy would refuse the whole batch."""

from contextlib import suppress

import numpy as np
import scipy

from riskstudy.core.types import Array

_MOST_IN_LOCKSTEP = 12
"""LAPACK takes matrices one by one, which is slow at the size of a few parameters and quick above this."""


def inverse_root(matrices: Array) -> Array:
    """For (batch, d, d) positive definite matrices A, the upper triangular R with R·Rᵀ = A⁻¹. Others give NaNs."""
    if matrices.shape[-1] > _MOST_IN_LOCKSTEP:
        roots = np.empty(matrices.shape)
        for matrix, root in zip(matrices, roots, strict=True):
            upper, failed = scipy.linalg.lapack.dpotrf(matrix.T)
            root[...] = np.nan if failed else scipy.linalg.lapack.dtrtri(upper, overwrite_c=True)[0]
        return roots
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


def diagonal(matrices: Array) -> Array:
    """The diagonal of each matrix."""
    return np.diagonal(matrices, axis1=-2, axis2=-1)


@np.errstate(all="ignore")
def cholesky(matrices: Array) -> Array:
    """The lower triangular L with L·Lᵀ = A, or NaNs for each A that is not positive definite beyond rounding."""
    with suppress(np.linalg.LinAlgError):
        roots: Array = np.linalg.cholesky(matrices)
        if (np.square(diagonal(roots)) > 1e-6 * diagonal(matrices)).all():
            return roots
    # Rounding can leave a singular matrix with positive pivots. The eigenvalues of its correlations tell.
    units = diagonal(matrices) ** -0.5
    values = np.linalg.eigvalsh(np.nan_to_num(matrices * units[..., None] * units[..., None, :], posinf=0, neginf=0))
    sound = (values[..., :1] > 4 * np.finfo(float).eps * values[..., -1:])[..., None]
    sound &= np.isfinite(matrices).all(axis=(-2, -1), keepdims=True)
    return np.where(sound, np.linalg.cholesky(np.where(sound, matrices, np.eye(matrices.shape[-1]))), np.nan)


def inverse_triangular(lower: Array) -> Array:
    """The inverse of each lower triangular matrix. NumPy's general inverse takes several times as long."""
    result = np.zeros(lower.shape)
    if lower.shape[-1] > _MOST_IN_LOCKSTEP:
        for index in np.ndindex(lower.shape[:-2]):
            result[index] = scipy.linalg.lapack.dtrtri(lower[index].T)[0].T
        return result
    for i in range(lower.shape[-1]):
        result[..., i, :i] = -np.einsum("...j,...jk->...k", lower[..., i, :i], result[..., :i, :i])
        result[..., i, i] = 1
        result[..., i, : i + 1] /= lower[..., i, i, None]
    return result


def inverse(matrices: Array) -> Array:
    """The inverse of each positive definite matrix, and NaNs for any other."""
    root = inverse_triangular(cholesky(matrices))
    return np.asarray(root.mT @ root)


def log_determinant(matrices: Array) -> Array:
    """That of each positive definite matrix, and NaN for any other."""
    return np.asarray(2 * np.log(diagonal(cholesky(matrices))).sum(axis=-1))


def is_covariance(matrix: Array) -> bool:
    """Whether one square matrix is symmetric, but for rounding, and positive definite."""
    if np.isnan(cholesky(matrix)).any():
        return False
    sds = np.sqrt(diagonal(matrix))
    return bool((abs(matrix - matrix.T) <= 1e-7 * np.outer(sds, sds)).all())
