"""One cell's risk, as a pipeline: sampler → (reduction) → estimator → loss → running sums.

| stage | where | what it makes |
|---|---|---|
| which data sets | `samplers/` (random draws, Sobol points, every count) and `exact/` (quadrature nodes) | `DataSets` |
| can they be smaller | `reductions/`, which call the rule through `decisions/` | `Reduced` |
| what is the loss | `scoring/`, for simulated and exact risk alike | values by channel |
| what is their mean | `sums/` for draws, and `exact/` for nodes | `Risk` |

`prepare` tries an estimator out (`trials/`) and chooses its reductions, once. `simulate` and `exact.exact_cells` then
run a `Job`.
"""
