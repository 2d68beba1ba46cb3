"""Sampling distributions."""

from riskstudy.core.registry import exports

__getattr__, __dir__ = exports(__name__)
