"""`python -m riskstudy` is the `riskstudy` command."""

from riskstudy.cli import app

app(prog_name="riskstudy")
