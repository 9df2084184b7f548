"""The focal loss −α_t (1 − p_t)^γ log p_t and its derivatives with respect to the margin.

For a row of one class, `hit` is p_t, `miss` is 1 − p_t and `surprise` is −log p_t. Each is computed
directly from the margin, never from another by subtraction, so none loses its digits in the tails.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cvn_assets.errors import DivergedFitError, InputError
from cvn_assets.settings.training import Loss

HESSIAN_FLOOR = 1e-7

# exp() of this fits float32, and beyond it the derivatives no longer change.
_MARGIN_LIMIT = 80.0
# A block's temporaries stay in the CPU's cache, and are small enough for malloc to reuse.
_BLOCK_BYTES = 64 * 1024


def focal_loss_obj(
    y_true: ArrayLike, y_pred: ArrayLike, gamma: float = 2.0, alpha: float = 0.25
) -> tuple[NDArray, NDArray]:
    """The gradient and Hessian of the focal loss at the margins `y_pred`, the Hessian floored at 1e-7.

    Labels may be soft. float32 margins give float32 results; any others give float64.
    """
    loss = Loss.checked({"gamma": gamma, "alpha": alpha}, "focal loss")
    gradient, hessian = derivatives(*_checked_rows(y_true, y_pred), loss)
    return gradient.reshape(np.shape(y_pred)), hessian.reshape(np.shape(y_pred))


def focal_loss_eval(y_true: ArrayLike, y_pred: ArrayLike, gamma: float = 2.0, alpha: float = 0.25) -> float:
    """The mean focal loss at the margins `y_pred`. Lower is better."""
    loss = Loss.checked({"gamma": gamma, "alpha": alpha}, "focal loss")
    labels, margins = _checked_rows(y_true, y_pred)
    return float(row_losses(labels, margins.astype(np.float64, copy=False), loss).mean())


def class_loss(miss: Any, surprise: Any, gamma: Any) -> Any:
    """One class's loss, before α_t. Plain arithmetic, so that the proof can run it on symbols."""
    return miss**gamma * surprise


def class_derivatives(hit: Any, miss: Any, surprise: Any, gamma: Any) -> tuple[Any, Any]:
    """How fast `class_loss` falls as the margin moves toward the class, and its second derivative."""
    focus = miss**gamma
    focused_surprise = gamma * surprise
    fall = (focused_surprise * hit + miss) * focus
    curvature = ((gamma * hit - miss) * focused_surprise + (2 * gamma + 1) * miss) * hit * focus
    return fall, curvature


def derivatives(labels: NDArray, margins: NDArray, loss: Loss) -> tuple[NDArray, NDArray]:
    """Each row's gradient and floored Hessian, in the margins' precision."""
    gradient, hessian = np.zeros_like(margins), np.zeros_like(margins)
    for rows, sign, share in _class_terms(labels, margins, loss.alpha):
        fall, curvature = class_derivatives(*_probabilities(sign * margins[rows]), loss.gamma)
        gradient[rows] -= fall * share * sign
        hessian[rows] += curvature * share
    # The true Hessian is negative on badly missed rows, and XGBoost does not clip it.
    return gradient, np.maximum(hessian, HESSIAN_FLOOR, out=hessian)


def row_losses(labels: NDArray, margins: NDArray, loss: Loss) -> NDArray:
    """Each row's loss, in the margins' precision."""
    losses = np.zeros_like(margins)
    for rows, sign, share in _class_terms(labels, margins, loss.alpha):
        toward = sign * margins[rows]
        _, miss, surprise = _probabilities(toward)
        # Past the limit the surprise grows one for one with the margin.
        losses[rows] += class_loss(miss, np.maximum(surprise, -toward), loss.gamma) * share
    return losses


def true_probability(margins: NDArray, loss: Loss) -> NDArray:
    """The BUY rate among training targets for which each margin is the best answer.

    With g1 and g0 the gradients for labels 1 and 0, the expected gradient is zero at g0 / (g0 − g1).
    """
    up = loss.alpha * class_derivatives(*_probabilities(margins), loss.gamma)[0]
    down = (1 - loss.alpha) * class_derivatives(*_probabilities(-margins), loss.gamma)[0]
    return down / (down + up)


def _probabilities(toward: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """`hit`, `miss` and `surprise`, from margins signed toward the row's class."""
    odds_against = np.exp(-toward.clip(-_MARGIN_LIMIT, _MARGIN_LIMIT))
    hit = 1 / (1 + odds_against)
    return hit, odds_against * hit, np.log1p(odds_against)


def _class_terms(labels: NDArray, margins: NDArray, alpha: float) -> Iterator[tuple[slice, Any, NDArray]]:
    """For each block of rows, a class's sign (+1 for BUY) and its share of each row's loss."""
    step = _BLOCK_BYTES // margins.itemsize
    for start in range(0, len(margins), step):
        rows = slice(start, start + step)
        buy = labels[rows].astype(margins.dtype, copy=False)
        hold = 1 - buy
        if (buy * hold != 0).any():
            yield rows, 1, alpha * buy
            yield rows, -1, (1 - alpha) * hold
        else:
            yield rows, buy - hold, alpha * buy + (1 - alpha) * hold


def _checked_rows(y_true: ArrayLike, y_pred: ArrayLike) -> tuple[NDArray, NDArray]:
    labels, margins = np.ravel(y_true), np.ravel(y_pred)
    if labels.dtype.kind not in "biuf" or margins.dtype.kind not in "iuf":
        raise InputError("the focal loss takes two arrays of numbers: the labels, then the margins")
    if len(labels) != len(margins) or not len(labels):
        raise InputError(f"the focal loss needs one margin per label; got {len(margins)} for {len(labels)}")
    if not 0 <= labels.min() <= labels.max() <= 1:
        raise InputError(f"labels must lie in [0, 1], with 1 for BUY; got {labels.min()} to {labels.max()}")
    if not -np.inf < margins.min() <= margins.max() < np.inf:
        raise DivergedFitError("some margins are NaN or infinite; lower the learning rate")
    return labels, margins if margins.dtype == np.float32 else margins.astype(np.float64, copy=False)
