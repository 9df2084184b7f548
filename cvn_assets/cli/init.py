"""`cvn init`."""

import os
import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from cvn_assets.errors import InputError
from cvn_assets.files import write_atomically


def init(path: Annotated[Path, typer.Argument(help="The file to write.")] = Path("cvn.toml")) -> None:
    """Write a short, commented settings file. `cvn run` reads ./cvn.toml by itself.

    \b
    Examples:
      cvn init
      cvn init studies/alpha.toml
    """
    if os.path.lexists(path):
        raise InputError(f"{path} already exists; edit it, or name another file")
    write_atomically(path, (files("cvn_assets.settings") / "starter.toml").read_bytes())
    print(f"Wrote {path}. Name your data in it, then: cvn run --config {shlex.quote(str(path))}")
