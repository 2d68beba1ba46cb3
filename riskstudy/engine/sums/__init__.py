"""From the losses of the replicates to running sums, and from those to a risk with its band."""
