"""The focal loss −α_t (1 − p_t)^γ log p_t and its derivatives with respect to the margin.

For a row of one class, `p_t` is that class's probability, `q_t` is 1 − p_t and `cross_entropy` is −log p_t.
Each comes directly from the margin, never from another by subtraction, so none loses digits in the tails.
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
    sign: NDArray
    """−1 where the class is BUY and +1 where it is NOT_BUY."""
    weight: NDArray
    """α_t, times the class's part of the label."""
    adds: bool = False
    """Soft labels take two blocks, one for each class. This is the second."""


def focal_loss_obj(
    y_true: ArrayLike, y_pred: ArrayLike, gamma: float = 2.0, alpha: float = 0.25
) -> tuple[NDArray, NDArray]:
    """The gradient and Hessian of the focal loss, for use as a boosting library's custom objective.

    Args:
        y_true: The labels: 1 for BUY, 0 for NOT_BUY, or soft ones between.
        y_pred: One margin (log-odds) for each label. These are not probabilities.
        gamma: How much less well-classified rows count, from 0 to 10.
        alpha: The weight of BUY rows, from 0 to 1. The others weigh 1 − alpha.

    Returns:
        Two arrays shaped as `y_pred`, the Hessian floored at 1e-7. They are float32 if the margins are, and
        otherwise float64.

    Example:
        >>> from cvn_assets import focal_loss_obj
        >>> gradient, hessian = focal_loss_obj([0, 1], [0.0, 0.0], gamma=2.0, alpha=0.25)
        >>> gradient.round(4).tolist(), hessian.round(4).tolist()
        ([0.2237, -0.0746], [0.2994, 0.0998])
    """
    loss = Loss.checked({"gamma": gamma, "alpha": alpha}, "focal loss")
    labels, margins = _checked_rows(y_true, y_pred)
    gradient, hessian = derivatives(blocks_of(labels, loss.alpha, margins.dtype), margins, loss.gamma)
    return gradient.reshape(np.shape(y_pred)), hessian.reshape(np.shape(y_pred))


def focal_loss_eval(y_true: ArrayLike, y_pred: ArrayLike, gamma: float = 2.0, alpha: float = 0.25) -> float:
    """The mean focal loss. Lower is better.

    Args:
        y_true: The labels: 1 for BUY, 0 for NOT_BUY, or soft ones between.
        y_pred: One margin (log-odds) for each label. These are not probabilities.
        gamma: How much less well-classified rows count, from 0 to 10.
        alpha: The weight of BUY rows, from 0 to 1. The others weigh 1 − alpha.

    Example:
        >>> from cvn_assets import focal_loss_eval
        >>> round(focal_loss_eval([0, 1], [0.0, 0.0], gamma=2.0, alpha=0.25), 4)
        0.0866
    """
    loss = Loss.checked({"gamma": gamma, "alpha": alpha}, "focal loss")
    labels, margins = _checked_rows(y_true, y_pred)
    return total_loss(blocks_of(labels, loss.alpha, np.float64), margins, loss.gamma) / len(labels)


def class_loss(q_t: Any, cross_entropy: Any, gamma: Any) -> Any:
    """One class's loss, before α_t. Plain arithmetic, so that the proof can run it on symbols."""
    return q_t**gamma * cross_entropy


def class_derivatives(p_t: Any, q_t: Any, cross_entropy: Any, gamma: Any, weight: Any) -> tuple[Any, Any]:
    """How fast `weight` × `class_loss` falls as the margin moves toward the class, and its curvature."""
    modulation = q_t**gamma * weight
    gamma_entropy = gamma * cross_entropy
    # In place, which spares the cache six more arrays.
    descent = gamma_entropy * p_t
    descent += q_t
    curvature = gamma + 1 - gamma_entropy
    curvature *= q_t
    curvature += gamma * descent
    curvature *= p_t
    curvature *= modulation
    descent *= modulation
    return descent, curvature


def blocks_of(labels: NDArray, alpha: float, precision: DTypeLike) -> Iterator[Block]:
    step = _BLOCK_BYTES // np.dtype(precision).itemsize
    for start in range(0, len(labels), step):
        rows = slice(start, start + step)
        buy = labels[rows].astype(precision, copy=False)
        sign = 1 - 2 * buy
        if np.abs(sign).min() < 1:
            yield Block(rows, np.full_like(buy, -1), alpha * buy)
            yield Block(rows, np.ones_like(buy), (1 - alpha) * (1 - buy), adds=True)
        else:
            yield Block(rows, sign, (2 * alpha - 1) * buy + (1 - alpha))


def derivatives(blocks: Iterable[Block], margins: NDArray, gamma: float) -> tuple[NDArray, NDArray]:
    """Each row's gradient and floored Hessian, in the margins' precision."""
    gradient, hessian = np.empty((2, len(margins)), margins.dtype)
    for rows, sign, weight, adds in blocks:
        descent, curvature = class_derivatives(*_probabilities(sign * margins[rows]), gamma, weight)
        if adds:
            gradient[rows] += descent * sign
            hessian[rows] += curvature
        else:
            np.multiply(descent, sign, out=gradient[rows])
            hessian[rows] = curvature
    # The true Hessian is negative on badly missed rows, and a learner may not clip it.
    return gradient, hessian.clip(HESSIAN_FLOOR, np.inf, out=hessian)


def total_loss(blocks: Iterable[Block], margins: NDArray, gamma: float) -> float:
    total = 0.0
    for rows, sign, weight, _ in blocks:
        error = sign * margins[rows]
        _, q_t, cross_entropy = _probabilities(error)
        # Past the limit the cross-entropy grows one for one with the margin.
        losses = class_loss(q_t, np.maximum(cross_entropy, error), gamma) * weight
        total += float(losses.sum(dtype=np.float64))
    return total


def true_probability(margins: NDArray, loss: Loss) -> NDArray:
    """The BUY rate among training targets for which each margin is the best answer.

    With g1 and g0 the gradients for labels 1 and 0, the expected gradient is zero at g0 / (g0 − g1).
    """
    up, _ = class_derivatives(*_probabilities(-margins), loss.gamma, loss.alpha)
    down, _ = class_derivatives(*_probabilities(margins), loss.gamma, 1 - loss.alpha)
    return down / (down + up)


def _probabilities(error: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """`p_t`, `q_t` and `cross_entropy`, from margins signed against the row's class."""
    odds_of_error = np.exp(error.clip(-_MARGIN_LIMIT, _MARGIN_LIMIT))
    p_t = 1 / (1 + odds_of_error)
    return p_t, odds_of_error * p_t, np.log1p(odds_of_error)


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
