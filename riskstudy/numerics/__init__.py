"""Batched quadrature, root finding and optimisation, with no statistics in them.

| to integrate | use | with |
|---|---|---|
| anything, with its jumps and poles | `quadrature`, which is adaptive | `panels`, `singularities` |
| a density known by its log, by that rule | `density` | `mode_search`, `unconstrain` |
| a smooth density of one or two numbers, far sooner | `trapezoid` | `grid_density`, `far_peaks` |
| the weights of a mixture | `recentred_rule` | |

A slow function is read from a table by `interpolant` (one number), `surface` (two) or `tabulated_sums` (sums of it).
"""
