"""Generalized linear models: the `model`, its `families` of responses, its `designs`, and the batched `fit`."""
