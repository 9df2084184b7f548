"""Unpenalised logistic regression for the calibrators, by SciPy's L-BFGS-B.

scikit-learn's takes neither soft targets nor bounds. Sums go through `einsum`, not BLAS, whose rounding
depends on its number of threads.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit

Bounds = tuple[float | None, float | None]


def fit_logistic(
    terms: NDArray, targets: NDArray, weights: NDArray, *, rising: bool = False
) -> tuple[NDArray, float]:
    """The slopes and the intercept. `terms` is terms × rows. With `rising`, no slope is below 0."""
    # A model of few trees has margins within a hair of each other, which only centring can tell apart.
    centres, spreads = terms.mean(axis=1), np.maximum(terms.std(axis=1), 1e-12)
    design = np.vstack([(terms - centres[:, None]) / spreads[:, None], np.ones(len(targets))])
    bounds: list[Bounds] = [(0 if rising else None, None)] * len(terms)
    best = minimise_log_loss(design, targets, weights, [*bounds, (None, None)])
    slopes = best[:-1] / spreads
    return slopes, float(best[-1] - slopes @ centres)


def minimise_log_loss(terms: NDArray, targets: NDArray, weights: NDArray, bounds: list[Bounds]) -> NDArray:
    """The coefficients, each within its bounds, for which sigmoid(coefficients · terms) fits best."""
    from scipy.optimize import minimize

    shares = weights / weights.sum()

    def loss_and_gradient(coefficients: NDArray) -> tuple[float, NDArray]:
        logits = np.einsum("t,tr->r", coefficients, terms)
        losses = (1 - targets) * logits - log_expit(logits)
        return (shares * losses).sum(), np.einsum("tr,r->t", terms, shares * (expit(logits) - targets))

    start, tolerances = np.zeros(len(terms)), {"gtol": 1e-10, "ftol": 1e-15}
    return minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=tolerances
    ).x
