"""Trying a user's estimator or model on a few data sets, to catch the slips that would give a wrong number."""
