"""Calling an estimator on a batch of data sets, and recording what it returned and what went wrong."""
