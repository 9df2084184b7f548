"""A folder's candle files, by crypto, for one timeframe. Broken ones are kept: reading them says why."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

import pandas as pd

from cvn_assets.errors import InputError
from cvn_assets.io.formats import TABLE_SUFFIXES
from cvn_assets.market.columns import NotCandlesError
from cvn_assets.market.layout import find_layout
from cvn_assets.market.markets import group_by_market
from cvn_assets.market.names import CandleName, read_name, symbol_key
from cvn_assets.market.quality import bar_step
from cvn_assets.market.table import bars_of, candle_cells, is_empty_page
from cvn_assets.market.timeframe import parse_timeframe
from cvn_assets.settings.durations import duration_name

_UNREAD_SUFFIXES = (
    "",
    ".bz2",
    ".xz",
    ".zst",
    ".7z",
    ".rar",
    ".tar",
    ".h5",
    ".pkl",
    ".numbers",
    ".crdownload",
)
_CANDLE_TEXT = re.compile(
    rb"(?is:\A(?=.*(?<![a-z])high(?![a-z])).*(?<![a-z])low(?![a-z]))|\d{4}[^\n]*([-.\d\"]+[,;\t] ?){4}"
)
_MOST_FILES = 100_000

_Content = pd.Timedelta | Literal["candles", "empty", "other", "unreadable"]
"""The step of a file's bars or, where that is unknown, what the file holds."""


@dataclass(frozen=True)
class CandleFolder:
    files: dict[str, list[Path]]
    """Each crypto's files, sorted by path."""
    ignored: dict[Path, str]
    """Every other visible file, and why it is not used."""
    notes: list[str] = field(default_factory=list)
    """Which files were joined although their names differ."""


def find_candle_files(folder: Path, timeframe: str | None = None) -> CandleFolder:
    """`timeframe` chooses among several, and may be None where the folder holds only one."""
    names = {path: read_name(path, folder) for path in _visible_files(folder)}
    contents = {path: _content(path, name) for path, name in names.items()}
    steps = {path: step for path, step in contents.items() if isinstance(step, pd.Timedelta)}
    wanted = _choose_step(folder, timeframe, set(steps.values()))
    usual_suffixes = {path.suffix.lower() for path in steps}

    used, ignored = {}, {}
    for path, name in names.items():
        if contents[path] == "empty":
            ignored[path] = "no bars"
        elif contents[path] == "other" or (
            contents[path] == "unreadable" and not _is_lost(path, usual_suffixes)
        ):
            ignored[path] = f"{name.other_data} data" if name.other_data else "not candles"
        elif steps.get(path, wanted) == wanted:
            used[path] = name
    if not used:
        example = f" ({next(iter(ignored)).name} is not one)" if ignored else ""
        raise InputError(
            f"{folder} holds no candle files{example}; add files such as BTC_USDT-15m.csv with the columns"
            " time, open, high, low, close and volume, or download some with `cvn fetch`"
        )

    files, notes = group_by_market(used)
    symbols = set(map(symbol_key, used.values()))
    left_out, spare = {}, {}
    for path, step in steps.items():
        if step != wanted and symbol_key(names[path]) in symbols:
            spare[path] = f"{duration_name(step)} bars"
        elif step != wanted:
            left_out[path] = f"{names[path].symbol} is left out, as it has no {timeframe} bars"
    return CandleFolder(files, left_out | ignored | spare, notes)


def _visible_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        fault = "is a file" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {fault}; name the folder that holds the candle files")
    files = []
    for path in _walk(folder, set()):
        files.append(path)
        if len(files) > _MOST_FILES:
            raise InputError(f"{folder} holds over {_MOST_FILES:,} files; name a folder of candles only")
    return sorted(files)


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot list {folder}: {str(error.strerror).lower()}; check its rights") from None
    for path in entries:
        if path.name.startswith((".", "~$", "__")):
            continue
        if not path.is_dir():
            yield path
        # A study's home holds a copy of the candles.
        elif path.resolve() not in seen and not (path / "home.json").exists():
            yield from _walk(path, seen)


def _content(path: Path, name: CandleName) -> _Content:
    """A name that says it all saves opening the file."""
    suffix = path.suffix.lower()
    is_data = suffix in TABLE_SUFFIXES or (suffix in _UNREAD_SUFFIXES and name.is_pair and name.is_plain)
    if name.other_data or not is_data:
        return "other"
    if name.is_plain and name.step:
        return name.step
    # README.txt is no ticker.
    is_claimed = name.is_plain and (name.is_pair or suffix != ".txt")
    if not os.access(path, os.R_OK):
        return "candles" if is_claimed else "unreadable"
    status = path.stat()
    content = _inspect(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    if content == "candles" or (is_claimed and isinstance(content, str)):
        return name.step or "candles"
    return name.step if name.step and content == "unreadable" else content


@lru_cache(maxsize=_MOST_FILES)
def _inspect(path: Path, version: tuple[int, ...]) -> _Content:
    try:
        cells = candle_cells(path)
    except InputError:
        with path.open("rb") as stream:
            head = stream.read(2048)
        if _CANDLE_TEXT.search(head.replace(b"\0", b"")):
            return "candles"
        is_prose = head.strip() and b"\0" not in head and not head.lstrip().startswith(b"<")
        return "other" if is_prose else "unreadable"
    if is_empty_page(cells):
        return "empty"
    try:
        times = pd.DatetimeIndex(bars_of(cells, find_layout(cells))["time"]).unique().sort_values()
    except NotCandlesError:
        return "other"
    except InputError:
        return "candles"
    return bar_step(times) if len(times) > 1 else "candles"


def _is_lost(path: Path, usual_suffixes: set[str]) -> bool:
    """Whether an empty or damaged file has a type that candles have, in this folder or in general."""
    return not usual_suffixes or path.suffix.lower() in {*usual_suffixes, ".csv", ".parquet", ".feather"}


def _choose_step(folder: Path, timeframe: str | None, steps: set[pd.Timedelta]) -> pd.Timedelta | None:
    held = [duration_name(step) for step in sorted(steps)]
    if timeframe is None:
        if len(steps) > 1:
            raise InputError(
                f"{folder} holds {' and '.join(held)} bars; choose one, as in"
                f' timeframe = "{held[0]}" under [data] in the settings, or --timeframe for `cvn candles`'
            )
        return next(iter(steps), None)
    wanted = parse_timeframe(timeframe)
    if wanted is None:
        raise InputError(f"data.timeframe is {timeframe!r}; write it like 5m, 1h or 1d")
    if steps and wanted not in steps:
        raise InputError(f"{folder} holds no {timeframe} bars; set data.timeframe to {' or '.join(held)}")
    return wanted
