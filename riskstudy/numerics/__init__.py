"""Batched quadrature, root finding and optimisation, with no statistics in them."""
