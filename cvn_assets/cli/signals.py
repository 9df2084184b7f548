"""`cvn signals`."""

import sys
from typing import Annotated

import typer

from cvn_assets.cli.options import DEFAULT_HOME, HomeOption


def signals(
    home: HomeOption = DEFAULT_HOME,
    at: Annotated[
        str | None,
        typer.Option("--at", metavar="TIME", help="Answer as of a past time. UTC, unless it has an offset."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option("--since", metavar="TIME", help="Give a row for every bar from this time on."),
    ] = None,
    cryptos: Annotated[
        list[str] | None, typer.Option("--crypto", metavar="NAME", help="Only this crypto. May be repeated.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list instead of text.")] = False,
) -> None:
    """Score each crypto's last finished bar with its current model, and say whether to trade it.

    \b
    Examples:
      cvn signals
      cvn signals --json --crypto BTC/USDT
      cvn signals --at "2024-09-01 12:00"
      cvn signals --since 2024-09-01 --json > signals.json
    """
    from cvn_assets.cli.signals_output import as_json_text, as_text
    from cvn_assets.live.signals import find_signals, open_inputs
    from cvn_assets.live.signals.notes import notes_on

    inputs = open_inputs(home, at)
    rows = find_signals(inputs, cryptos or None, since)
    print(as_json_text(rows) if as_json else as_text(rows, inputs.clock))
    for note in notes_on(inputs, (row.crypto for row in rows)):
        print(note, file=sys.stderr)
