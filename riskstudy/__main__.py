"""The `riskstudy` command, and `python -m riskstudy`."""

import io
import os
import sys

from riskstudy.cli import app


def main() -> None:
    """Run the command line."""
    # Redirected on Windows, output is in a code page that lacks θ. Such a character is then spelt out as an escape,
    # here and in the workers, which take the setting from the environment.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
        os.environ["PYTHONIOENCODING"] = f"{sys.stdout.encoding}:backslashreplace"
    app(prog_name="riskstudy")


if __name__ == "__main__":
    main()
