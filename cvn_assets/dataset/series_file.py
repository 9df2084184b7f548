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

_DAY = pd.Timedelta(days=1)
_SHORTEST_DAY = pd.Timedelta(hours=23)
_SHORTEST_MONTH, _LONGEST_MONTH = 28 * _DAY, 31 * _DAY
_RECENT_STEPS = 5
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
    known = _known_from(cells, dates, clocks, notes)
    return _when_known(_one_row_per_time(values.set_axis(known.index), cells), known)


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


def _known_from(cells: Cells, dates: list[int], clocks: list[int], notes: list[str]) -> pd.Series:
    """By each row's stamp. Where that can mean two moments it is the later, and later rows have no say."""
    stated = [at for at in dates if _words(cells, at) & _KNOWN_WORDS]
    dates = stated or [at for at in dates if not _words(cells, at) & _OTHER_WORDS] or dates
    if not dates:
        raise InputError(f"{cells.source} has no column of times; name it `time`, `date` or `known_at`")
    clock = cells.series(clocks[0]) if clocks else None
    stamps = pd.DataFrame({at: parse_times(cells.series(at), cells.source, clock) for at in dates})
    by_column = pd.DataFrame(
        {at: _are_whole_days(cells, at, stamps[at], clock, is_stated=bool(stated)) for at in dates}
    )
    is_day = by_column.all(axis=1).to_numpy()
    # A time of day says more than a date beside it.
    times = pd.DatetimeIndex(stamps.where(~by_column.to_numpy() | is_day[:, None]).max(axis=1))
    waits, steps = pd.Series(is_day * _DAY.to_timedelta64(), times), _steps(times)
    if not stated and _stamps_the_start(cells, dates):
        notes.append("holds candles, so each row counts as known one step after its time.")
        # The first candle ends where the second starts.
        lengths = steps["usual"].bfill().fillna(_DAY)
        lengths = lengths.mask(lengths.between(_SHORTEST_MONTH, _LONGEST_MONTH), _LONGEST_MONTH)
        return pd.Series(times + np.maximum(waits.to_numpy(), lengths[times].to_numpy()), times)
    # A first midnight is taken for a date only because no step comes before it.
    if (is_day & (times > times.min())).any() or is_day.all():
        notes.append("has dates with no time of day, so each value counts as known at the end of its day.")
        if not stated and (step := steps["last"].median()) > _DAY:
            notes.append(
                f"has a value about every {step.days} days. If a date names the period and not the day of"
                " publication, the features look ahead: add a `known_at` column."
            )
    if not stated and not is_day.all():
        notes.append(
            "has times of day, and each such value counts as known at its time. If that is the start of"
            " its period, the features look ahead: add a `known_at` column."
        )
    return pd.Series(times + waits.to_numpy(), times)


def _steps(times: pd.DatetimeIndex) -> pd.DataFrame:
    """For each distinct time, the step that led to it and the usual one up to then."""
    last = times.unique().sort_values().to_series().diff()
    usual = last.dt.total_seconds().rolling(_RECENT_STEPS, min_periods=1).median()
    return pd.DataFrame({"last": last, "usual": pd.to_timedelta(usual, unit="s")})


def _are_whole_days(
    cells: Cells, at: int, stamps: pd.Series, clock: pd.Series | None, *, is_stated: bool
) -> np.ndarray:
    """Daily rows are often stamped with the midnight that starts their day. `known_at` means its midnight."""
    column = cells.series(at)
    texts = column.astype("str")
    # Without the zone that the column's name may give.
    local = parse_times(column.rename(None), cells.source, clock)
    is_midnight = local == local.normalize()
    if clock is None:
        is_midnight |= texts.str.contains(_LOCAL_MIDNIGHT).to_numpy()
    if is_stated:
        is_epoch = pd.to_numeric(texts, errors="coerce") > _LARGEST_DAY_NUMBER
        is_typed = pa.types.is_timestamp(cells.columns[at].type)
        is_exact = is_epoch | texts.str.contains(r"\d:\d\d") | is_typed | (clock is not None)
        return np.asarray(is_midnight & ~is_exact.to_numpy())
    times = pd.DatetimeIndex(stamps)
    is_within_day = (_steps(times) < _SHORTEST_DAY).all(axis=1)
    return np.asarray(is_midnight & ~is_within_day[times].to_numpy())


def _stamps_the_start(cells: Cells, dates: list[int]) -> bool:
    of_dates = set().union(*(_words(cells, at) for at in dates))
    others = [_words(cells, at) for at in range(len(cells.names)) if at not in dates]

    def has(price: str) -> bool:
        return any(price in words or words == {price[0]} for words in others)

    is_candle = has("close") or (has("high") and has("low")) or bool(of_dates & _START_WORDS)
    return is_candle and not of_dates & _END_WORDS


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
    return groups.first()


def _when_known(values: pd.DataFrame, known: pd.Series) -> pd.DataFrame:
    """A row that is known no sooner than a newer one is never the newest, and is left out."""
    known = known.groupby(level=0).max()
    is_overtaken = (known >= known[::-1].cummin()[::-1].shift(-1)).to_numpy()
    return values.set_axis(pd.DatetimeIndex(known, name="known_at"))[~is_overtaken]
