"""Batches of probability distributions: what priors, posteriors and predictions are made of."""
