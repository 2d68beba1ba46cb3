"""Model, prior and data make a posterior: one object for a whole batch of data sets."""
