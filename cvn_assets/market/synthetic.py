"""A seeded, invented market: correlated coins, clustered volatility and a modest planted signal.

The signal: price keeps drifting for a few bars in the direction of recent high-volume bars. With
`lead`, the other coins also catch up with what the first one did in the last few bars and they did not.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvn_assets.settings.market import Synthetic

_TREES = ("ALDER", "BIRCH", "CEDAR", "DAMSON", "ELM")
_TICKS_PER_BAR = 12
_MARKET_SHARE_OF_VARIANCE = 0.55
_BAR_VOLATILITY = 0.004
_DRIFT_IN_VOLATILITIES = 0.16
_FOLLOWING_IN_VOLATILITIES = 0.25


def synthetic_names(market: Synthetic) -> list[str]:
    return [f"SYNTH_{_TREES[n] if n < len(_TREES) else f'{n + 1:03}'}" for n in range(market.cryptos)]


class _Shocks:
    """All that is random about one coin."""

    def __init__(self, market: Synthetic, coin: int) -> None:
        shared = np.random.default_rng([market.seed, 0])
        own = np.random.default_rng([market.seed, 1 + coin])

        def correlated(*shape: int) -> NDArray:
            share = _MARKET_SHARE_OF_VARIANCE
            return share**0.5 * shared.standard_normal(shape) + (1 - share) ** 0.5 * own.standard_normal(
                shape
            )

        regime = _persistent(correlated(market.bars), memory_bars=120)
        self.volatility = _BAR_VOLATILITY * np.exp(0.35 * regime + 0.2 * correlated(market.bars))
        self.ticks = correlated(market.bars, _TICKS_PER_BAR) / _TICKS_PER_BAR**0.5
        self.surge = np.exp(0.6 * own.standard_normal(market.bars))
        self.first_price = 10 ** own.uniform(0, 3)


def synthetic_candles(market: Synthetic, name: str) -> pd.DataFrame:
    coin = synthetic_names(market).index(name)
    shocks = _Shocks(market, coin)
    volatility, ticks, surge, first_price = shocks.volatility, shocks.ticks, shocks.surge, shocks.first_price

    pressure = _persistent(np.sign(ticks.sum(axis=1)) * surge, memory_bars=5)
    drift = market.signal * _DRIFT_IN_VOLATILITIES * np.append(0, pressure[:-1])
    if coin and market.lead:
        pull = _persistent(_Shocks(market, 0).ticks.sum(axis=1) - ticks.sum(axis=1), memory_bars=3)
        drift += market.lead * _FOLLOWING_IN_VOLATILITIES * np.append(0, pull[:-1])
    moves = volatility[:, None] * (ticks + drift[:, None] / _TICKS_PER_BAR)
    path = first_price * np.exp(moves.cumsum()).reshape(moves.shape)

    opens = np.append(first_price, path[:-1, -1])
    columns = {
        "open": opens,
        "high": np.maximum(opens, path.max(axis=1)),
        "low": np.minimum(opens, path.min(axis=1)),
        "close": path[:, -1],
        "volume": 1e8 * surge * volatility / first_price,
    }
    times = pd.date_range(
        "2024-01-01", periods=market.bars, freq="15min", tz="UTC", unit="ns", name="timestamp"
    )
    return pd.DataFrame(columns, index=times)


def _persistent(shocks: NDArray, memory_bars: int) -> NDArray:
    """An AR(1) series with the variance of its shocks, starting from rest."""
    smoothed = pd.Series(np.append(0, shocks)).ewm(alpha=1 / memory_bars, adjust=False).mean()
    return smoothed.to_numpy()[1:] * (2 * memory_bars - 1) ** 0.5
