"""An outside series from any table, on the times from which each of its rows was known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cvn_assets.errors import InputError
from cvn_assets.io.cells import Cells
from cvn_assets.io.column_names import TIME_WORDS, words_of
from cvn_assets.io.formats import cells_of_frame, read_cells
from cvn_assets.io.numbers import guess_numbers, parse_numbers
from cvn_assets.io.times import are_clock_times, are_days, are_written_dates, is_time_number, parse_times
from cvn_assets.market.quality import bar_step

_DAY = pd.Timedelta(days=1)
_KNOWN_WORDS = {"known", "available", "published", "publication", "released", "release"}
_START_WORDS = {"open", "opening", "start", "begin"}
_END_WORDS = {"close", "closing", "end"}
# These say when the file was made, or when the next row is due.
_OTHER_WORDS = {"next", "fetched", "downloaded", "retrieved", "updated", "realtime"}
_PRICE_WORDS = _START_WORDS | _END_WORDS
_STAMP_WORDS = {*TIME_WORDS, *_KNOWN_WORDS, *_PRICE_WORDS, "t", "day", "at", "event", "s", "ms", "utc", "gmt"}
_LOCAL_MIDNIGHT = r"[ T]00:00(?::00(?:\.0+)?)?(?![:.\d])"
_LARGEST_DAY_NUMBER = 10**8


def series_path(pattern: str, crypto: str) -> Path:
    return Path(pattern.replace("{crypto}", crypto))


def read_series(
    source: Path | pd.DataFrame | pd.Series, notes: list[str] | None = None, title: str = "the series"
) -> pd.DataFrame:
    """Its columns of numbers, sorted by when they were known. `notes` gains what was assumed."""
    notes = [] if notes is None else notes
    cells = read_cells(source) if isinstance(source, Path) else cells_of_frame(pd.DataFrame(source), title)
    if not len(cells.rows):
        raise InputError(f"{cells.source} has no rows")
    positions = range(len(cells.names))
    clocks = [at for at in positions if are_clock_times(cells.first_texts(at))]
    dates = [at for at in positions if at not in clocks and _holds_times(cells, at)]
    values = _values(cells, [at for at in positions if at not in (*dates, *clocks)], notes)
    return _one_row_per_time(values.set_axis(_known_from(cells, dates, clocks, notes)), cells)


def _words(cells: Cells, at: int) -> set[str]:
    return set(words_of(cells.names[at]))


def _holds_times(cells: Cells, at: int) -> bool:
    """Many a value is of a time's size, so numbers count only under a name that says so."""
    texts, words = cells.first_texts(at), words_of(cells.names[at])
    if pa.types.is_timestamp(cells.columns[at].type) or are_written_dates(texts):
        return True
    # `fundingTime` and `time_open` are times, and `all_time_high` is not.
    is_named = words and (
        words[-1] in TIME_WORDS or (_STAMP_WORDS.issuperset(words) and not _PRICE_WORDS.issuperset(words))
    )
    numbers = pd.to_numeric(pd.Series(texts), errors="coerce").dropna()
    return bool(is_named) and (is_time_number(numbers.iloc[0]) if len(numbers) else are_days(texts))


def _known_from(cells: Cells, dates: list[int], clocks: list[int], notes: list[str]) -> pd.DatetimeIndex:
    """Where a stamp can mean two moments, it is the later one."""
    stated = [at for at in dates if _words(cells, at) & _KNOWN_WORDS]
    dates = stated or [at for at in dates if not _words(cells, at) & _OTHER_WORDS] or dates
    if not dates:
        raise InputError(f"{cells.source} has no column of times; name it `time`, `date` or `known_at`")
    clock = cells.series(clocks[0]) if clocks else None
    stamps = {at: parse_times(cells.series(at), cells.source, clock) for at in dates}
    timed = [at for at in dates if not _are_whole_days(cells, at, stamps[at], is_stated=bool(stated))]
    timed = dates if clocks and (stamps[dates[0]] != stamps[dates[0]].normalize()).any() else timed
    times = pd.DatetimeIndex(pd.DataFrame({at: stamps[at] for at in timed or dates}).max(axis=1))
    distinct = times.unique().sort_values()
    if not stated and len(distinct) > 1 and _stamps_the_start(cells, dates):
        notes.append("holds candles, so each row counts as known one step after its time.")
        return times + max(bar_step(distinct), pd.Timedelta(0) if timed else _DAY)
    if timed:
        return times
    notes.append("has dates with no time of day, so each value counts as known at the end of its day.")
    if not stated and len(distinct) > 1 and (step := bar_step(distinct)) > _DAY:
        notes.append(
            f"has a value about every {step.days} days. If a date names the period and not the day of"
            " publication, the features look ahead: add a `known_at` column."
        )
    return times + _DAY


def _are_whole_days(cells: Cells, at: int, times: pd.DatetimeIndex, *, is_stated: bool) -> bool:
    """Daily rows are often stamped with the midnight that starts their day. `known_at` means its midnight."""
    column = cells.series(at)
    if is_stated and pa.types.is_timestamp(cells.columns[at].type):
        return False
    texts = column.astype("str")
    is_epoch = pd.to_numeric(texts, errors="coerce") > _LARGEST_DAY_NUMBER
    if is_stated and (is_epoch | texts.str.contains(r"\d:\d\d")).any():
        return False
    # Without the zone that the column's name may give.
    local = parse_times(column.rename(None), cells.source)
    return bool(((local == local.normalize()) | texts.str.contains(_LOCAL_MIDNIGHT).to_numpy()).all())


def _stamps_the_start(cells: Cells, dates: list[int]) -> bool:
    of_dates = set().union(*(_words(cells, at) for at in dates))
    others = [_words(cells, at) for at in range(len(cells.names)) if at not in dates]
    has_close = any("close" in words or words == {"c"} for words in others)
    return not of_dates & _END_WORDS and (has_close or bool(of_dates & _START_WORDS))


def _values(cells: Cells, positions: list[int], notes: list[str]) -> pd.DataFrame:
    # A column without a name, beside others that have one, is a saved row index.
    positions = [at for at in positions if cells.names[at]] or positions
    guessed = guess_numbers(cells)
    numeric = [at for at in positions if at in guessed]
    columns = parse_numbers(cells, numeric, required=True)
    columns |= {at: cells.columns[at] for at in positions if pa.types.is_boolean(cells.columns[at].type)}
    if unused := [cells.title(at) for at in positions if at not in columns]:
        notes.append(f"has no numbers in {', '.join(unused)}, which is not used.")
    table = pd.DataFrame(
        {at: column.cast(pa.float64(), safe=False).to_numpy() for at, column in columns.items()}
    )
    if not table.notna().any(axis=None):
        raise InputError(f"{cells.source} has no column of numbers beside its times")
    for at in columns:
        if len(infinite := np.flatnonzero(np.isinf(table[at]))):
            raise InputError(
                f"{cells.source}, row {cells.rows[infinite[0]]}: {cells.title(at)} is infinite;"
                " leave it empty"
            )
    names = pd.Index([cells.names[at] or f"column_{at + 1}" for at in columns])
    if names.has_duplicates:
        raise InputError(f"{cells.source} has two columns named {names[names.duplicated()][0]!r}; rename one")
    return table.set_axis(names, axis=1)


def _one_row_per_time(values: pd.DataFrame, cells: Cells) -> pd.DataFrame:
    groups = values.groupby(level=0)
    is_conflict = (values.notna() & (values != groups.transform("first"))).any(axis=1)
    if len(conflicts := np.flatnonzero(is_conflict)):
        raise InputError(
            f"{cells.source}, row {cells.rows[conflicts[0]]}: an earlier row has the same time and another"
            " value; keep one row for each time, and one file for each crypto"
        )
    return groups.first().rename_axis("known_at")
