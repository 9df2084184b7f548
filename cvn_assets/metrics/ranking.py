"""How well scores order the rows."""

import numpy as np
from numpy.typing import NDArray


def roc_auc(labels: NDArray, scores: NDArray) -> float | None:
    """Area under the ROC curve, ties counted as half. None when one class is absent.

    It is the Mann-Whitney U over the number of pairs. Importing SciPy's would slow `cvn diagnose` by 40%.
    """
    is_buy = labels == 1
    buys, others = np.sort(scores[is_buy]), np.sort(scores[~is_buy])
    if not len(buys) or not len(others):
        return None
    beaten_twice = others.searchsorted(buys, "left").sum() + others.searchsorted(buys, "right").sum()
    return float(beaten_twice / (2 * len(buys) * len(others)))


def placements(is_buy: NDArray[np.bool_], scores: NDArray) -> NDArray:
    """For each row, the share of the other class that it is ranked rightly against, ties counted as half.

    Their mean over either class is the AUC.
    """
    _, level = np.unique(scores, return_inverse=True)
    buys, others = (np.bincount(level, rows) / max(rows.sum(), 1) for rows in (is_buy, ~is_buy))
    others_below, buys_above = np.cumsum(others) - others / 2, 1 - np.cumsum(buys) + buys / 2
    return np.where(is_buy, others_below[level], buys_above[level])
