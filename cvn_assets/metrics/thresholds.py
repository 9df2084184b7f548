"""F1 of the BUY class, and the threshold θ that maximises it. A row is bought when its score is ≥ θ."""

import numpy as np
from numpy.typing import NDArray


def f1_from_counts(hits: NDArray | int, signals: NDArray | int, buys: NDArray | int) -> NDArray:
    """F1 from true positives, predicted positives and actual positives. NaN where all are zero."""
    with np.errstate(invalid="ignore"):
        return np.divide(2 * hits, signals + buys)


def f1_buy(labels: NDArray, signal: NDArray) -> float | None:
    """None when there is neither a BUY label nor a signal."""
    is_buy = labels == 1
    f1 = f1_from_counts(int((is_buy & signal).sum()), int(signal.sum()), int(is_buy.sum()))
    return None if np.isnan(f1) else float(f1)


def best_threshold(labels: NDArray, scores: NDArray, weights: NDArray | None = None) -> tuple[float, float]:
    """The exact (θ, F1) over every cut that keeps tied scores together. Of equal F1s the highest θ wins.

    A row of weight 2 counts as two rows.
    """
    order = np.argsort(scores)[::-1]
    counts = np.ones(len(order)) if weights is None else weights[order]
    ranked = scores[order]
    cuts = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    hits = np.cumsum(counts * (labels[order] == 1))[cuts]
    f1 = f1_from_counts(hits, np.cumsum(counts)[cuts], hits[-1])
    best = int(np.argmax(f1))
    return float(ranked[cuts[best]]), float(f1[best])
