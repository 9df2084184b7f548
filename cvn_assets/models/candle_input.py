"""The built-in features of raw candles, for a model that was trained on those very features."""

import numpy as np
import pandas as pd

from cvn_assets.data.candle_columns import COLUMNS, PRICES
from cvn_assets.data.candle_quality import bar_step
from cvn_assets.data.candle_timeframe import timeframe_name
from cvn_assets.data.features import WARM_UP_BARS, build_features
from cvn_assets.errors import InputError, MissingFeatureError
from cvn_assets.models.fit import Record


def candle_features(record: Record, candles: pd.DataFrame, extra: str | None) -> pd.DataFrame:
    candles = _checked(candles)
    features = build_features(candles, extra)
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
    return features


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
