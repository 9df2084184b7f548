"""The built-in features of raw candles, for a model that was trained on those very features."""

import logging

import numpy as np
import pandas as pd

from cvn_assets.dataset.features import LONGEST_BRIDGED_GAP, WARM_UP_BARS, build_features, with_extra
from cvn_assets.errors import InputError, MissingFeatureError
from cvn_assets.events import log_event
from cvn_assets.market.columns import COLUMNS, PRICES
from cvn_assets.market.quality import bar_step, describe_candles
from cvn_assets.market.timeframe import timeframe_name
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.models.model_file.record import TrainingRecord
from cvn_assets.models.scoring.recognition import check_crypto, check_extra


def candle_features(
    record: TrainingRecord,
    provenance: Provenance,
    candles: pd.DataFrame,
    extra: str | None,
    crypto: str | None,
    any_crypto: bool,
) -> pd.DataFrame:
    candles = _checked(candles)
    built_in = build_features(candles)
    features = with_extra(built_in, candles, extra)
    _require_same_features(record, candles, features)
    _check_gaps(candles, features)
    agreement = provenance.agreement(features, record.columns.names)
    is_own = ~agreement.columns.isin(built_in.columns)
    if not any_crypto:
        check_crypto(provenance, crypto, agreement.loc[:, ~is_own])
    if extra and is_own.any():
        check_extra(provenance, extra, agreement.loc[agreement.loc[:, ~is_own].all(axis=1), is_own])
    return features


def _require_same_features(record: TrainingRecord, candles: pd.DataFrame, features: pd.DataFrame) -> None:
    # A user's own `volume` or `range` shares a name with a built-in feature, and nothing else.
    if 2 * features.columns.isin(record.columns.names).sum() <= len(features.columns):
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
            f"the model was trained on {timeframe_name(trained)} bars and these are"
            f" {timeframe_name(given)} bars; give {timeframe_name(trained)} candles"
        )
    if missing := [name for name in record.columns.names if name not in features]:
        raise MissingFeatureError(
            f"{len(missing)} of the model's features, such as {missing[0]!r}, are not built in;"
            " name the function that makes them, with --extra FILE.py:FUNCTION or extra="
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


def _checked(candles: pd.DataFrame) -> pd.DataFrame:
    """A live bot hands over frames that never passed through `read_candles`."""
    times = candles.index
    if not isinstance(times, pd.DatetimeIndex) or not set(COLUMNS) <= set(candles.columns):
        raise InputError(f"candles need {', '.join(COLUMNS)} on an index of times, as read_candles gives")
    if len(candles) <= WARM_UP_BARS:
        raise InputError(
            f"the features need {WARM_UP_BARS + 1} bars or more, got {len(candles)}; add history"
        )
    bars = candles[list(COLUMNS)].astype(np.float64)
    is_sound = (bars[list(PRICES)] > 0).all(axis=1) & (bars["volume"] >= 0) & (bars < np.inf).all(axis=1)
    if len(faulty := times[~is_sound.to_numpy() | times.duplicated() | times.isna()]):
        raise InputError(
            f"the bar of {faulty[0]} is repeated, or has a missing or impossible value; correct it"
        )
    return bars.set_axis(pd.to_datetime(times, utc=True)).sort_index()
