"""Candle files as one clean series: sorted, without repeats, and with no impossible bar."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from cvn_assets.errors import InputError
from cvn_assets.events import log_event
from cvn_assets.io.limits import check_size
from cvn_assets.market.columns import COINS, COLUMNS, MENDED, MONEY, PRICES, UNIT
from cvn_assets.market.pages import read_pages
from cvn_assets.market.quality import bar_step
from cvn_assets.market.volume import find_unit_change
from cvn_assets.settings.durations import duration_name

_ROUNDING = 1e-9
"""Two values this close, relatively, are one number that two programs wrote."""
_FEWEST_TO_JUDGE = 10
"""So few bars, perhaps with gaps between them, show no pattern."""
_LARGEST_SEAM = 2
"""No market opens at this many times its last close, just where one file ends and the next begins."""
_ONE_MARKET = "they hold different markets, units or time zones: keep one of them in this folder"


def read_candles(path: Path | str) -> pd.DataFrame:
    """`open`, `high`, `low`, `close` and `volume` on a sorted UTC index of bar-open times.

    Args:
        path: One file of one market's bars, as an exchange or tool wrote it: delimited text, JSON, a
            workbook, parquet or feather, or a zip or gzip of one. The content tells the format.

    Raises:
        InputError: The file is broken or ambiguous. The message names the row and the cause.

    Example:
        >>> candles = read_candles("candles/BTC_USDT-15m.csv")
        >>> returns = candles["close"].pct_change()
    """
    notes: list[str] = []
    candles = read_candle_files([Path(path).expanduser()], notes)
    for note in notes:
        log_event("candles_mended", level=logging.WARNING, note=note)
    return candles


def read_candle_files(paths: Sequence[Path], notes: list[str] | None = None) -> pd.DataFrame:
    """One crypto's bars from files that may overlap and come in any order. `notes` gains mends and doubts."""
    notes = [] if notes is None else notes
    parts, rows = {}, 0
    for path, part in read_pages(paths, notes):
        parts[str(path)] = part
        _refuse_impossible_bars(part, path)
        if MENDED in part and len(mended := part.index[part[MENDED]]):
            notes.append(
                f"{path.name}: the volumes in coins and in money change columns on {len(mended):,} rows,"
                f" from row {mended[0]}. Every bar is read in coins."
            )
        rows += len(part)
        check_size(rows, len(COLUMNS), f"{path}, with the files before it,")
    _refuse_different_steps(parts)
    _compare_units(parts, notes)
    bars = pd.concat(parts)
    if not bars["time"].is_monotonic_increasing:
        bars = bars.sort_values("time", kind="stable")
    bars = _without_repeats(bars)
    if len(bars) < 2:
        raise InputError(f"{paths[0]} holds {'one bar' if len(bars) else 'no bars'}; export a longer period")
    step = bar_step(pd.DatetimeIndex(bars["time"]))
    _refuse_uneven_bars(bars, step)
    _refuse_swapped_ends(bars)
    _refuse_other_market(bars, step)
    _refuse_unit_change(bars, step)
    return bars.set_index("time").rename_axis("timestamp")[list(COLUMNS)]


def _refuse_impossible_bars(bars: pd.DataFrame, path: Path) -> None:
    values = {name: bars[name].to_numpy() for name in COLUMNS}
    faults = {f"{name} is missing": np.isnan(column) for name, column in values.items()}
    faults |= {f"{name} is infinite": np.isinf(column) for name, column in values.items()}
    faults |= {f"{name} is not above zero": values[name] <= 0 for name in PRICES}
    faults["volume is negative"] = values["volume"] < 0
    for upper, lower in (
        ("high", "low"),
        ("high", "open"),
        ("high", "close"),
        ("open", "low"),
        ("close", "low"),
    ):
        faults[f"{upper} is below {lower}"] = values[upper] < values[lower] * (1 - _ROUNDING)
    wrong = np.flatnonzero(np.logical_or.reduce(list(faults.values())))
    if len(wrong):
        at = wrong[0]
        cause = next(cause for cause, rows in faults.items() if rows[at])
        shown = ", ".join(f"{name} {column[at]:.10g}" for name, column in values.items())
        fix = "correct or remove the row"
        if len(wrong) > len(bars) / 2 > 1:
            fix = "most rows are like it, so check that each column is filled in and rightly named"
        elif len(wrong) > 1:
            fix = f"correct or remove it and the {len(wrong) - 1:,} other impossible rows"
        raise InputError(f"{path}, row {bars.index[at]}: {cause} ({shown}); {fix}")


def _refuse_different_steps(parts: dict[str, pd.DataFrame]) -> None:
    if len(parts) < 2:
        return
    times = {source: pd.DatetimeIndex(bars["time"]).unique().sort_values() for source, bars in parts.items()}
    sources = {bar_step(index): source for source, index in times.items() if len(index) > _FEWEST_TO_JUDGE}
    if len(sources) > 1:
        found = " but ".join(f"{source} holds {duration_name(step)} bars" for step, source in sources.items())
        raise InputError(f"{found}; keep one timeframe, or put each file's timeframe in its name")


def _compare_units(parts: dict[str, pd.DataFrame], notes: list[str]) -> None:
    sources = {bars[UNIT].max() if UNIT in bars else 0: source for source, bars in parts.items()}
    if MONEY in sources and COINS in sources:
        raise InputError(
            f"{sources[MONEY]} gives its volume in money but {sources[COINS]} in coins; export both in coins"
        )
    if MONEY in sources and 0 in sources:
        money, other = (Path(sources[unit]).name for unit in (MONEY, 0))
        notes.append(f"{money} gives its volume in money, and {other} names no unit. Check that they agree.")


def _without_repeats(bars: pd.DataFrame) -> pd.DataFrame:
    times = bars["time"].to_numpy("datetime64[ns]")
    repeats = np.flatnonzero(times[1:] == times[:-1]) + 1
    for name in COLUMNS:
        values = bars[name].to_numpy()
        conflicts = repeats[~np.isclose(values[repeats], values[repeats - 1], rtol=_ROUNDING, atol=0)]
        if len(conflicts):
            at = conflicts[0]
            fix = "remove the wrong one of these conflicting duplicates, or export in UTC if clocks changed"
            if len(conflicts) > max(2, len(repeats) / 2) and bars.index[at][0] != bars.index[at - 1][0]:
                fix = f"most bars that the files share conflict, so {_ONE_MARKET}"
            raise InputError(
                f"{_place(bars, at)}: the bar of {_time(bars, at)} has {name} {values[at]:.12g}, but"
                f" {values[at - 1]:.12g} in {_place(bars, at - 1)}; {fix}"
            )
    return bars.iloc[np.delete(np.arange(len(bars)), repeats)] if len(repeats) else bars


def _refuse_uneven_bars(bars: pd.DataFrame, step: pd.Timedelta) -> None:
    """A short bar now and then is how exchanges restart after an outage. Two in one step are other data."""
    spacing = np.diff(bars["time"].to_numpy("datetime64[ns]")).view(np.int64)
    crowded = np.flatnonzero(spacing[:-1] <= step.value - spacing[1:]) + 1
    if len(crowded):
        raise InputError(
            f"{_place(bars, crowded[0])}: the bar of {_time(bars, crowded[0])} lies between two"
            f" {duration_name(step)} bars; correct its time, or keep one timeframe per file"
        )
    uneven = np.flatnonzero(spacing % step.value) + 1
    if len(uneven) > max(2, len(bars) / 10):
        raise InputError(
            f"{_place(bars, uneven[0])}: the bar of {_time(bars, uneven[0])} and {len(uneven) - 1:,} others"
            " are unevenly spaced; export bars of one fixed length, with times that are not rounded"
        )


def _refuse_swapped_ends(bars: pd.DataFrame) -> None:
    """Swapping open and close leaves every bar possible, and lets each feature see its bar's future."""
    opens, closes = (bars[name].to_numpy()[:10_000] for name in ("open", "close"))
    forwards, backwards = np.median(abs(opens[1:] - closes[:-1])), np.median(abs(closes[1:] - opens[:-1]))
    if len(bars) > _FEWEST_TO_JUDGE and backwards < forwards / 10:
        raise InputError(
            f"{bars.index[0][0]}: each bar closes where the one before it opened, so open and close are"
            " swapped; name each column rightly in the first row"
        )


def _refuse_other_market(bars: pd.DataFrame, step: pd.Timedelta) -> None:
    times = pd.DatetimeIndex(bars["time"])
    opens, closes = bars["open"].to_numpy(), bars["close"].to_numpy()
    seams = np.flatnonzero(np.diff(cast(pd.MultiIndex, bars.index).codes[0])) + 1
    seams = seams[times[seams] - times[seams - 1] == step]
    jumps = seams[abs(np.log(opens[seams] / closes[seams - 1])) > np.log(_LARGEST_SEAM)]
    if len(jumps):
        at = jumps[0]
        raise InputError(
            f"{_place(bars, at)} opens at {opens[at]:.10g}, but the bar before it, {_place(bars, at - 1)},"
            f" closes at {closes[at - 1]:.10g}; {_ONE_MARKET}"
        )


def _refuse_unit_change(bars: pd.DataFrame, step: pd.Timedelta) -> None:
    if (at := find_unit_change(bars, step)) is not None:
        before, after = bars["volume"].iloc[at - 1 : at + 1]
        raise InputError(
            f"{_place(bars, at)}: volume changes unit, between coins and money, at the bar of"
            f" {_time(bars, at)} ({after:.6g}, after {before:.6g} in {_place(bars, at - 1)}); divide the"
            " volumes in money by the close, or export every bar from one source"
        )


def _place(bars: pd.DataFrame, at: int) -> str:
    source, row = bars.index[at]
    return f"{source}, row {row}"


def _time(bars: pd.DataFrame, at: int) -> str:
    return f"{bars['time'].iloc[at]:%Y-%m-%d %H:%M:%S} UTC"
