"""Candles that a caller holds in memory."""

import numpy as np
import pandas as pd

from cvn_assets.errors import InputError
from cvn_assets.market.columns import COLUMNS, PRICES


def checked_candles(candles: pd.DataFrame, crypto: str | None = None) -> pd.DataFrame:
    """A live bot hands over frames that never passed through `read_candles`."""
    times = candles.index if isinstance(candles, pd.DataFrame) else None
    whose = f"{crypto}: " if crypto else ""
    if not isinstance(times, pd.DatetimeIndex) or not set(COLUMNS) <= set(candles.columns):
        raise InputError(
            f"{whose}candles need {', '.join(COLUMNS)} on an index of times, as read_candles gives"
        )
    bars = candles[list(COLUMNS)].apply(pd.to_numeric, errors="coerce").astype(np.float64)
    is_sound = (bars[list(PRICES)] > 0).all(axis=1) & (bars["volume"] >= 0) & (bars < np.inf).all(axis=1)
    if len(faulty := times[~is_sound.to_numpy() | times.duplicated() | times.isna()]):
        raise InputError(
            f"{whose}the bar of {faulty[0]} is repeated, or has a missing or impossible value; correct it"
        )
    return bars.set_axis(pd.to_datetime(times, utc=True)).sort_index()
