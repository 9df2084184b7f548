"""Exact totals of each feature over every row of a split, one column at a time to spare memory."""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cvn_assets.dataset.fold import Split


@dataclass(frozen=True, eq=False)
class ColumnTotals:
    """Mean, std and correlation are over the finite values, and NaN where those do not define them."""

    missing_share: NDArray
    infinite: NDArray
    mean: NDArray
    std: NDArray
    correlation: NDArray
    """Pearson's, with the label."""

    @classmethod
    def of(cls, split: Split) -> "ColumnTotals":
        is_buy = (split.label == 1).astype(np.float64)
        totals = [_totals(values, is_buy) for values in split.features.T]
        return cls(*np.array(totals, dtype=np.float64).reshape(-1, 5).T)


def _totals(values: NDArray, is_buy: NDArray) -> tuple[float, ...]:
    finite = np.isfinite(values)
    missing_share = infinite = 0.0
    if not finite.all():
        missing_share, infinite = np.isnan(values).mean(), np.isinf(values).sum()
        values, is_buy = values[finite], is_buy[finite]
    if not len(values):
        return missing_share, infinite, np.nan, np.nan, np.nan
    # Measured from the first value, so that a constant column has a std of exactly 0.
    centred = np.subtract(values, values[0], dtype=np.float64)
    offset, buy_rate = centred.mean(), is_buy.mean()
    centred -= offset
    std = np.sqrt(centred @ centred / len(values))
    scale = std * np.sqrt(buy_rate * (1 - buy_rate)) * len(values)
    return missing_share, infinite, values[0] + offset, std, centred @ is_buy / scale if scale else np.nan


def row_fingerprints(split: Split) -> NDArray[np.uint64]:
    """Equal for rows with equal features."""
    random = np.random.default_rng(0)
    fingerprints = np.zeros(len(split), np.uint64)
    for values in split.features.T:
        fingerprints += values.view(np.uint32) * np.uint64(random.bit_generator.random_raw() | 1)
    return fingerprints


def column_fingerprints(split: Split) -> list[int]:
    return [zlib.crc32(np.ascontiguousarray(values).data) for values in split.features.T]
