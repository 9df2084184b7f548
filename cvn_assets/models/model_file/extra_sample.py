"""Knowing `features.extra` again by what it returns, since its code may import other files or read data."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, model_validator

from cvn_assets.dataset.context import Context
from cvn_assets.dataset.extra_features import extra_features
from cvn_assets.errors import InputError
from cvn_assets.market.columns import COLUMNS

Values = tuple[float | None, ...]
"""None stands for NaN and infinity, which JSON lacks."""

_FEWEST_BARS, _MOST_BARS = 1_000, 32_000
_VALUES_KEPT = 32


class _Candles(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seconds: tuple[int, ...]
    candles: tuple[tuple[float, float, float, float, float], ...]

    @model_validator(mode="after")
    def _has_a_time_for_each(self) -> Self:
        if len(self.seconds) != len(self.candles):
            raise ValueError("the sample of features.extra is incomplete")
        return self

    def frame(self) -> pd.DataFrame:
        times = pd.to_datetime(list(self.seconds), unit="s", utc=True).as_unit("ns").rename("timestamp")
        return pd.DataFrame(list(self.candles), times, list(COLUMNS), np.float64)


class ExtraSample(_Candles):
    """Some training candles, and a summary of each column that the function made of just those."""

    summaries: dict[str, Values]
    crypto: str | None = None
    others: dict[str, _Candles] = {}
    """The same period of each crypto that the function asked its `context` for."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.candles or any(len(kept) != _VALUES_KEPT + 1 for kept in self.summaries.values()):
            raise ValueError("the sample of features.extra is incomplete")
        return self

    @classmethod
    def of(cls, candles: pd.DataFrame, extra: str, context: Context) -> Self | None:
        """The newest bars, as few as let every column vary: a long window or a rare flag needs more.

        None if the function reads so many cryptos that their bars would outweigh the model.
        """
        read: dict[str, pd.DataFrame] = {}
        made = extra_features(candles, extra, context.noting(read))
        varying = made.nunique().loc[lambda counts: counts > 1].index
        bars = _FEWEST_BARS
        while bars < min(len(candles), _MOST_BARS) and not _all_vary(
            candles[-bars:], extra, context, varying
        ):
            bars *= 2
        newest = candles[-bars:]
        if len(newest) * len(read) > _MOST_BARS:
            return None
        period = slice(newest.index[0], newest.index[-1])
        others = {name: _Candles(**_packed(table.loc[period])) for name, table in read.items()}
        bare = cls(**_packed(newest), crypto=context.crypto, others=others, summaries={})
        return bare.model_copy(update={"summaries": bare._summaries(extra)})

    def changed_columns(self, extra: str) -> list[str]:
        """The columns for which this function returns other values than the one in training did."""
        found = self._summaries(extra)
        return [name for name, kept in self.summaries.items() if not _are_same(kept, found.get(name))]

    def _summaries(self, extra: str) -> dict[str, Values]:
        made = extra_features(self.frame(), extra, Context(self.crypto, self._other))
        return {str(name): _summary(column) for name, column in made.items()}

    def _other(self, name: str) -> pd.DataFrame:
        if name not in self.others:
            raise InputError(f"it reads {name}, which it did not in training; restore it, or train again")
        return self.others[name].frame()


def _packed(candles: pd.DataFrame) -> dict[str, Any]:
    seconds = candles.index.to_numpy("datetime64[s]").astype(np.int64)
    return {"seconds": seconds.tolist(), "candles": candles[list(COLUMNS)].to_numpy().tolist()}


def as_values(numbers: NDArray) -> Values:
    return tuple(float(number) if np.isfinite(number) else None for number in numbers)


def _all_vary(candles: pd.DataFrame, extra: str, context: Context, names: pd.Index) -> bool:
    first = candles.index[0]
    as_short = Context(context.crypto, lambda name: context.read_candles(name).loc[first:])
    try:
        return bool((extra_features(candles, extra, as_short).reindex(columns=names).nunique() > 1).all())
    except InputError:
        return False  # The function needs a longer history.


def _summary(column: pd.Series) -> Values:
    """A mean weighted by position, so that a rare flag shows if it moves; then some of the values."""
    values = column.to_numpy(np.float64)
    sizes = np.abs(np.nan_to_num(values, posinf=0, neginf=0))
    mean = np.average(sizes, weights=np.arange(1, len(values) + 1))
    return as_values(np.append(mean, values[np.linspace(0, len(values) - 1, _VALUES_KEPT).astype(int)]))


def _are_same(kept: Values, found: Values | None) -> bool:
    """To within what another machine's rounding may change."""
    if found is None:
        return False
    first, second = np.array([kept, found], np.float64)
    return bool(np.allclose(first, second, rtol=1e-5, atol=1e-6 * first[0], equal_nan=True))
