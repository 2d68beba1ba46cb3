"""One cell's risk: weighted data sets, running sums and error bands."""
