"""`cvn candles`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cvn_assets.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_MOST_LISTED = 10
_MINUTE = "%Y-%m-%d %H:%M"


def candles(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A candle file, or a folder of them.")],
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the bars as clean CSV instead.")] = False,
    timeframe: Annotated[
        str | None, typer.Option("--timeframe", metavar="STEP", help="For a folder that holds several.")
    ] = None,
) -> None:
    """Show how candle files are understood: bars, range, step and gaps.

    \b
    Examples:
      cvn candles BTCUSDT-1h-2024-01.zip
      cvn candles candles --timeframe 15m
      cvn candles export.xlsx --csv > BTC_USDT-15m.csv
    """
    from cvn_assets.market.candles import read_candle_files
    from cvn_assets.market.folder import CandleFolder, find_candle_files

    found = find_candle_files(path, timeframe) if path.is_dir() else CandleFolder({path.name: [path]}, {})
    notes = list(found.notes)
    if as_csv:
        if len(found.files) > 1:
            raise InputError(f"{path} holds {len(found.files)} cryptos, and --csv prints one; name a file")
        _print_csv(read_candle_files(next(iter(found.files.values())), notes))
        sys.stderr.writelines(f"{note}\n" for note in notes)
        return
    problems = []
    for name, files in found.files.items():
        try:
            _print_summary(
                name if len(files) == 1 else f"{name} ({len(files)} files)", read_candle_files(files, notes)
            )
        except InputError as error:
            problems.append(str(error))
    _print_some(notes)
    _print_some([f"Not used: {file.relative_to(path)} ({why})" for file, why in found.ignored.items()])
    if problems:
        raise InputError("\nerror: ".join(problems))


def _print_csv(bars: "pd.DataFrame") -> None:
    import numpy as np

    times = bars.index.to_numpy("datetime64[ns]")
    is_whole = (times == times.astype("datetime64[s]")).all()
    bars.index = np.datetime_as_string(times, "s" if is_whole else "ms", "UTC")
    bars.to_csv(sys.stdout, index_label="timestamp", lineterminator="\n")


def _print_summary(title: str, bars: "pd.DataFrame") -> None:
    from cvn_assets.market.quality import describe_candles
    from cvn_assets.settings.durations import duration_name

    summary = describe_candles(bars)
    first = ", ".join(f"{name} {value:.10g}" for name, value in bars.iloc[0].items())
    gaps = f"{len(summary.gaps):,}, missing bars: {summary.missing_bars:,}" if summary.gaps else "none"
    print(title)
    print(f"  bars       {summary.bars:,}")
    print(f"  range      {summary.first:{_MINUTE}} to {summary.last:{_MINUTE}} UTC")
    print(f"  step       {duration_name(summary.step)}")
    print(f"  first bar  {first}")
    print(
        f"  extremes   largest move in a bar {summary.largest_bar_move:.1%}, zero-volume bars"
        f" {summary.zero_volume_bars:,}, longest flat stretch {summary.longest_flat_stretch:,}"
    )
    print(f"  gaps       {gaps}")
    listed = [f"{gap.start:{_MINUTE}} to {gap.end:{_MINUTE}} ({gap.missing_bars:,})" for gap in summary.gaps]
    _print_some(listed, indent=" " * 13)


def _print_some(lines: list[str], indent: str = "") -> None:
    for line in lines[:_MOST_LISTED]:
        print(indent + line)
    if len(lines) > _MOST_LISTED:
        print(f"{indent}and {len(lines) - _MOST_LISTED:,} more")
