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

    Tied rows share a bin, so the result does not depend on row order and some bins may be empty.
    """
    hold = 1 - probability
    # An edge anywhere between two neighbouring values cuts the rows alike, so none is interpolated.
    edges = np.sort(hold)[np.arange(1, BINS) * (len(hold) - 1) // BINS]
    return (hold <= edges[:, None]).sum(axis=0, dtype=np.int8).astype(np.intp)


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
