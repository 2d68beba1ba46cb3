"""From the risks of a study to its tables."""
