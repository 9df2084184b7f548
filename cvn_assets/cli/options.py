"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_HOME = Path(".cvn")

HomeOption = Annotated[
    Path, typer.Option("--home", envvar="CVN_HOME", metavar="DIR", help="The study's folder.")
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="A settings file; `cvn init` writes one.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
