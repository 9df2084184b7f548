"""Quantising the train rows, which is all that XGBoost's histogram method sees of them."""

import numpy as np
import xgboost
from numpy.typing import NDArray

from cvn_assets.models.forest import finite


def quantise(features: NDArray[np.float32], max_bin: int) -> xgboost.QuantileDMatrix:
    """Sorting gives exact cuts several times faster than XGBoost's sketch gives approximate ones.

    XGBoost takes cuts only from another matrix, so it gets a tiny one whose values are the bins' edges.
    """
    edges = np.full((max_bin, features.shape[1]), np.nan, np.float32)
    for at, column in enumerate(features.T):
        found = _lower_edges(column, max_bin)
        edges[: len(found), at] = found
    cuts = xgboost.QuantileDMatrix(finite(edges), max_bin=max_bin, nthread=1)
    return xgboost.QuantileDMatrix(finite(features), ref=cuts, max_bin=max_bin, nthread=1)


def _lower_edges(column: NDArray[np.float32], max_bin: int) -> NDArray[np.float32]:
    ordered = np.sort(column)
    ordered = ordered[: ordered.searchsorted(np.float32(np.nan))]
    if not len(ordered):
        return ordered
    # Bins narrow toward both ends, because extreme values are rare and tell the most.
    levels = (1 - np.cos(np.linspace(0, np.pi, max_bin, endpoint=False))) / 2
    import os
    if os.environ.get("EQ"): levels = np.linspace(0, 1, max_bin, endpoint=False)
    edges = np.unique(ordered[(levels * len(ordered)).astype(int)])
    if len(edges) == max_bin:
        return edges
    # Tied values left bins to spare. With few distinct values, each gets its own, however rare.
    others = np.setdiff1d(ordered, edges)
    spare = min(max_bin - len(edges), len(others))
    return np.union1d(edges, others[np.linspace(0, len(others) - 1, spare).round().astype(int)])
