"""What features may know beside a crypto's own candles, and the one way in which it reaches a bar."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from cvn_assets.errors import InputError
from cvn_assets.market.quality import bar_step


def _no_candles(name: str) -> pd.DataFrame:
    raise InputError(f"the candles of {name} were not given")


@dataclass(frozen=True)
class Context:
    """Other cryptos' candles and outside series."""

    crypto: str | None = None
    """Whose features are being made."""
    read_candles: Callable[[str], pd.DataFrame] = _no_candles
    """Raises `InputError` for a name that it does not know."""
    series: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Each series, as `read_series` gives it: on the times from which its rows were known."""

    def candles(self, name: str) -> pd.DataFrame:
        """That crypto's candles, as a copy that the caller may change."""
        return self.read_candles(name).copy()

    def beside(self, own: pd.DataFrame) -> "Context":
        """What `features.extra` is given: the other cryptos, up to the last of these candles."""
        last = own.index[-1]
        return Context(self.crypto, lambda name: self.read_candles(name).loc[:last])

    def noting(self, read: dict[str, pd.DataFrame]) -> "Context":
        """The same, but all candles that are asked for are also put into `read`."""
        return replace(self, read_candles=lambda name: read.setdefault(name, self.read_candles(name)))


def closes_of(candles: pd.DataFrame) -> pd.DatetimeIndex:
    opens = pd.DatetimeIndex(candles.index)
    return opens + bar_step(opens)


def as_known_at(
    moments: pd.DatetimeIndex, table: pd.DataFrame, lifetime: pd.Timedelta | pd.TimedeltaIndex
) -> pd.DataFrame:
    """For each moment, the newest row that was known by then. NaN if there is none, or if it has expired.

    `table` is indexed by the times from which its rows were known. All context is joined here, and so
    none can look ahead.
    """
    known = pd.DatetimeIndex(table.index)
    newest = known.searchsorted(moments, side="right") - 1
    is_valid = newest >= 0
    expiry = known + lifetime
    is_valid[is_valid] = moments[is_valid] < expiry[newest[is_valid]]
    values = np.full((len(moments), table.shape[1]), np.nan)
    values[is_valid] = table.to_numpy(np.float64)[newest[is_valid]]
    return pd.DataFrame(values, columns=table.columns)
