"""Volume in one unit. Money is coins times the price, which tells the two apart whatever their names."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_ROUNDING = 0.02
_CLEAR_MISFIT = 0.1
_USUAL_MISFIT = 0.2
"""These three are distances between logarithms of prices."""
_STEPS = ((8, 1000, 8), (48, 20, 5))
"""Bars on each side of a step in volume, and its least size as a factor and in usual changes."""
_LONG_GAP = 10
"""Over a gap this many times as long as the bars compared, a market may have grown or shrunk."""


def second_is_coins(first: NDArray, second: NDArray, prices: Mapping[str, NDArray]) -> NDArray | None:
    """Row by row, whether the second is coins and the first money. None if they are no such pair."""
    with np.errstate(all="ignore"):
        ratio, low, high = np.log(second / first), np.log(prices["low"]), np.log(prices["high"])
        # Money over coins is the bar's average price, so it lies between the low and the high.
        misfits = np.array([np.maximum(low - side * ratio, side * ratio - high).clip(0) for side in (1, -1)])
    traded = np.isfinite(misfits).all(axis=0)
    best, worst = misfits.min(axis=0), misfits.max(axis=0)
    if not traded.any() or np.median(best[traded]) > _USUAL_MISFIT:
        return None
    is_clear = traded & (best < _ROUNDING) & (worst > _CLEAR_MISFIT)
    usual = misfits[:, traded].mean(axis=1).argmin()
    # Near a price of 1, or without trades, a row fits either way and follows its neighbours.
    sides = pd.Series(misfits.argmin(axis=0)).where(is_clear).ffill().bfill().fillna(usual)
    return sides.to_numpy(bool)


def find_unit_change(bars: pd.DataFrame, step: pd.Timedelta) -> int | None:
    """The position of a bar at which volume steps up or down by the price, while the market stays as calm."""
    traded = np.flatnonzero(bars["volume"] > 0)
    volume, high, low = (np.log(bars[name].to_numpy()[traded]) for name in ("volume", "high", "low"))
    times = bars["time"].to_numpy("datetime64[ns]")[traded]
    for width, factor, changes in _STEPS:
        if len(traded) < 2 * width:
            break
        least = max(np.log(factor), changes * np.median(abs(np.diff(volume))))
        before, after = _means_around(volume, width)
        jump, price = after - before, abs(high[width : len(high) - width + 1])
        calm_before, calm_after = _means_around(high - low, width)
        with np.errstate(all="ignore"):
            # A real surge of volume widens the bars too.
            widening = np.log(calm_after / calm_before) / jump
        suspect = (price > least) & (abs(abs(jump) - price) < price / 4) & (widening < 0.15)
        if factor < _STEPS[0][1]:
            spans = times[2 * width - 1 :] - times[: len(times) - 2 * width + 1]
            suspect &= spans < (_LONG_GAP * 2 * width * step).to_timedelta64()
        found = np.flatnonzero(suspect)
        for at in found[np.argsort(-abs(jump[found]))]:
            lower, upper = sorted(volume[at : at + 2 * width].reshape(2, width), key=np.mean)
            if np.quantile(upper, 0.1) - np.quantile(lower, 0.9) > price[at] / 4:
                return int(traded[at + width])
    return None


def _means_around(values: NDArray, width: int) -> tuple[NDArray, NDArray]:
    """The means of the `width` values before each position and from it on, where both are whole."""
    sums = np.r_[0, np.cumsum(values)]
    means = (sums[width:] - sums[:-width]) / width
    return means[:-width], means[width:]
