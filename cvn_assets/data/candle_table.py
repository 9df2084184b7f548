"""A table's rows as bars: when each opens, and its five values."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from cvn_assets.data.candle_columns import PRICES, NotCandlesError, key_of, named_values, unnamed_values
from cvn_assets.data.candle_quality import bar_step
from cvn_assets.data.tables.cells import Cells
from cvn_assets.data.times import parse_times
from cvn_assets.errors import InputError

_TIME = "(time|date|ts)"
_CLOSE_TIME = rf".*((close|closing|end).*{_TIME}|{_TIME}.*(close|end)).*"
# From the surest name to the least sure. yfinance writes `Price` above its times, and pandas nothing.
_TIME_NAMES = (
    rf"(?!{_CLOSE_TIME}).*((open|opening|start|begin){_TIME}|{_TIME}(period)?(open|start)).*",
    r"(unix|epoch).*|timestamp|ts|mts|t",
    rf"(?!{_CLOSE_TIME})(.*{_TIME}(utc|gmt)|(utc|gmt){_TIME}.*)",
    r"datetime|time",
    r"date|datum|fecha|data|day|zeit",
    rf"(?!{_CLOSE_TIME}|.*update).*(time|date|datum|zeit|fecha).*",
    r"|price|ticker|index|unnamed0|start|period",
    _CLOSE_TIME,
)
_SYMBOL_NAMES = {"symbol", "pair", "ticker", "market", "instrument", "coin", "asset"}
_CLOCK = re.compile(r"\d\d?[:h]\d\d(:\d\d([.,]\d+)?)?\s?([ap]\.? ?m\.?)?", re.I)
_ZONE_IN_NAME = re.compile(r"(?i:utc|gmt) ?[-+] ?[\d:]+|\b(?:[ECMP][SD]?T|CES?T|[BIJK]ST|MSK|HKT|SGT)\b")


def bars_of(cells: Cells) -> pd.DataFrame:
    """`time` and the five values of each bar, in the file's order, on the file's row numbers."""
    if not len(cells.rows):
        kind = InputError if {"open", "close"} <= set(map(key_of, cells.names)) else NotCandlesError
        raise kind(f"{cells.source} holds no bars; export a longer period")
    if len(cells.names) == 1 and {"open", "close"} <= set(map(key_of, re.split("[,;]", cells.names[0]))):
        raise InputError(f"{cells.source} has each whole row in one quoted cell; split it into columns")
    if any(key_of(name).strip("0123456789") for name in cells.names):
        values = named_values(cells)
        at = _named_time(cells)
        _refuse_several_symbols(cells, at)
    else:
        cells = replace(cells, names=[""] * len(cells.names))
        at = _unnamed_time(cells)
        values = unnamed_values(cells, at + 1 + _holds_clock(cells, at + 1))
    # Yahoo and resampled tables write a missing bar as a time without prices.
    present = ~np.logical_and.reduce([np.isnan(values[price]) for price in PRICES])
    present |= values["volume"] > 0
    bars = pd.DataFrame(values, index=cells.rows)[present]
    return bars.assign(time=_open_times(cells.keep(present), at))


def _named_time(cells: Cells) -> int:
    keys = [key_of(name) for name in cells.names]
    for pattern in _TIME_NAMES:
        for at, key in enumerate(keys):
            if re.fullmatch(pattern, key) and not _holds_clock(cells, at) and _may_hold_times(cells, at):
                return at
    raise InputError(f"{cells.source} has no column of dates; give each bar's opening time under `time`")


def _unnamed_time(cells: Cells) -> int:
    if len(cells.columns) > len(PRICES):
        # The first column may be a saved row index.
        for at in (0, 1):
            if _may_hold_times(cells, at):
                return at
    raise NotCandlesError(
        f"{cells.source} has no header, and its rows are not a time, open, high, low, close and volume;"
        " name the columns in the first row"
    )


def _sample(cells: Cells, at: int) -> list[str]:
    return [str(value) for value in cells.columns[at].drop_null()[:20].to_pylist()]


def _may_hold_times(cells: Cells, at: int) -> bool:
    """Row numbers, prices and words do not."""
    texts = _sample(cells, at)
    return any(re.search(r"\d", text) and not re.fullmatch(r"\d{1,4}([.,]\d+)?", text) for text in texts)


def _holds_clock(cells: Cells, at: int) -> bool:
    texts = _sample(cells, at)
    is_compact = key_of(cells.names[at]) == "time" and all(re.fullmatch(r"\d{0,5}[05]", t) for t in texts)
    return bool(texts) and (is_compact or any(map(_CLOCK.fullmatch, texts)))


def _open_times(cells: Cells, at: int) -> pd.DatetimeIndex:
    column, name = cells.series(at), cells.names[at]
    if (zone := _ZONE_IN_NAME.search(name)) and column.dtype == "str":
        is_local = column.str.contains(r"(?i)[ t]\d\d?:[\d:.]+(?: ?[ap]m)?$")
        column = column.mask(is_local, column + " " + zone[0].replace(" ", ""))
    times = parse_times(column, cells.source)
    clock = next((other for other in range(len(cells.names)) if _holds_clock(cells, other)), None)
    if clock is not None and (times == times.normalize()).all():
        text = cells.series(clock).astype("str")
        if text.str.isdigit().all():
            text = text.str.zfill(6) if text.str.len().max() > 4 else text.str.zfill(4) + "00"
        times = parse_times(column.astype("str").str.removesuffix(" 00:00:00") + " " + text, cells.source)

    # Exchanges stamp a bar's close with its last instant, such as 14:14:59.999.
    is_close = re.fullmatch(_CLOSE_TIME, key_of(name)) or (times[:100].second == 59).all()
    if is_close and len(ends := times.ceil("min").unique()) > 1:
        return times.ceil("min") - bar_step(ends.sort_values())
    return times


def _refuse_several_symbols(cells: Cells, time_column: int) -> None:
    for at, name in enumerate(cells.names):
        if key_of(name) in _SYMBOL_NAMES and at != time_column:
            symbols = cells.series(at).dropna().astype("str").drop_duplicates()
            symbols = symbols[~symbols.map(key_of).duplicated()]
            if len(symbols) > 1:
                raise InputError(
                    f"{cells.source}, row {symbols.index[1]}: {symbols.iloc[1]!r} follows {symbols.iloc[0]!r}"
                    f" in {cells.title(at)}; save one symbol per file"
                )
