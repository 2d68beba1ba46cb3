"""How far a `dominates` verdict holds beyond the grid's points.

duels       The two rules behind each verdict, and the true values at which they met.
arguments   Showing that a verdict holds for every θ,
argue       for those duels that allow it, with the answers cached.
search      Else looking for a true value at which it fails,
effort      with as much work as the study can spare,
off_grid    on the study's own workers and cache.
examine     From all that to the columns `scope` and `fails_at` of `dominance.csv`.
challenge   The search's evidence as a table of its own, on request.
"""
