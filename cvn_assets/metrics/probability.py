"""How true BUY probabilities are: log loss, Brier score and calibration error."""

import numpy as np
from numpy.typing import NDArray

BINS = 10


def log_losses(labels: NDArray, probability: NDArray) -> NDArray:
    """Each row's log loss. A certain miss costs about 36, as in scikit-learn, instead of infinity."""
    likelihood = np.where(labels == 1, probability, 1 - probability)
    return -np.log(np.maximum(likelihood, np.finfo(np.float64).eps))


def log_loss(labels: NDArray, probability: NDArray) -> float | None:
    return float(log_losses(labels, probability).mean()) if len(labels) else None


def brier(labels: NDArray, probability: NDArray) -> float | None:
    return float(np.square(probability - labels).mean()) if len(labels) else None


def equal_mass_bins(probability: NDArray) -> NDArray:
    """Each row's bin, from 0 (least likely BUY) up, cut at the deciles of the NOT_BUY probability.

    Rows tied across a cut are dealt to its two sides in a fixed shuffle. Noise alone adds to the error
    with every bin, so letting ties merge bins would favour coarse forecasts, such as isotonic ones.
    """
    rows = len(probability)
    shuffled = np.random.default_rng(0).permutation(rows)
    ranked = shuffled[np.argsort(-probability[shuffled], kind="stable")]
    last_ranks = np.arange(1, BINS) * (rows - 1) // BINS
    bins = np.empty(rows, np.intp)
    bins[ranked] = BINS - 1 - last_ranks.searchsorted(np.arange(rows))
    return bins


def bin_totals(labels: NDArray, probability: NDArray, bins: NDArray) -> NDArray:
    """Rows, summed probability and BUY labels (first axis) of each bin (second axis)."""
    return np.array([np.bincount(bins, weights, BINS) for weights in (None, probability, labels)])


def ece_from_gaps(gaps: NDArray, rows: NDArray | int) -> NDArray:
    """Calibration error from each bin's summed probability less its BUY labels, bins on the last axis."""
    return np.abs(gaps).sum(axis=-1) / rows


def ece_hold(labels: NDArray, probability: NDArray) -> float | None:
    """Expected calibration error of the NOT_BUY probability, given the BUY probability. None with no rows."""
    if not len(labels):
        return None
    _, predicted, observed = bin_totals(labels, probability, equal_mass_bins(probability))
    return float(ece_from_gaps(predicted - observed, len(labels)))


def reliability_curve(totals: NDArray) -> tuple[list[float], list[float]]:
    """Mean predicted and observed BUY rate of each bin of `bin_totals` that holds rows."""
    rows, predicted, observed = totals[:, totals[0] > 0]
    return (predicted / rows).tolist(), (observed / rows).tolist()
