"""The `cvn` command: its subcommands, and how errors become exit codes."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from cvn_assets.cli.interrupts import stopping_quietly
from cvn_assets.errors import CvnError, InputError
from cvn_assets.garbage import collect_garbage_seldom

# Plain help, because Rich's would double the time that `cvn --help` takes.
app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"cvn {version('cvn-assets')}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit."),
    ] = False,
) -> None:
    """Is this training fold broken, and does this change beat my baseline after costs?

    \b
    Examples:
      cvn run                      the whole study, on a synthetic market
      cvn run --candles DIR        the whole study, on your candles
      cvn ui                       the same study in Dagster's web UI
      cvn diagnose fold.parquet    why does my model stop at round 1?
    """


for name in (
    "run",
    "ui",
    "diagnose",
    "candles",
    "fetch",
    "init",
    "train",
    "predict",
    "signals",
    "lock",
    "refit",
    "rollback",
    "history",
    "prune",
    "serve",
):
    app.command(name)(getattr(import_module(f"cvn_assets.cli.{name}"), name))


def main() -> None:
    collect_garbage_seldom()
    try:
        with stopping_quietly():
            app()
    except (CvnError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError | OSError) else 1)
