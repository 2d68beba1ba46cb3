"""The shrinkage rules as a careful NumPy and SciPy user writes them. Each maps a batch of data sets to estimates."""

import numpy as np
import scipy


def npmle(y, atoms=300):
    """Constrained Newton steps on NNLS, one data set at a time, on a coarser grid than ours."""
    estimates = np.empty_like(y)
    for row, estimate in zip(y, estimates, strict=True):
        grid = np.linspace(row.min(), row.max(), atoms)
        likelihood = np.exp(-0.5 * (row - grid[:, None]) ** 2)
        weights = np.zeros(atoms)
        weights[::20] = 1 / len(weights[::20])
        for _ in range(100):
            density = weights[weights > 0] @ likelihood[weights > 0]
            gradient = likelihood @ (1 / density) / len(row)
            if gradient.max() < 1 + 1e-6:
                break
            padded = np.pad(gradient, 1)
            support = (weights > 0) | ((gradient >= padded[:-2]) & (gradient >= padded[2:]) & (gradient > 1))
            system = np.vstack([(likelihood[support] / density).T - 2, np.ones(support.sum())])
            triangle = np.linalg.qr(np.column_stack([system, np.append(np.zeros(len(row)), 1)]), mode="r")
            goal = scipy.optimize.nnls(triangle[:, :-1], triangle[:, -1])[0]
            move = goal / goal.sum() - weights[support]
            change = move @ likelihood[support] / density
            while np.log1p(np.maximum(change, -1 + 1e-16)).sum() < change.sum() / 3:
                move, change = move / 2, change / 2
            weights[support] += move
        estimate[:] = (weights * grid) @ likelihood / density
    return estimates


def spike_and_slab(y):
    """L-BFGS-B with the exact gradient, from one start, one data set at a time."""

    def parts(row, weight, rate):
        sides = [sign * row + rate for sign in (-1, 1)]
        mills = [np.sqrt(np.pi / 2) * scipy.special.erfcx(side / np.sqrt(2)) for side in sides]
        ratio = rate / 2 * (mills[0] + mills[1])
        return sides[0] * mills[0], sides[1] * mills[1], ratio, 1 - weight + weight * ratio

    def objective(point, row):
        weight, rate = scipy.special.expit(point[0]), np.exp(point[1])
        left, right, ratio, density = parts(row, weight, rate)
        slopes = (1 - weight) * (ratio - 1), ratio + rate**2 / 2 * (left + right - 2)
        return -np.log(density).sum(), [-weight * (slope / density).sum() for slope in slopes]

    estimates = np.empty_like(y)
    for row, estimate in zip(y, estimates, strict=True):
        point = scipy.optimize.minimize(objective, [-2, -1], args=(row,), jac=True, bounds=[(-15, 15), (-5, 5)]).x
        weight, rate = scipy.special.expit(point[0]), np.exp(point[1])
        left, right, _, density = parts(row, weight, rate)
        estimate[:] = weight * rate / 2 * (right - left) / density
    return estimates


def empirical_bayes(y, sd):
    """Fisher scoring for the marginal likelihood, on the rows that still move. It finds one peak, not the highest."""
    variance = sd**2
    tau2, rows = np.maximum(y.var(axis=1) - variance.mean(), 0), np.arange(len(y))
    for _ in range(200):
        w = 1 / (variance + tau2[rows, None])
        residuals = y[rows] - np.average(y[rows], 1, w, keepdims=True)
        before, tau2[rows] = tau2[rows], np.maximum(np.average(residuals**2 - variance, 1, w**2), 0)
        if not len(rows := rows[abs(tau2[rows] - before) > 1e-8 * (before + variance.min())]):
            break
    w = 1 / (variance + tau2[:, None])
    return y - variance * w * (y - np.average(y, 1, w, keepdims=True))


def hierarchical(y, sd, nodes=400):
    """Flat in μ and τ, by matrix products on one grid in log τ, with no check of its error."""
    tau = np.geomspace(1e-7 * sd.min(), 100 * sd.max(), nodes)
    w = 1 / (sd**2 + tau[:, None] ** 2)
    total, sums = w.sum(axis=1), y @ w.T
    logs = np.log(tau) + (np.log(w).sum(axis=1) - np.log(total) - y**2 @ w.T + sums**2 / total) / 2
    weights = scipy.special.softmax(logs, axis=1)
    return y - sd**2 * (y * (weights @ w) - (weights * sums / total) @ w)


def harmonic(y):
    shape, half = y.shape[1] / 2 - 1, (y**2).sum(axis=1, keepdims=True) / 2
    return (1 - shape / half * scipy.special.gammainc(shape + 1, half) / scipy.special.gammainc(shape, half)) * y


def berger(y, sd):
    return (1 - (y.shape[1] - 2) / (sd**2 * (y**2 / sd**4).sum(axis=1, keepdims=True))) * y


def sure_threshold(y):
    p, squares = y.shape[1], np.sort(y**2, axis=1)
    counts = np.arange(1, p + 1)
    risks = np.where(squares <= 2 * np.log(p), squares.cumsum(axis=1) + (p - counts) * squares - 2 * counts, np.inf)
    level = np.sqrt(np.take_along_axis(squares, risks.argmin(axis=1)[:, None], axis=1))
    return np.sign(y) * np.maximum(abs(y) - level, 0)


def oracle_separable(y, theta):
    atoms, counts = np.unique(theta, return_counts=True)
    return scipy.special.softmax(np.log(counts) - 0.5 * (y[..., None] - atoms) ** 2, axis=-1) @ atoms


def ridge(y, x):
    """Leave-one-out over 50 penalties, from one singular value decomposition."""
    left, values, right = np.linalg.svd(x, full_matrices=False)
    along, penalties = y @ left, np.geomspace(values[-1] ** 2 / 100, 100 * values[0] ** 2, 50)
    kept = values**2 / (values**2 + penalties[:, None])
    errors = [(y - (along * share) @ left.T) ** 2 @ (1 - left**2 @ share) ** -2 for share in kept]
    return (along * kept[np.argmin(errors, axis=0)] / values) @ right
