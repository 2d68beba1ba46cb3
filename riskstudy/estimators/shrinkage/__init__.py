"""Rules for many normal means, and ridge regression: the rivals that a new shrinkage estimator must face."""
