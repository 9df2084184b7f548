"""Unpenalised logistic regression on one or two terms, for the calibrators.

Sums go through `einsum`, not BLAS, whose rounding depends on its number of threads.
"""

import numpy as np
from numpy.typing import NDArray

_MAX_STEPS = 100
_NEGLIGIBLE_GAIN = 1e-14


def log_loss_and_slopes(
    coefficients: NDArray, terms: NDArray, targets: NDArray, shares: NDArray
) -> tuple[float, NDArray]:
    """The weighted log loss of sigmoid(coefficients · terms), and its gradient. `terms` is terms × rows."""
    loss, predicted = _log_loss(coefficients, terms, targets, shares)
    return loss, np.einsum("tr,r->t", terms, shares * (predicted - targets))


def fit_logistic(terms: NDArray, targets: NDArray, weights: NDArray) -> tuple[NDArray, float]:
    """The slopes and the intercept, by Newton's method with step halving."""
    shares = weights / weights.sum()
    # A model of few trees has margins within a hair of each other, which only centring can tell apart.
    centres, spreads = terms.mean(axis=1), np.maximum(terms.std(axis=1), 1e-12)
    design = np.vstack([(terms - centres[:, None]) / spreads[:, None], np.ones(len(targets))])
    rate = (shares * targets).sum()
    best = np.append(np.zeros(len(terms)), np.log(rate / (1 - rate)))
    loss, predicted = _log_loss(best, design, targets, shares)
    for _ in range(_MAX_STEPS):
        gradient = np.einsum("tr,r->t", design, shares * (predicted - targets))
        hessian = np.einsum("tr,ur->tu", design * (shares * predicted * (1 - predicted)), design)
        step = np.linalg.lstsq(hessian, gradient, rcond=1e-10)[0]
        while step @ gradient > _NEGLIGIBLE_GAIN:
            new_loss, predicted = _log_loss(best - step, design, targets, shares)
            if new_loss <= loss:
                break
            step /= 2
        else:
            break
        best, loss = best - step, new_loss
    slopes = best[:-1] / spreads
    return slopes, float(best[-1] - slopes @ centres)


def _log_loss(
    coefficients: NDArray, terms: NDArray, targets: NDArray, shares: NDArray
) -> tuple[float, NDArray]:
    logits = np.einsum("t,tr->r", coefficients, terms)
    softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
    return float((shares * (softplus - targets * logits)).sum()), np.exp(logits - softplus)
