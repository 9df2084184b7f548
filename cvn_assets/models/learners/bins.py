"""The bins that features are cut into. They come from the train rows, and are the same for every learner."""

import math

import numpy as np
from numpy.typing import NDArray

from cvn_assets.errors import ConstantModelError

LARGEST = np.finfo(np.float32).max
_ROWS_SORTED_PER_BIN = 256


class Bins:
    """For a library that is given each value's bin number, so that its own cutting has no choice left."""

    def __init__(self, train: NDArray[np.float32], max_bin: int) -> None:
        edges = finite(bin_edges(train, max_bin)).T
        self.has_missing = np.isnan(train).any(axis=0)
        if not ((~np.isnan(edges)).sum(axis=1) + self.has_missing > 1).any():
            raise ConstantModelError(f"no feature varies over the {len(train):,} train rows")
        # Each bin's lowest value. The first is open below, and those not in use lie above every value.
        self._starts = np.nan_to_num(
            np.pad(edges, ((0, 0), (0, 1)), constant_values=np.nan), nan=float(LARGEST)
        )
        self._starts[:, 0] = -LARGEST

    def numbers(self, features: NDArray[np.float32], missing: float) -> NDArray[np.float32]:
        numbers = np.empty(features.shape, np.float32, order="F")
        for at, column in enumerate(features.T):
            found = self._starts[at].searchsorted(finite(column), side="right") - 1
            numbers[:, at] = np.where(np.isnan(column), missing, found)
        return numbers

    def threshold(self, column: int, border: float) -> float:
        """The lowest value whose bin number is above `border`."""
        return float(self._starts[column, min(math.floor(border) + 1, self._starts.shape[1] - 1)])


def finite(features: NDArray[np.float32]) -> NDArray[np.float32]:
    """A row-major copy in which ±inf, which XGBoost refuses, is an extreme value. NaN stays missing."""
    copy = np.array(features, np.float32, order="C")
    return copy.clip(-LARGEST / 4, LARGEST / 4, out=copy)


def bin_edges(features: NDArray[np.float32], max_bin: int) -> NDArray[np.float32]:
    """Bins × columns. A column that needs fewer bins ends in NaN."""
    sample = np.sort(np.random.default_rng(0).permutation(len(features))[: _ROWS_SORTED_PER_BIN * max_bin])
    edges = np.full((max_bin, features.shape[1]), np.nan, np.float32)
    for at, column in enumerate(features.T):
        found = _edges(column, sample, max_bin)
        edges[: len(found), at] = found
    return edges


def _edges(column: NDArray[np.float32], sample: NDArray, max_bin: int) -> NDArray[np.float32]:
    """Each bin's lowest value. The column's extremes are among them, so the cuts span every train row."""
    extremes = [np.fmin.reduce(column), np.fmax.reduce(column)]
    for values in (np.append(column[sample], extremes), column):
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        if len(distinct) > max_bin:
            break
    else:
        # With so few distinct values each gets its own bin, however rare.
        return distinct
    # Bins narrow toward both ends, because extreme values are rare and tell the most.
    levels = (1 - np.cos(np.linspace(0, np.pi, max_bin))) / 2
    is_edge = np.zeros(len(distinct), bool)
    is_edge[counts.cumsum().searchsorted(levels * counts.sum())] = True
    # Tied values leave bins to spare, which go evenly to the other values.
    others = np.flatnonzero(~is_edge)
    is_edge[others[np.linspace(0, len(others) - 1, max_bin - is_edge.sum()).astype(int)]] = True
    return distinct[is_edge]
