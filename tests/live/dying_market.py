"""The synthetic market, with its signal switched off for a stretch of bars."""

import pandas as pd

from cvn_assets.market.synthetic import synthetic_candles
from cvn_assets.settings.market import Synthetic

PRICES = ["open", "high", "low", "close"]


def dying_candles(market: Synthetic, name: str, dies_at: int, returns_at: int | None = None) -> pd.DataFrame:
    """A market without a signal has the same shocks, so the two can be joined at any bar."""
    alive, dead = (synthetic_candles(one, name) for one in (market, market.changed(signal=0)))
    candles = joined(alive, dead, dies_at)
    return joined(candles, alive, returns_at) if returns_at else candles


def joined(earlier: pd.DataFrame, later: pd.DataFrame, bar: int) -> pd.DataFrame:
    rest = later.iloc[bar:].copy()
    rest[PRICES] *= earlier["close"].iloc[bar - 1] / later["close"].iloc[bar - 1]
    return pd.concat([earlier.iloc[:bar], rest])
