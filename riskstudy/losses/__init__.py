"""Loss functions, each with the action that minimises its posterior expectation."""

from riskstudy.core.registry import exports

__getattr__, __dir__ = exports(__name__)
