"""`features.market`: what another crypto has just done, and how a crypto has fared against it."""

import numpy as np
import pandas as pd

from cvn_assets.dataset.context import as_known_at, closes_of
from cvn_assets.dataset.features import (
    LONGEST_BRIDGED_GAP,
    Bars,
    is_warmed_up,
    ratio,
    single_bar_features,
    window_features,
)
from cvn_assets.errors import InputError
from cvn_assets.market.quality import bar_step
from cvn_assets.settings.durations import duration_name

_OF_ONE_BAR = ("body", "body_lag_1", "body_lag_2", "range", "volume")
_RETURN_BARS = (4, 16, 96)
_WINDOW_BARS, _OF_THE_WINDOW = 32, ("stochastic", "volatility")
_RELATIVE_BARS = (1, 4, 16, 96)
_CORRELATION_BARS = 96


def market_features(candles: pd.DataFrame, other: pd.DataFrame, name: str) -> pd.DataFrame:
    """A row for each of `candles`. It is NaN where `other` has no bar, or is still warming up."""
    step, closes = bar_step(pd.DatetimeIndex(candles.index)), closes_of(candles)
    if len(other) > 1 and (found := bar_step(pd.DatetimeIndex(other.index))) != step:
        raise InputError(
            f"features.market: {name} has {duration_name(found)} bars; give its {duration_name(step)} candles"
        )
    own, theirs = Bars(candles), Bars(other)
    known_from = pd.DatetimeIndex(other.index) + step
    is_warm = is_warmed_up(pd.DatetimeIndex(other.index)) if len(other) > 1 else np.zeros(len(other), bool)
    table = as_known_at(closes, _state(theirs).set_axis(known_from)[is_warm], step)
    is_known = table.notna().all(axis=1)

    # The last price stands through a short outage, which would otherwise leave a hole in each window.
    prices = theirs.close.to_frame().set_axis(known_from)
    price = as_known_at(closes, prices, (LONGEST_BRIDGED_GAP + 1) * step)["close"]
    for length in _RELATIVE_BARS:
        table[f"relative_{length}"] = own.move(own.close - price, length)
    table["correlation"] = _correlation(own.change, price.diff())
    return table.where(is_known, axis=0)


def _state(bars: Bars) -> pd.DataFrame:
    """A few of the built-in features, under the same names."""
    of_one_bar, of_the_window = single_bar_features(bars), window_features(bars, _WINDOW_BARS)
    return pd.DataFrame(
        {name: of_one_bar[name] for name in _OF_ONE_BAR}
        | {f"return_{length}": bars.move(bars.close, length) for length in _RETURN_BARS}
        | {f"{name}_{_WINDOW_BARS}": of_the_window[name] for name in _OF_THE_WINDOW}
    )


def _correlation(first: pd.Series, second: pd.Series) -> np.ndarray:
    """About zero and not about the means, which for returns are noise."""
    both, own, other = (
        product.rolling(_CORRELATION_BARS).mean() for product in (first * second, first**2, second**2)
    )
    return ratio(both / own**0.5, other**0.5)
