"""Features as XGBoost takes them. Its histogram method sees only the bins of the train rows."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import xgboost

_LARGEST = np.finfo(np.float32).max
_ROWS_SORTED_PER_BIN = 256


def finite(features: NDArray[np.float32]) -> NDArray[np.float32]:
    """A row-major copy in which ±inf, which XGBoost refuses, is an extreme value. NaN stays missing."""
    copy = np.array(features, np.float32, order="C")
    return copy.clip(-_LARGEST / 4, _LARGEST / 4, out=copy)


def quantise(features: NDArray[np.float32], max_bin: int) -> "xgboost.QuantileDMatrix":
    """Sorting finds the cuts several times faster than XGBoost's sketch does.

    XGBoost takes cuts only from another matrix, so it gets a tiny one whose values are the bins' edges.
    """
    import xgboost

    sample = np.sort(np.random.default_rng(0).permutation(len(features))[: _ROWS_SORTED_PER_BIN * max_bin])
    edges = np.full((max_bin, features.shape[1]), np.nan, np.float32)
    for at, column in enumerate(features.T):
        found = _edges(column, sample, max_bin)
        edges[: len(found), at] = found
    cuts = xgboost.QuantileDMatrix(finite(edges), max_bin=max_bin, nthread=1)
    return xgboost.QuantileDMatrix(finite(features), ref=cuts, max_bin=max_bin, nthread=1)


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
