"""The built-in features. Each uses a fixed window of past bars, and none has a unit of price or volume."""

from collections.abc import Iterable
from functools import cache, cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvn_assets.market.columns import COLUMNS, PRICES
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
    is_warm = is_warmed_up(pd.DatetimeIndex(candles.index))
    values = np.array(list(columns.values()), np.float32).compress(is_warm, axis=1)
    return pd.DataFrame(values.T, candles.index[is_warm], list(columns), copy=False)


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
        prices = (pd.Series(np.log(candles[name].to_numpy()), name=name) for name in PRICES)
        self.open, self.high, self.low, self.close = prices
        self.volume = candles["volume"].reset_index(drop=True)
        self.change = self.close.diff()
        self.range = true_range(self.high, self.low, self.close)
        self.usual_range = self.range.rolling(_USUAL_BARS).mean().to_numpy()
        # Volume over its own recent mean, so that later sums are free of its unit.
        self.turnover = (self.volume / self.volume.rolling(_USUAL_BARS, min_periods=1).mean()).fillna(0)

    def move(self, level: pd.Series, length: int) -> NDArray:
        """The change of a log price over so many bars, against what is usual for these candles."""
        prices = level.to_numpy()
        return ratio(prices - _lagged(prices, length), self.usual_range * np.sqrt(length))

    def means(self, length: int) -> dict[str, NDArray]:
        """Over the last `length` bars, of each series that the windows' features are made of."""
        means = self._averaged.rolling(length).mean()
        return dict(zip(means.columns, means.to_numpy().T, strict=True))

    @cached_property
    def _averaged(self) -> pd.DataFrame:
        change, turnover = self.change.to_numpy(), self.turnover.to_numpy()
        series = {
            "close": self.close.to_numpy(),
            "range": self.range.to_numpy(),
            "change": change,
            "size": np.abs(change),
            "square": change**2,
            "cube": change**3,
            "echo": change * _lagged(change, 1),
            "direction": np.sign(change),
            "turnover": turnover,
            "flow": turnover * np.sign(change),
        }
        return pd.DataFrame(series)


def true_range(high: pd.Series, low: pd.Series, close: pd.Series) -> pd.Series:
    previous = _lagged(close.to_numpy(), 1)
    return pd.Series(np.fmax(high.to_numpy(), previous) - np.fmin(low.to_numpy(), previous), close.index)


def single_bar_features(bars: Bars) -> dict[str, NDArray]:
    opens, high, low, close = (prices.to_numpy() for prices in (bars.open, bars.high, bars.low, bars.close))
    shape = {
        "body": ratio(close - opens, bars.usual_range),
        "upper_wick": ratio(high - np.maximum(opens, close), bars.usual_range),
        "lower_wick": ratio(np.minimum(opens, close) - low, bars.usual_range),
        "range": ratio(bars.range, bars.usual_range),
        "close_in_bar": ratio(2 * close - high - low, high - low),
        "volume": np.log1p(bars.turnover.to_numpy()),
    }
    earlier = {
        f"{name}_lag_{lag}": _lagged(shape[name], lag)
        for name in ("body", "range", "close_in_bar", "volume")
        for lag in (1, 2)
    }
    return shape | earlier


def window_features(bars: Bars, length: int) -> dict[str, NDArray]:
    mean, close = bars.means(length), bars.close.to_numpy()
    highest, lowest = _extreme(np.maximum, bars.high, length), _extreme(np.minimum, bars.low, length)
    reach, travel = bars.usual_range * np.sqrt(length), mean["size"]
    with np.errstate(divide="ignore", invalid="ignore"):
        echo = mean["echo"] / bars.usual_range
    return {
        "above_mean": ratio(close - mean["close"], reach),
        "below_high": ratio(highest - close, reach),
        "above_low": ratio(close - lowest, reach),
        "stochastic": ratio(2 * close - highest - lowest, highest - lowest),
        "strength": ratio(mean["change"], travel),
        "up_bars": mean["direction"],
        "skew": ratio(np.cbrt(mean["cube"]), mean["square"] ** 0.5),
        "persistence": ratio(echo, travel),
        "close_to_range": ratio(travel, mean["range"]),
        "volatility": ratio(mean["range"], bars.usual_range),
        "turnover": np.log1p(mean["turnover"]),
        "volume_flow": ratio(mean["flow"], mean["turnover"]),
    }


def _extreme(further: np.ufunc, prices: pd.Series, length: int) -> NDArray:
    """Of the last `length` bars. Joining two windows into one twice as long beats pandas' own by far."""
    extreme, covered = prices.to_numpy(), 1
    while lag := min(covered, length - covered):
        extreme, covered = further(extreme, _lagged(extreme, lag)), covered + lag
    return extreme


def _lagged(values: NDArray, bars: int) -> NDArray:
    return np.concatenate([np.full(min(bars, len(values)), np.nan), values[:-bars]])


def _clock_features(times: pd.DatetimeIndex) -> dict[str, NDArray]:
    day = pd.Timedelta(days=1)
    if bar_step(times) >= day:
        return {}
    angle = 2 * np.pi * np.asarray((times - times.normalize()) / day)
    return {"time_of_day_sin": np.sin(angle), "time_of_day_cos": np.cos(angle)}


def ratio(top: pd.Series | NDArray, bottom: pd.Series | NDArray) -> NDArray:
    """`top / bottom`, bounded, and 0 where nothing moved."""
    divisor = np.asarray(bottom)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        quotient = np.asarray(top) / divisor
    quotient[np.isnan(quotient) | (divisor <= _NEGLIGIBLE)] = 0
    return quotient.clip(-_LARGEST_VALUE, _LARGEST_VALUE, out=quotient)
