"""Which signals become trades, and what those trades earn."""

import numpy as np
from numpy.typing import NDArray

BPS_PER_UNIT = 10_000


def next_free_row(timestamp: NDArray, label_end: NDArray) -> NDArray:
    """For a trade opened on each row, the first later row that may open another. Rows are in time order.

    A signal on the exit bar counts: it is decided at that bar's close, when the position is already shut.
    """
    return np.maximum(timestamp.searchsorted(label_end, "left"), timestamp.searchsorted(timestamp, "right"))


def traded_rows(signal: NDArray, free_from: NDArray) -> NDArray:
    """The rows that open a trade when one position is held at a time. `free_from` is `next_free_row`."""
    signalled = np.flatnonzero(signal)
    signals_before = np.concatenate([[0], np.cumsum(signal)])
    following = signals_before[free_from[signalled]].tolist()
    taken, position, end = [], 0, len(following)
    while position < end:
        taken.append(position)
        position = following[position]
    return signalled[taken]


def expectancy(net_returns: NDArray) -> float | None:
    """Mean net return per trade. None with no trade."""
    return float(net_returns.mean()) if len(net_returns) else None


def sortino(net_returns: NDArray) -> float | None:
    """Expectancy over the downside deviation, not annualised. None with no losing trade."""
    if not (net_returns < 0).any():
        return None
    return float(net_returns.mean() / np.sqrt(np.square(np.minimum(net_returns, 0)).mean()))


def break_even_precision(net_returns: NDArray, is_buy: NDArray) -> float | None:
    """The share of trades that must land on BUY rows for an expectancy of zero, at these trades' payoffs.

    None when no share would do, or any would: hits must gain and misses must lose, on average.
    """
    hit, miss = expectancy(net_returns[is_buy]), expectancy(net_returns[~is_buy])
    if hit is None or miss is None or not miss < 0 < hit:
        return None
    return miss / (miss - hit)


def break_even_cost_bps(gross_returns: NDArray) -> float | None:
    """The cost per side at which expectancy is zero. Negative when trades lose even for free."""
    return float(gross_returns.mean() / 2 * BPS_PER_UNIT) if len(gross_returns) else None
