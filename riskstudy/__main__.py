"""The `riskstudy` command, and `python -m riskstudy`: settings that belong to a whole process, and then the app."""

import gc
import os


def main() -> None:
    # Studies use one thread a process, and OpenBLAS would start the others as NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Looking for them reads every installed package.
    # Imports make 100,000 lasting objects, which the collector would look through again and again, and at exit.
    gc.set_threshold(30_000)
    from riskstudy.cli import app

    try:
        app(prog_name="riskstudy")
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
