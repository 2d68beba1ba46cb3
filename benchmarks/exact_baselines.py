"""Exact risks and a least favourable prior by SciPy, with the rules that both sides use."""

import numpy as np
import scipy


def positive_part(y, a):
    return y * np.maximum(1 - a / np.einsum("ij,ij->i", y, y), 0)[:, None]


def radial(p, norms):
    """E‖h(S)·y − θ‖² = E[h²S] − 2λ·E′[h] + λ, where S is χ²(p, λ) under E and χ²(p + 2, λ) under E′."""
    noncentrality = norms**2

    def terms(s):
        h = max(1 - (p - 2) / s, 0)
        own, above = scipy.stats.ncx2.pdf(s, [[p], [p + 2]], noncentrality)
        return h * h * s * own - 2 * noncentrality * h * above

    top = (np.sqrt(p + noncentrality.max()) + 9) ** 2
    return scipy.integrate.quad_vec(terms, 0, top, epsrel=1e-10, norm="max")[0] + noncentrality


def hard(x):
    return x * (abs(x) > 1.7)


def jumps(thetas):
    def terms(x):
        return (hard(x) - thetas) ** 2 * np.exp(-((x - thetas) ** 2) / 2) / np.sqrt(2 * np.pi)

    return scipy.integrate.quad_vec(terms, thetas.min() - 9, thetas.max() + 9, epsrel=1e-10, norm="max")[0]


def plane(norms):
    def terms(y):
        estimate = positive_part(y, 1)[..., None]
        loss = (estimate[:, 0] - norms) ** 2 + estimate[:, 1] ** 2
        return loss * np.exp(-((y[:, :1] - norms) ** 2 + y[:, 1:] ** 2) / 2) / (2 * np.pi)

    return scipy.integrate.cubature(terms, [-8.1, -8.1], [norms.max() + 8, 8], rtol=1e-7).estimate


def add_two(x, n):
    return (x + 2) / (n + 4)


def binomial(n, thetas):
    x, theta = np.arange(n + 1), thetas[:, None]
    return np.einsum("ij,ij->i", scipy.stats.binom.pmf(x, n, theta), (add_two(x, n) - theta) ** 2)


def least_favourable(m):
    """SLSQP on a fixed grid, with the exact gradient. It bounds the minimax risk to only about five digits."""
    theta, x = np.linspace(-m, m, int(40 * m) + 1), np.arange(-m - 8, m + 8, 0.2)
    chances = 0.2 * np.exp(-((x - theta[:, None]) ** 2) / 2) / np.sqrt(2 * np.pi)

    def minus_bayes_risk(weights):
        rule = (weights * theta) @ chances / (weights @ chances)
        risks = np.einsum("ij,ij->i", chances, (rule - theta[:, None]) ** 2)
        return -weights @ risks, -risks

    count = len(theta)
    return theta, scipy.optimize.minimize(
        minus_bayes_risk,
        np.full(count, 1 / count),
        jac=True,
        method="SLSQP",
        bounds=scipy.optimize.Bounds(0, 1),
        constraints=scipy.optimize.LinearConstraint(np.ones(count), 1, 1),
        options={"ftol": 1e-10, "maxiter": 500},
    ).x
