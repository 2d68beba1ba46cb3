"""Importance sampling: a `proposal` is put at each `peak`, and the `posterior` is kept if its `weights` pass."""
