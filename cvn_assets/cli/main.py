"""The `cvn` command: its subcommands, and how errors become exit codes."""

import sys
from importlib import import_module

import typer

from cvn_assets.errors import CvnError, InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _root() -> None:
    """Fold forensics, focal-loss models and an honest go / no-go."""


for name in ("run", "ui", "diagnose", "candles", "fetch", "init", "train", "predict", "lock", "rollback"):
    try:
        app.command(name)(getattr(import_module(f"cvn_assets.cli.{name}"), name))
    except ModuleNotFoundError:
        continue


def main() -> None:
    try:
        app()
    except (CvnError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError | OSError) else 1)
