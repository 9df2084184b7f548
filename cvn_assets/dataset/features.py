"""The built-in features. Each uses a fixed window of past bars, and none has a unit of price or volume."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvn_assets.market.columns import COLUMNS
from cvn_assets.market.quality import bar_step

# A return over one bar would repeat `body` wherever a bar opens at the last close.
_RETURN_BARS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)
_WINDOW_BARS = (4, 8, 16, 32, 64, 96)
_USUAL_BARS = 48
WARM_UP_BARS = max(_WINDOW_BARS) + _USUAL_BARS
"""After this many bars, no feature depends on where the history starts."""
LONGEST_BRIDGED_GAP = 24
"""Windows reach across this many missing bars, as in an exchange's outage. After more, they warm up again."""
# A flash crash is a valid bar, but its size must not dominate a feature's mean and spread.
_LARGEST_VALUE = 20.0
# Below this, a denominator is rounding noise from a flat stretch.
_NEGLIGIBLE = 1e-9


def build_features(candles: pd.DataFrame) -> pd.DataFrame:
    """One float32 row per bar after the warm-up, known at that bar's close."""
    bars = Bars(candles)
    columns = single_bar_features(bars)
    for length in _RETURN_BARS:
        columns[f"return_{length}"] = bars.move(bars.close, length)
    for length in _WINDOW_BARS:
        columns |= {f"{name}_{length}": values for name, values in window_features(bars, length).items()}
    columns |= _clock_features(pd.DatetimeIndex(candles.index))
    features = pd.DataFrame(columns, index=candles.index, dtype=np.float32)
    return features[is_warmed_up(pd.DatetimeIndex(candles.index))]


@cache
def built_in_names() -> frozenset[str]:
    times = pd.date_range("2024-01-01", periods=2, freq="h", tz="UTC")
    return frozenset(build_features(pd.DataFrame(1.0, times, list(COLUMNS))).columns)


def are_built_in(names: Iterable[str]) -> bool:
    """Whether a table with these columns holds most of the built-in features."""
    return 2 * len(built_in_names().intersection(names)) > len(built_in_names())


def is_warmed_up(times: pd.DatetimeIndex) -> NDArray[np.bool_]:
    starts_afresh = np.append(True, times[1:] - times[:-1] > (LONGEST_BRIDGED_GAP + 1) * bar_step(times))
    rows = np.arange(len(times))
    return rows - np.maximum.accumulate(rows * starts_afresh) >= WARM_UP_BARS


class Bars:
    """Candles as log prices, with the series that many features share."""

    def __init__(self, candles: pd.DataFrame) -> None:
        prices = candles[["open", "high", "low", "close"]].apply(np.log).reset_index(drop=True)
        self.open, self.high, self.low, self.close = (prices[name] for name in prices)
        self.volume = candles["volume"].reset_index(drop=True)
        self.change = self.close.diff()
        self.direction = pd.Series(np.sign(self.change))
        self.range = true_range(self.high, self.low, self.close)
        self.usual_range = self.range.rolling(_USUAL_BARS).mean()
        # Volume over its own recent mean, so that later sums are free of its unit.
        self.turnover = (self.volume / self.volume.rolling(_USUAL_BARS, min_periods=1).mean()).fillna(0)

    def move(self, level: pd.Series, length: int) -> NDArray:
        """The change of a log price over so many bars, against what is usual for these candles."""
        return ratio(level.diff(length), self.usual_range * np.sqrt(length))


def true_range(high: pd.Series, low: pd.Series, close: pd.Series) -> pd.Series:
    previous = close.shift()
    return pd.Series(np.fmax(high, previous) - np.fmin(low, previous), index=close.index)


def single_bar_features(bars: Bars) -> dict[str, NDArray]:
    shape = {
        "body": ratio(bars.close - bars.open, bars.usual_range),
        "upper_wick": ratio(bars.high - np.maximum(bars.open, bars.close), bars.usual_range),
        "lower_wick": ratio(np.minimum(bars.open, bars.close) - bars.low, bars.usual_range),
        "range": ratio(bars.range, bars.usual_range),
        "close_in_bar": ratio(2 * bars.close - bars.high - bars.low, bars.high - bars.low),
        "volume": np.log1p(bars.turnover.to_numpy()),
    }
    earlier = {
        f"{name}_lag_{lag}": pd.Series(shape[name]).shift(lag).to_numpy()
        for name in ("body", "range", "close_in_bar", "volume")
        for lag in (1, 2)
    }
    return shape | earlier


def window_features(bars: Bars, length: int) -> dict[str, NDArray]:
    def mean(values: pd.Series) -> pd.Series:
        return values.rolling(length).mean()

    highest, lowest = bars.high.rolling(length).max(), bars.low.rolling(length).min()
    reach = bars.usual_range * np.sqrt(length)
    travel, power = mean(bars.change.abs()), mean(bars.change**2) ** 0.5
    return {
        "above_mean": ratio(bars.close - mean(bars.close), reach),
        "below_high": ratio(highest - bars.close, reach),
        "above_low": ratio(bars.close - lowest, reach),
        "stochastic": ratio(2 * bars.close - highest - lowest, highest - lowest),
        "strength": ratio(mean(bars.change), travel),
        "up_bars": mean(bars.direction).to_numpy(),
        "skew": ratio(np.cbrt(mean(bars.change**3)), power),
        "persistence": ratio(mean(bars.change * bars.change.shift()) / bars.usual_range, travel),
        "close_to_range": ratio(travel, mean(bars.range)),
        "volatility": ratio(mean(bars.range), bars.usual_range),
        "turnover": np.log1p(mean(bars.turnover).to_numpy()),
        "volume_flow": ratio(mean(bars.turnover * bars.direction), mean(bars.turnover)),
    }


def _clock_features(times: pd.DatetimeIndex) -> dict[str, NDArray]:
    day = pd.Timedelta(days=1)
    if bar_step(times) >= day:
        return {}
    angle = 2 * np.pi * np.asarray((times - times.normalize()) / day)
    return {"time_of_day_sin": np.sin(angle), "time_of_day_cos": np.cos(angle)}


def ratio(top: pd.Series | NDArray, bottom: pd.Series) -> NDArray:
    """`top / bottom`, bounded, and 0 where nothing moved."""
    divisor = bottom.to_numpy()
    quotient = np.divide(np.asarray(top), divisor, out=np.zeros(len(divisor)), where=divisor > _NEGLIGIBLE)
    return np.nan_to_num(quotient).clip(-_LARGEST_VALUE, _LARGEST_VALUE)
