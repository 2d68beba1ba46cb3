"""Which data sets: batches of random draws, of Sobol points, or of every count with its probability."""
