"""The loss as training sees it: smoothed labels, row weights, a starting margin and a common scale."""

import numpy as np
from numpy.typing import NDArray

from cvn_assets.dataset.fold import Split
from cvn_assets.errors import ConstantModelError
from cvn_assets.models.losses import focal
from cvn_assets.settings.training import Loss

# Sums of multiples of this are exact in float64, so the order in which threads add them cannot matter.
_GRID = 2.0**-26


class Objective:
    """Derivatives on the train rows, and the stopping metric on the val rows."""

    def __init__(
        self, train: Split, val: Split, loss: Loss, recency: NDArray[np.float64] | None = None
    ) -> None:
        if loss.alpha in (0, 1):
            raise ConstantModelError(
                f"alpha {loss.alpha:g} gives one class no weight, so the best model is a constant;"
                " use a value between 0 and 1"
            )
        self._gamma = loss.gamma
        self.train_rows, self.val_rows = len(train), len(val)
        self.weights = weights = _weights(train, recency)
        self.buy_weight_ratio = buy_weight_ratio(train, recency)
        rate = float(np.average(_smoothed(train.label, loss), weights=weights))
        self.base_margin = _best_constant(rate, loss)

        # Focusing shrinks the Hessian, and with it the meaning of min_child_weight and reg_lambda.
        # Matching log loss at the start leaves the focus as the only difference between variants.
        start = np.full(len(train), self.base_margin)
        _, hessian = focal.derivatives(_blocks(train, loss, weights), start, loss.gamma)
        self.scale = rate * (1 - rate) * float(weights.sum() / hessian.sum())
        self._train = _blocks(train, loss, weights * self.scale)

        # Val must weigh the classes as train does, or every step toward train's optimum looks like harm.
        tilt = self.buy_weight_ratio / buy_weight_ratio(val)
        val_weights = _weights(val) * np.where(val.label == 1, tilt, 1)
        self._val = _blocks(val, loss, val_weights / val_weights.mean())

    def derivatives(self, margins: NDArray[np.float32]) -> tuple[NDArray, NDArray]:
        """What the learner is given for each train row: the gradient and Hessian, weighted and scaled."""
        pair = focal.derivatives(self._train, margins, self._gamma)
        for values in pair:
            values *= 1 / _GRID
            np.rint(values, out=values)
            values *= _GRID
        return pair

    def val_loss(self, margins: NDArray[np.float32]) -> float:
        """The weighted mean loss on val. Lower is better."""
        return focal.total_loss(self._val, margins, self._gamma) / len(margins)


def buy_weight_ratio(split: Split, recency: NDArray[np.float64] | None = None) -> float:
    """The mean weight of a BUY row over that of a NOT_BUY row. Rows of zero weight are not there.

    Recency says which rows these means are about. It is no class weight: if recent rows hold more BUYs, the
    model is meant to expect more, and nothing should undo that.
    """
    if split.weight is None:
        return 1.0
    buy, hold = (
        np.average(split.weight[rows], weights=None if recency is None else recency[rows])
        for rows in ((split.label == label) & (split.weight > 0) for label in (1, 0))
    )
    return float(buy / hold)


def _weights(split: Split, recency: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
    """Rows that count weigh 1 on average, so the weights' unit does not change the regularisation."""
    own = np.ones(len(split)) if split.weight is None else split.weight
    weights = own if recency is None else own * recency
    return weights / weights[own > 0].mean()


def _blocks(split: Split, loss: Loss, weights: NDArray) -> list[focal.Block]:
    return [
        block._replace(weight=(block.weight * weights[block.rows]).astype(np.float32))
        for block in focal.blocks_of(_smoothed(split.label, loss), loss.alpha, np.float32)
    ]


def _smoothed(labels: NDArray, loss: Loss) -> NDArray[np.float64]:
    return np.where(labels == 1, 1 - loss.eps_buy, loss.eps_hold)


def _best_constant(rate: float, loss: Loss) -> float:
    """The margin with the lowest loss when a share `rate` of the targets is BUY."""
    from scipy.optimize import brentq

    def excess(margin: float) -> float:
        return float(focal.true_probability(np.array([margin]), loss)[0]) - rate

    if not excess(-50) < 0 < excess(50):
        raise ConstantModelError("one class has next to no weight; check alpha and the row weights")
    return float(np.float32(brentq(excess, -50, 50)))
