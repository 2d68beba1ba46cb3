"""The posteriors of a batch of data sets, for studies and for `rs.posterior` alike.

`choose.updater` is the way in. It hands one log density (`unnormalised`) to a back end (`backend`), which returns a
`Posterior` (`base`).

Back ends: `exact` (by way of `conjugate`, `quadrature` and `trapezoid`), `importance`, `chains` and
`normal_approximation`. The trapezoid rule has two quicker grids: `sample_grid` for a normal sample, and `shift_grid`
for a location or scale family in a simulation.
Combinators, which make a posterior out of simpler ones: `mixtures`, `vectors`, `collapsed` and `hierarchical`.
"""
