"""Triple-barrier labels: decide at the close of a bar, enter at the next open."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvn_assets.dataset.features import true_range
from cvn_assets.market.quality import bar_step
from cvn_assets.settings.dataset import Label


def barrier_distances(candles: pd.DataFrame, rule: Label) -> tuple[NDArray, NDArray]:
    """For a trade that is decided on each bar: how far above its entry the target is, and the stop below."""
    ranges = true_range(candles["high"], candles["low"], candles["close"])
    atr = ranges.ewm(alpha=1 / rule.atr_bars, adjust=False).mean().to_numpy()
    return rule.take_profit_atr * atr, rule.stop_loss_atr * atr


def triple_barrier(candles: pd.DataFrame, rule: Label) -> pd.DataFrame:
    """`label`, `label_end` and `trade_return` for each bar whose whole horizon follows without a gap."""
    horizon, times = rule.horizon_bars, pd.DatetimeIndex(candles.index)
    opens, highs, lows, closes = (candles[name].to_numpy() for name in ("open", "high", "low", "close"))
    above, below = barrier_distances(candles, rule)

    gaps_so_far = np.cumsum(np.append(False, (times[1:] - times[:-1]) > bar_step(times)))
    rows = np.flatnonzero(gaps_so_far[horizon:] == gaps_so_far[:-horizon])
    entry = opens[rows + 1]
    target, stop = entry + above[rows], entry - below[rows]

    label = np.zeros(len(rows))
    exit_bar, exit_price = rows + horizon, closes[rows + horizon]
    held = np.arange(len(rows))
    for age in range(1, horizon + 1):
        bar = rows[held] + age
        stopped = lows[bar] <= stop[held]
        won = ~stopped & (highs[bar] >= target[held])
        exit_price[held[stopped]] = np.minimum(stop[held], opens[bar])[stopped]
        exit_price[held[won]] = target[held[won]]
        label[held[won]] = 1
        closed = stopped | won
        exit_bar[held[closed]] = bar[closed]
        held = held[~closed]

    columns = {"label": label, "label_end": times[exit_bar], "trade_return": exit_price / entry - 1}
    return pd.DataFrame(columns, index=times[rows])
