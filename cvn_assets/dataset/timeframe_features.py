"""`features.timeframes`: slower candles, built from a crypto's own and seen only once they have closed."""

import numpy as np
import pandas as pd

from cvn_assets.dataset.context import as_known_at, closes_of
from cvn_assets.dataset.features import Bars, ratio
from cvn_assets.errors import InputError
from cvn_assets.market.quality import bar_step
from cvn_assets.settings.durations import duration_name

# Short, because a year holds few daily candles and fewer weekly ones.
_WINDOWS = (3, 8)
SLOW_WARM_UP_BARS = max(_WINDOWS)
"""After this many whole slower candles, every feature of theirs is known."""
_WEEK = pd.Timedelta(weeks=1)
_A_MONDAY = pd.Timestamp("1970-01-05", tz="UTC")


def timeframe_features(candles: pd.DataFrame, length: pd.Timedelta) -> pd.DataFrame:
    """A row for each of `candles`. A feature is NaN until all the slower candles of its window exist."""
    step, closes = bar_step(pd.DatetimeIndex(candles.index)), closes_of(candles)
    if length <= step or length % step:
        raise InputError(
            f"features.timeframes: {duration_name(length)} is not a whole number of {duration_name(step)}"
            f" bars, two or more; choose one that is, such as {duration_name(4 * step)}"
        )
    return as_known_at(closes, _features(_slower_candles(Bars(candles), closes, length, step)), length)


def _slower_candles(
    bars: Bars, closes: pd.DatetimeIndex, length: pd.Timedelta, step: pd.Timedelta
) -> pd.DataFrame:
    """On their closing times, in log prices. Weeks start on Monday, as on exchanges."""
    parts = {"open": bars.open, "high": bars.high, "low": bars.low, "close": bars.close}
    table = pd.DataFrame(parts | {"volume": bars.volume, "power": (bars.high - bars.low) ** 2})
    origin = "epoch" if length % _WEEK else _A_MONDAY
    # By closing time, so that no candle holds a bar which ends after it.
    groups = table.set_axis(closes).resample(
        f"{length.total_seconds():.0f}s", closed="right", label="right", origin=origin
    )
    slow = groups.agg(
        {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "mean", "power": "mean"}
    )
    # The size of a candle's own bars is the yardstick, so the very first candle already has one.
    slow["power"] *= length / step
    return slow[slow.index >= closes[0] - step + length]


def _features(slow: pd.DataFrame) -> pd.DataFrame:
    opens, high, low, close, volume, power = (slow[name] for name in slow)
    columns = {
        "body": _known_ratio(close - opens, power**0.5),
        "close_in_bar": _known_ratio(2 * close - high - low, high - low),
    }
    for length in _WINDOWS:
        highest, lowest = high.rolling(length).max(), low.rolling(length).min()
        usual_power = power.rolling(length).mean()
        columns |= {
            f"return_{length}": _known_ratio(close - opens.shift(length - 1), (usual_power * length) ** 0.5),
            f"stochastic_{length}": _known_ratio(2 * close - highest - lowest, highest - lowest),
            f"volatility_{length}": _known_ratio(power**0.5, usual_power**0.5),
            f"volume_{length}": _known_ratio(volume, volume.rolling(length).mean()),
        }
    return pd.DataFrame(columns, slow.index)


def _known_ratio(top: pd.Series, bottom: pd.Series) -> np.ndarray:
    return np.where(top.isna() | bottom.isna(), np.nan, ratio(top, bottom))
