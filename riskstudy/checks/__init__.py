"""The contract tests of models, priors, losses and estimators, which users can run on their own classes."""
