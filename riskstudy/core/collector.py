"""Sparing the garbage collector the objects that imports make. It is for processes that are ours, not a caller's."""

import gc
import sys


def pass_over_imports() -> None:
    """From now on, exempt from collection all that is alive when new modules are found to have been imported.

    Those objects last, and looking through them again and again is a fifth of a small study's time.
    """
    modules = 0

    def before_collecting(phase: str, details: object) -> None:
        nonlocal modules
        if modules != len(sys.modules):
            modules = len(sys.modules)
            gc.freeze()

    gc.callbacks.append(before_collecting)
