"""A table's rows as bars: when each opens, and its five values."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from cvn_assets.errors import InputError
from cvn_assets.io.cells import Cells
from cvn_assets.io.column_names import TIME_WORDS, words_of
from cvn_assets.io.times import are_clock_times, are_written_dates, parse_times
from cvn_assets.market.columns import (
    PRICES,
    NotCandlesError,
    column_key,
    named_values,
    unnamed_values,
)
from cvn_assets.market.quality import bar_step

_OPEN_WORDS = {"open", "opening", "start", "begin", "eroffnungs", "ouverture", "apertura", "abertura"}
_CLOSE_WORDS = {
    "close",
    "closed",
    "closing",
    "end",
    "ended",
    "ending",
    "until",
    "ende",
    "schluss",
    "cloture",
    "cierre",
}
_OTHER_MOMENTS = {"high", "low", "update", "updated", "modified", "created", "fetched", "downloaded"}
# yfinance writes `Price` above its times, and pandas nothing.
_INDEX_NAMES = {"", "price", "ticker", "index", "unnamed0", "start", "period"}
_SYMBOL_NAMES = {"symbol", "pair", "ticker", "market", "instrument", "coin", "asset"}


def bars_of(cells: Cells) -> pd.DataFrame:
    """`time` and the five values of each bar, in the file's order, on the file's row numbers."""
    if not len(cells.rows):
        kind = InputError if {"open", "close"} <= set(map(column_key, cells.names)) else NotCandlesError
        raise kind(f"{cells.source} holds no bars; export a longer period")
    if len(cells.names) == 1 and {"open", "close"} <= set(map(column_key, re.split("[,;]", cells.names[0]))):
        raise InputError(f"{cells.source} has each whole row in one quoted cell; split it into columns")
    if any(column_key(name).strip("0123456789") for name in cells.names):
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
    for at in _by_time_rank(cells):
        if not _holds_clock(cells, at) and _may_hold_times(cells, at):
            return at
    others = [at for at, name in enumerate(cells.names) if _OTHER_MOMENTS.isdisjoint(words_of(name))]
    if len(dated := [at for at in others if are_written_dates(_sample(cells, at))]) == 1:
        return dated[0]
    raise InputError(f"{cells.source} has no column of dates; give each bar's opening time under `time`")


def _by_time_rank(cells: Cells) -> list[int]:
    """The columns whose names may mean a bar's time, from the surest to the least sure."""
    ranks = {}
    for at, name in enumerate(cells.names):
        words, key = set(words_of(name)), column_key(name)
        is_time = bool(words & TIME_WORDS) and not words & _OTHER_MOMENTS and not _names_close(name)
        meanings = [
            is_time and bool(words & _OPEN_WORDS),
            (is_time and bool(words & {"unix", "epoch"})) or key in ("timestamp", "ts", "mts", "t"),
            is_time and bool(words & {"utc", "gmt"}),
            key in ("datetime", "time"),
            key in ("date", "datum", "fecha", "data", "day", "zeit"),
            is_time,
            key in _INDEX_NAMES,
            bool(words & TIME_WORDS) and _names_close(name),
        ]
        if any(meanings):
            ranks[at] = meanings.index(True)
    return sorted(ranks, key=ranks.__getitem__)


def _names_close(name: str) -> bool:
    """Whether times under this name are those at which the bars close."""
    words = set(words_of(name))
    return bool(words & _CLOSE_WORDS) and not words & _OPEN_WORDS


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
    is_compact = column_key(cells.names[at]) in ("time", "timeutc", "timegmt") and all(
        re.fullmatch(r"\d{0,5}[05]", t) for t in texts
    )
    return bool(texts) and (is_compact or are_clock_times(texts))


def _open_times(cells: Cells, at: int) -> pd.DatetimeIndex:
    clocks = [
        other
        for other in (*_by_time_rank(cells), *range(len(cells.names)))
        if _OTHER_MOMENTS.isdisjoint(words_of(cells.names[other])) and _holds_clock(cells, other)
    ][:1]
    times = parse_times(cells.series(at), cells.source, *map(cells.series, clocks))
    is_close = _names_close(cells.names[at])
    if clocks and _names_close(cells.names[clocks[0]]):
        is_close |= not times.equals(parse_times(cells.series(at), cells.source))

    # Exchanges stamp a bar's close with its last instant, such as 14:14:59.999.
    is_close |= bool((times[:100].second == 59).all())
    if is_close and len(ends := times.ceil("min").unique()) > 1:
        return times.ceil("min") - bar_step(ends.sort_values())
    return times


def _refuse_several_symbols(cells: Cells, time_column: int) -> None:
    for at, name in enumerate(cells.names):
        if column_key(name) in _SYMBOL_NAMES and at != time_column:
            symbols = cells.series(at).dropna().astype("str").drop_duplicates()
            symbols = symbols[~symbols.map(column_key).duplicated()]
            if len(symbols) > 1:
                raise InputError(
                    f"{cells.source}, row {symbols.index[1]}: {symbols.iloc[1]!r} follows {symbols.iloc[0]!r}"
                    f" in {cells.title(at)}; save one symbol per file"
                )
