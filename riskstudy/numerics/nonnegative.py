"""Newton steps that keep every variable non-negative, for many problems at once. SciPy's `nnls` takes one."""

import numpy as np

from riskstudy.core.types import Array

_RIDGE = 1e-11
"""Nearly equal columns make the Hessian singular to rounding; this share of its diagonal is added."""
_NEIGHBOURS = 6


def nonnegative_step(hessian: Array, gradient: Array, start: Array, free: Array) -> Array:
    """A point x ≥ 0 that lowers the quadratic with this Hessian, and this gradient at `start`.

    It heads for the minimum over the `free` variables, and each variable that reaches zero on the way is held
    there: the inner loop of Lawson and Hanson's method. Variables that are not free must start at zero.
    Variables far apart in the order are first taken to be unrelated, so that many can be held at once.
    """
    count = start.shape[1]
    diagonal = np.arange(count)
    scale = np.sqrt(np.where(free, hessian[:, diagonal, diagonal], 1))
    hessian = hessian / (scale[:, :, None] * scale[:, None, :])
    hessian[:, diagonal, diagonal] = 1 + _RIDGE
    origin, descent = start * scale, -gradient / scale
    result = _descend(hessian, descent, origin, free, _NEIGHBOURS)
    move = result - origin
    worse = ((descent - (hessian @ move[..., None])[..., 0] / 2) * move).sum(axis=1) <= 0
    if worse.any():
        result[worse] = _descend(hessian[worse], descent[worse], origin[worse], free[worse], count)
    return np.asarray(result / scale)


def _descend(hessian: Array, descent: Array, origin: Array, free: Array, reach: int) -> Array:
    """Each variable moves until the first of those within `reach` places of it meets zero."""
    count = origin.shape[1]
    near = (np.arange(-reach, reach + 1)[:, None] + np.arange(count)).clip(0, count - 1)
    result, rows, x, identity = origin.copy(), np.arange(len(origin)), origin, np.eye(count)
    while rows.size:
        # A held variable's equation says that it moves to zero.
        system = np.where(free[:, :, None], hessian, identity)
        move = np.linalg.solve(system, np.where(free, descent, -origin)[..., None])[..., 0]
        goal = np.where(free, origin + move, 0)
        below = goal < 0
        room = np.divide(x, x - goal, out=np.ones_like(x), where=below)
        length = room[:, near].min(axis=1)
        free = free & ~(below & (room == length))
        x = np.where(free, np.maximum(x + length * (goal - x), 0), 0)
        result[rows] = x
        if not (going := below.any(axis=1)).all():
            rows, x, free, hessian, origin, descent = (a[going] for a in (rows, x, free, hessian, origin, descent))
    return result
