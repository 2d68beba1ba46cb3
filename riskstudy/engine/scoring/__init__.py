"""From decisions to losses and the ingredients of the performance measures, whatever the sampler."""
