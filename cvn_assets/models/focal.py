"""The focal loss −α_t (1 − p_t)^γ log p_t and its derivatives with respect to the margin.

For a row of one class, `hit` is p_t, `miss` is 1 − p_t and `surprise` is −log p_t. Each is computed
directly from the margin, never from another by subtraction, so none loses its digits in the tails.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from cvn_assets.errors import DivergedFitError, InputError
from cvn_assets.settings.training import Loss

HESSIAN_FLOOR = 1e-7

# exp() of this fits float32, and beyond it the derivatives no longer change.
_MARGIN_LIMIT = 80.0
# A block's temporaries stay in the CPU's cache, and are small enough for malloc to reuse.
_BLOCK_BYTES = 120 * 1024


class Block(NamedTuple):
    """Neighbouring rows, with what each adds to the loss of one class."""

    rows: slice
    against: NDArray
    """−1 where the class is BUY and +1 where it is NOT_BUY."""
    share: NDArray
    """α_t, times the class's part of the label."""
    adds: bool = False
    """Soft labels take two blocks, one for each class. This is the second."""


def focal_loss_obj(
    y_true: ArrayLike, y_pred: ArrayLike, gamma: float = 2.0, alpha: float = 0.25
) -> tuple[NDArray, NDArray]:
    """The gradient and Hessian of the focal loss at the margins `y_pred`, the Hessian floored at 1e-7.

    Labels may be soft. float32 margins give float32 results; any others give float64.
    """
    loss = Loss.checked({"gamma": gamma, "alpha": alpha}, "focal loss")
    labels, margins = _checked_rows(y_true, y_pred)
    gradient, hessian = derivatives(blocks_of(labels, loss.alpha, margins.dtype), margins, loss.gamma)
    return gradient.reshape(np.shape(y_pred)), hessian.reshape(np.shape(y_pred))


def focal_loss_eval(y_true: ArrayLike, y_pred: ArrayLike, gamma: float = 2.0, alpha: float = 0.25) -> float:
    """The mean focal loss at the margins `y_pred`. Lower is better."""
    loss = Loss.checked({"gamma": gamma, "alpha": alpha}, "focal loss")
    labels, margins = _checked_rows(y_true, y_pred)
    return total_loss(blocks_of(labels, loss.alpha, np.float64), margins, loss.gamma) / len(labels)


def class_loss(miss: Any, surprise: Any, gamma: Any) -> Any:
    """One class's loss, before α_t. Plain arithmetic, so that the proof can run it on symbols."""
    return miss**gamma * surprise


def class_derivatives(hit: Any, miss: Any, surprise: Any, gamma: Any, share: Any) -> tuple[Any, Any]:
    """How fast `share` × `class_loss` falls as the margin moves toward the class, and its curvature."""
    focus = miss**gamma * share
    focused_surprise = gamma * surprise
    # In place, which spares the cache six more arrays.
    fall = focused_surprise * hit
    fall += miss
    curvature = gamma + 1 - focused_surprise
    curvature *= miss
    curvature += gamma * fall
    curvature *= hit
    curvature *= focus
    fall *= focus
    return fall, curvature


def blocks_of(labels: NDArray, alpha: float, precision: DTypeLike) -> Iterator[Block]:
    step = _BLOCK_BYTES // np.dtype(precision).itemsize
    for start in range(0, len(labels), step):
        rows = slice(start, start + step)
        buy = labels[rows].astype(precision, copy=False)
        against = 1 - 2 * buy
        if np.abs(against).min() < 1:
            yield Block(rows, np.full_like(buy, -1), alpha * buy)
            yield Block(rows, np.ones_like(buy), (1 - alpha) * (1 - buy), adds=True)
        else:
            yield Block(rows, against, (2 * alpha - 1) * buy + (1 - alpha))


def derivatives(blocks: Iterable[Block], margins: NDArray, gamma: float) -> tuple[NDArray, NDArray]:
    """Each row's gradient and floored Hessian, in the margins' precision."""
    gradient, hessian = np.empty((2, len(margins)), margins.dtype)
    for rows, against, share, adds in blocks:
        fall, curvature = class_derivatives(*_probabilities(against * margins[rows]), gamma, share)
        if adds:
            gradient[rows] += fall * against
            hessian[rows] += curvature
        else:
            np.multiply(fall, against, out=gradient[rows])
            hessian[rows] = curvature
    # The true Hessian is negative on badly missed rows, and XGBoost does not clip it.
    return gradient, hessian.clip(HESSIAN_FLOOR, np.inf, out=hessian)


def total_loss(blocks: Iterable[Block], margins: NDArray, gamma: float) -> float:
    total = 0.0
    for rows, against, share, _ in blocks:
        error = against * margins[rows]
        _, miss, surprise = _probabilities(error)
        # Past the limit the surprise grows one for one with the margin.
        total += float((class_loss(miss, np.maximum(surprise, error), gamma) * share).sum(dtype=np.float64))
    return total


def true_probability(margins: NDArray, loss: Loss) -> NDArray:
    """The BUY rate among training targets for which each margin is the best answer.

    With g1 and g0 the gradients for labels 1 and 0, the expected gradient is zero at g0 / (g0 − g1).
    """
    up, _ = class_derivatives(*_probabilities(-margins), loss.gamma, loss.alpha)
    down, _ = class_derivatives(*_probabilities(margins), loss.gamma, 1 - loss.alpha)
    return down / (down + up)


def _probabilities(error: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """`hit`, `miss` and `surprise`, from margins signed against the row's class."""
    odds_against = np.exp(error.clip(-_MARGIN_LIMIT, _MARGIN_LIMIT))
    hit = 1 / (1 + odds_against)
    return hit, odds_against * hit, np.log1p(odds_against)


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
