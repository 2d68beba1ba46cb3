"""The `riskstudy` command, and `python -m riskstudy`."""

from riskstudy.cli import app


def main() -> None:
    app(prog_name="riskstudy")


if __name__ == "__main__":
    main()
