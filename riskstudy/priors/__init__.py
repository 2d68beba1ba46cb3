"""Distributions on the parameters, proper or not."""

from riskstudy.core.registry import exports

__getattr__, __dir__ = exports(__name__)
