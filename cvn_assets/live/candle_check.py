"""Whether a crypto's candles are fresh, and whole where the newest bar's features read them."""

from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvn_assets.dataset.feature_choice import timeframes_of
from cvn_assets.dataset.features import WARM_UP_BARS
from cvn_assets.dataset.timeframe_features import SLOW_WARM_UP_BARS
from cvn_assets.market.quality import bar_step
from cvn_assets.settings.dataset import Features


def newest_gap(candles: pd.DataFrame, features: Features | None = None) -> str | None:
    """That the last bar's features read across. With slower timeframes, `features` read further back."""
    opens = pd.DatetimeIndex(candles.index)
    return gaps_read(opens, opens[-1:], bar_step(opens), features or Features()).item()


def why_stale(last: pd.Timestamp, step: pd.Timedelta, clock: datetime) -> str | None:
    if (behind := (pd.Timestamp(clock) - last) // step - 1) < 1:
        return None
    return f"the candles are stale: they end at {last + step:%F %R} UTC, {_bars(behind)} ago"


def gaps_read(
    opens: pd.DatetimeIndex,
    bars: pd.DatetimeIndex,
    step: pd.Timedelta,
    features: Features,
    crypto: str | None = None,
) -> NDArray[np.object_]:
    """For each of `bars`, the newest gap in `opens` that its features read across, in words, or None."""
    before = np.flatnonzero(opens[1:] - opens[:-1] > step)
    starts, ends = opens[before] + step, opens[before + 1]
    newest = ends.searchsorted(bars, side="right") - 1
    is_read = newest >= 0
    is_read[is_read] = ends[newest[is_read]] > _first_read(bars[is_read], step, features)
    found, whose = np.full(len(bars), None), f" of {crypto}" if crypto else ""
    for gap in np.unique(newest[is_read]):
        found[is_read & (newest == gap)] = (
            f"the candles{whose} have a gap from {starts[gap]:%F %R} to {ends[gap]:%F %R} UTC,"
            " within what the features read"
        )
    return found


def _first_read(bars: pd.DatetimeIndex, step: pd.Timedelta, features: Features) -> pd.DatetimeIndex:
    # The newest slower candle may have closed almost a whole length ago.
    slower = [(SLOW_WARM_UP_BARS + 1) * length for length in timeframes_of(features).values()]
    return bars - max([WARM_UP_BARS * step, *slower])


def _bars(count: int) -> str:
    return f"{count:,} bar{'s' * (count != 1)}"
