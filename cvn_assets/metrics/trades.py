"""Which signals become trades, and what those trades earn."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

BPS_PER_UNIT = 10_000
TRADE = np.dtype([("row", "i4"), ("crypto", "i4"), ("rows_held", "i4"), ("time_held", "f8"), ("gross", "f8")])
"""The row that opens a trade, its crypto's code, how long it is held, and its return before costs."""


@dataclass(frozen=True, eq=False)
class Exits:
    """When and how a trade opened on each row would end. Rows may come in any order."""

    timestamp: NDArray | None
    label_end: NDArray | None
    trade_return: NDArray | None
    crypto: NDArray | None = None
    """A code from 0 up for each row, where the rows are of several cryptos. Each holds its own position."""

    @cached_property
    def why_no_trades(self) -> str | None:
        columns = ("timestamp", "label_end", "trade_return")
        if absent := [name for name in columns if getattr(self, name) is None]:
            return f"there is no {' or '.join(absent)} column"
        assert self.timestamp is not None
        if any(len(np.unique(self.timestamp[rows])) < len(rows) for rows in self._rows_by_crypto):
            return "several rows share a timestamp, and no crypto column tells them apart"
        return None

    @cached_property
    def is_known(self) -> NDArray[np.bool_]:
        """The rows whose trade has a start, an end and a return."""
        columns = (self.timestamp, self.label_end, self.trade_return)
        return np.all([np.isfinite(values) for values in columns if values is not None], axis=0)

    def play(self, signal: NDArray[np.bool_]) -> NDArray:
        """The trades that `signal` opens, as `TRADE` records in the order of their rows."""
        if self.why_no_trades or self.trade_return is None:
            return np.empty(0, TRADE)
        order, free_from = self._queue
        opened = traded_rows((signal & self.is_known)[order], free_from)
        opened = opened[np.argsort(order[opened])]
        trades = np.zeros(len(opened), TRADE)
        trades["row"], trades["rows_held"] = order[opened], free_from[opened] - opened
        trades["gross"] = self.trade_return[trades["row"]]
        trades["time_held"] = self._durations[trades["row"]]
        if self.crypto is not None:
            trades["crypto"] = self.crypto[trades["row"]]
        return trades

    @cached_property
    def _durations(self) -> NDArray[np.float64]:
        """In the timestamps' own unit, as rows may be sparser than bars. No trade takes no time at all."""
        assert self.timestamp is not None and self.label_end is not None
        spans = self.label_end - self.timestamp
        spans = spans / np.timedelta64(1, "s") if spans.dtype.kind == "m" else spans
        return np.where(spans > 0, spans, 1.0)

    @cached_property
    def _rows_by_crypto(self) -> list[NDArray]:
        assert self.timestamp is not None
        in_time = np.argsort(self.timestamp, kind="stable")
        if self.crypto is None:
            return [in_time]
        return [in_time[self.crypto[in_time] == code] for code in np.unique(self.crypto)]

    @cached_property
    def _queue(self) -> tuple[NDArray, NDArray]:
        """One crypto's rows after another's, and `next_free_row` along that order."""
        assert self.timestamp is not None and self.label_end is not None
        free_from, start = [], 0
        for rows in self._rows_by_crypto:
            free_from.append(start + next_free_row(self.timestamp[rows], self.label_end[rows]))
            start += len(rows)
        return np.concatenate(self._rows_by_crypto), np.concatenate(free_from)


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
