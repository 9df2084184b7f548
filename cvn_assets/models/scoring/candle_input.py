"""The features of raw candles, made by the study's own code, for a model that was trained on those."""

import logging
from collections.abc import Sequence

import pandas as pd

from cvn_assets.dataset.feature_choice import columns_of, context_columns, timeframes_of
from cvn_assets.dataset.feature_table import feature_table
from cvn_assets.dataset.features import LONGEST_BRIDGED_GAP, WARM_UP_BARS, are_built_in, built_in_names
from cvn_assets.dataset.market_clock import check_clock
from cvn_assets.dataset.series_features import SERIES_WINDOW
from cvn_assets.dataset.timeframe_features import SLOW_WARM_UP_BARS
from cvn_assets.errors import InputError, MissingFeatureError
from cvn_assets.events import log_event
from cvn_assets.market.frames import checked_candles
from cvn_assets.market.quality import bar_step, describe_candles
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.models.model_file.record import TrainingRecord
from cvn_assets.models.scoring.given_context import GivenContext
from cvn_assets.models.scoring.recognition import check_context, check_crypto, check_extra
from cvn_assets.settings.dataset import Features
from cvn_assets.settings.durations import duration_name


def candle_features(
    record: TrainingRecord,
    provenance: Provenance,
    candles: pd.DataFrame,
    extra: str | None,
    given: GivenContext,
) -> pd.DataFrame:
    """A row for each bar that has all the history and context which the model needs."""
    candles, names = checked_candles(candles), record.columns.names
    if len(candles) <= WARM_UP_BARS:
        raise InputError(
            f"the features need {WARM_UP_BARS + 1} bars or more, got {len(candles)}; add history"
        )
    _require_same_bars(record, provenance, candles)
    # Never the `extra` that a file might hold: only the caller names code to run.
    needed = _needed(provenance.features or Features(), names).changed(extra=extra)
    read: dict[str, pd.DataFrame] = {}
    known = [name for name in names if name not in provenance.unknown]
    table = feature_table(candles, needed, given.context(provenance, needed, candles, known).noting(read))
    table = _with_unknown_columns(table, provenance)
    _require_series_columns(table, needed, names)
    if missing := [name for name in names if name not in table]:
        raise MissingFeatureError(
            f"{len(missing)} of the model's features, such as {missing[0]!r}, are not built in;"
            " name the function that makes them, with --extra FILE.py:FUNCTION or extra="
        )
    _check_gaps(candles, table)
    of_context = context_columns(needed, names)
    scored = _with_known_context(table, needed, context_columns(needed, known))
    _require_current({name: bars for name, bars in read.items() if name not in needed.market}, candles)
    _check_clocks(candles, read)

    agreement = provenance.agreement(table, names)
    built_in = agreement.loc[:, agreement.columns.isin(built_in_names())]
    if not given.any_crypto:
        check_crypto(provenance, given.crypto, built_in if built_in.shape[1] else built_in[:0])
    alike = agreement[built_in.all(axis=1)]
    check_context(provenance, alike.loc[alike.index.isin(scored.index), of_context])
    if extra and len(own := agreement.columns.drop([*built_in.columns, *of_context])):
        check_extra(provenance, extra, alike[own])
    return scored


def _needed(features: Features, names: Sequence[str]) -> Features:
    """Only the context of which `keep` and `drop` left a column. The model picks its columns by name."""
    return Features(
        market=tuple(name for name in features.market if columns_of(name, names)),
        timeframes=tuple(name for name in timeframes_of(features) if columns_of(name, names)),
        series={name: "" for name in features.series if columns_of(name, names)},
    )


def _with_unknown_columns(table: pd.DataFrame, provenance: Provenance) -> pd.DataFrame:
    """A series that this crypto never had need not be given, and its columns cannot be told from nothing."""
    return table.reindex(columns=table.columns.union(pd.Index(provenance.unknown, dtype=str), sort=False))


def _require_series_columns(table: pd.DataFrame, needed: Features, names: Sequence[str]) -> None:
    for series in needed.series:
        if any(name not in table for name in columns_of(series, names)):
            # The only column of a series gives its features no name of its own.
            columns = {name[len(series) + 1 :].rpartition(".")[0] for name in columns_of(series, names)}
            wanted = ", ".join(map(repr, sorted(columns))) if any(columns) else "a single column of numbers"
            raise MissingFeatureError(
                f"the series {series!r} has other columns than in training; the model reads {wanted},"
                " so give a file with the columns that it had then"
            )


def _check_clocks(candles: pd.DataFrame, others: dict[str, pd.DataFrame]) -> None:
    notes: list[str] = []
    for name, other in others.items():
        check_clock(candles, "this crypto", other, name, notes)
    for note in notes:
        log_event("clock_in_doubt", level=logging.WARNING, advice=note)


def _require_same_bars(record: TrainingRecord, provenance: Provenance, candles: pd.DataFrame) -> None:
    # A user's own `volume` or `range` shares a name with a built-in feature, and nothing else.
    if not (provenance.features or are_built_in(record.columns.names)):
        raise MissingFeatureError(
            "the model was not trained on the built-in features, so it cannot score raw candles;"
            f" give a table of its own features, such as {record.columns.names[0]!r}"
        )
    if record.bar_seconds is None:
        raise InputError(
            "the model was trained on rows without times, so its timeframe is unknown;"
            " train it on rows with times, or give a table of its features"
        )
    trained, given = pd.Timedelta(seconds=record.bar_seconds), bar_step(pd.DatetimeIndex(candles.index))
    if given != trained:
        raise InputError(
            f"the model was trained on {duration_name(trained)} bars and these are"
            f" {duration_name(given)} bars; give {duration_name(trained)} candles"
        )


def _with_known_context(table: pd.DataFrame, needed: Features, columns: list[str]) -> pd.DataFrame:
    """Too short a history looks like an outage, and would silently give another probability."""
    is_unknown = table[columns].isna()
    advice = (
        dict.fromkeys(needed.market, f"give its candles up to that bar, and the {WARM_UP_BARS} before it")
        | {
            name: f"give candles that cover {SLOW_WARM_UP_BARS} whole {name} candles before that bar"
            for name in needed.timeframes
        }
        | dict.fromkeys(needed.series, f"bring the series up to date, with {SERIES_WINDOW} values or more")
    )
    for source, remedy in advice.items():
        if is_unknown[columns_of(source, columns)].iloc[-1].any():
            raise InputError(
                f"the features of {source} are not known for the newest bar, of {table.index[-1]:%F %R};"
                f" {remedy}"
            )
    if unscored := is_unknown.any(axis=1).sum():
        worst = is_unknown.sum().idxmax()
        log_event("context_unknown", level=logging.WARNING, bars_not_scored=unscored, worst=worst)
    return table[~is_unknown.any(axis=1)]


def _require_current(others: dict[str, pd.DataFrame], candles: pd.DataFrame) -> None:
    """The user's function would carry an old price forward, or give NaN."""
    newest = candles.index[-1]
    if stale := [name for name, bars in others.items() if not len(bars.loc[newest:])]:
        raise InputError(
            f"the candles of {stale[0]}, which the extra features read, end before the newest bar, of"
            f" {newest:%F %R}; bring them up to date"
        )


def _check_gaps(candles: pd.DataFrame, features: pd.DataFrame) -> None:
    summary = describe_candles(candles)
    # A caller takes the last row for the present, so it must never be one from before a gap.
    if summary.last not in features.index:
        gap = [gap for gap in summary.gaps if gap.missing_bars > LONGEST_BRIDGED_GAP][-1]
        raise InputError(
            f"the candles have a gap from {gap.start:%F %R} to {gap.end:%F %R}, and the features need"
            f" {WARM_UP_BARS + 1} bars after it, got {(candles.index >= gap.end).sum()};"
            " fill the gap, or leave out the bars after it"
        )
    if summary.gaps:
        unscored = len(candles) - WARM_UP_BARS - len(features)
        log_event(
            "candle_gaps", level=logging.WARNING, missing_bars=summary.missing_bars, bars_not_scored=unscored
        )
