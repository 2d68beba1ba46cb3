"""Posteriors of normal means under the harmonic and hierarchical normal priors."""
