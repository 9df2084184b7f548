"""The parquet file that holds one market's downloaded bars, and says where they came from."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from cvn_assets.errors import InputError
from cvn_assets.files import write_atomically
from cvn_assets.market.columns import COLUMNS

_FORMAT = 1


class Origin(NamedTuple):
    exchange: str
    market: str
    timeframe: str
    last_bar: pd.Timestamp


def origin_of(path: Path) -> Origin | None:
    """None for a file that no download wrote under this name."""
    if path.suffix != ".parquet":
        return None
    try:
        bars = pd.read_parquet(path, columns=[])
    except (pa.ArrowException, OSError):
        raise InputError(f"{path} cannot be read; restore it, or download it again") from None
    timeframe = path.stem.rpartition("-")[2]
    if "cvn_fetch_format" not in bars.attrs or path.name != _name(bars.attrs["market"], timeframe):
        return None
    return Origin(bars.attrs["exchange"], bars.attrs["market"], timeframe, bars.index.max())


def _name(market: str, timeframe: str) -> str:
    return re.sub(r"\W", "_", market) + f"-{timeframe}.parquet"


class FetchedFile:
    def __init__(self, folder: Path, exchange: str, market: str, timeframe: str) -> None:
        self.path = folder / _name(market, timeframe)
        self._stamp = {"cvn_fetch_format": _FORMAT, "exchange": exchange, "market": market}
        self._parts = [self._stored()] if self.path.exists() else []
        self._is_saved = True

    def open_times_ms(self) -> NDArray[np.int64]:
        times = [part.index.to_numpy("datetime64[ms]").view(np.int64) for part in self._parts]
        return np.concatenate([np.empty(0, np.int64), *times])

    def add(self, bars: list[list[Any]]) -> None:
        """Each bar is its opening time in Unix milliseconds, then the five values."""
        if bars:
            times = pd.to_datetime([bar[0] for bar in bars], unit="ms", utc=True).rename("timestamp")
            self._parts.append(pd.DataFrame([bar[1:6] for bar in bars], times, list(COLUMNS), dtype=float))
            self._is_saved = False

    def save(self) -> None:
        if not self._is_saved:
            bars = pd.concat(self._parts)
            bars = bars[~bars.index.duplicated(keep="last")].sort_index()
            bars.attrs.update(self._stamp)
            write_atomically(self.path, bars.to_parquet())
            self._parts, self._is_saved = [bars], True

    def _stored(self) -> pd.DataFrame:
        try:
            bars = pd.read_parquet(self.path)
        except (pa.ArrowException, OSError):
            raise InputError(f"{self.path} is damaged; delete it to download it again") from None
        if bars.attrs.get("cvn_fetch_format", 0) > _FORMAT:
            raise InputError(f"{self.path} was written by a newer release; upgrade cvn-assets")
        if bars.attrs != self._stamp:
            raise InputError(
                f"{self.path} was not downloaded from {self._stamp['exchange']} by this command, and prices"
                " from two sources must not mix; move it, or choose another folder with --out"
            )
        return bars
