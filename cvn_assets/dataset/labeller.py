"""The study's labels for callers' own candles."""

import numpy as np
import pandas as pd

from cvn_assets.dataset import labels
from cvn_assets.errors import InputError
from cvn_assets.market.frames import checked_candles
from cvn_assets.settings.dataset import Label

_USUAL = Label()
_ROUNDING = 1e-9


def triple_barrier(
    candles: pd.DataFrame,
    *,
    take_profit_atr: float = _USUAL.take_profit_atr,
    stop_loss_atr: float = _USUAL.stop_loss_atr,
    horizon_bars: int = _USUAL.horizon_bars,
    atr_bars: int = _USUAL.atr_bars,
) -> pd.DataFrame:
    """Label each bar as a study does: decide at its close, buy at the next open, and sell at a barrier.

    Args:
        candles: One crypto's closed bars, as `read_candles` gives them.
        take_profit_atr: The target, in average true ranges above the entry.
        stop_loss_atr: The stop, in average true ranges below it. A bar that touches both counts as stopped.
        horizon_bars: A trade that meets neither is sold at the close of this many bars.
        atr_bars: The length of Wilder's average of the true range.

    Returns:
        A row for each bar whose whole horizon follows without a gap. `label` is 1 if the target came first,
        and 0 if not. `label_end` is the open of the bar in which the trade ended, and `trade_return` is its
        return before costs.

    Raises:
        InputError: A setting is out of range, or the candles are too few or have an impossible bar.

    Example:
        >>> from cvn_assets import read_candles, triple_barrier
        >>> labels = triple_barrier(read_candles("BTC_USDT-15m.csv"), take_profit_atr=2, horizon_bars=8)
        >>> list(labels.columns)
        ['label', 'label_end', 'trade_return']
    """
    given = {
        "take_profit_atr": take_profit_atr,
        "stop_loss_atr": stop_loss_atr,
        "horizon_bars": horizon_bars,
        "atr_bars": atr_bars,
    }
    rule, bars = Label.checked(given, "triple_barrier"), checked_candles(candles)
    if len(bars) <= rule.horizon_bars:
        raise InputError(f"a label needs {rule.horizon_bars + 1:,} bars or more, got {len(bars):,}")
    ends = bars[["open", "close"]]
    is_enclosed = (bars["high"] >= ends.max(axis=1) * (1 - _ROUNDING)) & (
        ends.min(axis=1) >= bars["low"] * (1 - _ROUNDING)
    )
    if len(faulty := bars.index[~is_enclosed]):
        raise InputError(f"the bar of {faulty[0]} opens or closes beyond its high or low; correct it")
    return labels.triple_barrier(bars, rule).astype({"label": np.int8})
