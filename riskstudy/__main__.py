"""The `riskstudy` command, and `python -m riskstudy`: settings that belong to a whole process, and then the app."""

import gc
import os

from riskstudy.core.collector import pass_over_imports


def main() -> None:
    # Studies use one thread a process, and OpenBLAS would start the others as NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Looking for them reads every installed package.
    pass_over_imports()
    from riskstudy.cli import app

    try:
        app(prog_name="riskstudy")
    finally:
        gc.freeze()  # Exiting would collect everything once more.


if __name__ == "__main__":
    main()
