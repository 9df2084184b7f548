"""When boosting ends and which round is kept, judged on the val loss."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cvn_assets.errors import ConstantModelError, DivergedFitError
from cvn_assets.settings.training import Trees

if TYPE_CHECKING:
    from cvn_assets.models.losses.objective import Objective

# A fit has run away when even its best round has this many times the val loss of a constant.
_RUNAWAY = 2.0
_CALM_DOWN = "lower learning_rate, or raise reg_lambda or min_child_weight"
# Bounds the rows × trees table of leaves that scoring a batch makes.
_MAX_BATCH = 64

Callback = Callable[[list[float]], None]
"""Sees the learning curve as it grows, and may raise to end the fit."""


class EarlyStopping:
    """Boosting goes on until the val loss has not fallen for `early_stopping_rounds`."""

    def __init__(self, objective: "Objective", trees: Trees, callback: Callback | None = None) -> None:
        self._objective, self._trees, self._callback = objective, trees, callback
        self.learning_curve: list[float] = []
        self.best_round, self.best_loss = 0, np.inf
        self.best_margins = np.full(objective.val_rows, objective.base_margin, np.float32)
        self._constant_loss = objective.val_loss(self.best_margins)

    @property
    def rounds_left(self) -> int:
        """How many more rounds are needed whatever val says of them. At 0, boosting is over."""
        due = min(self.best_round + self._trees.early_stopping_rounds, self._trees.n_estimators)
        return due - len(self.learning_curve)

    def batches(self) -> Iterator[range]:
        """Rounds that are needed anyway, so that their trees can be scored in one reading of the val rows."""
        while size := min(self.rounds_left, _MAX_BATCH):
            yield range(len(self.learning_curve), len(self.learning_curve) + size)

    def record(self, rounds: Iterable[NDArray[np.float32]]) -> None:
        """Take the val rows' margins after each of the newest rounds. The best array is kept, not copied."""
        curve = self.learning_curve
        for margins in rounds:
            curve.append(self._objective.val_loss(margins))
            if not np.isfinite(curve[-1]):
                raise DivergedFitError(f"the val loss is {curve[-1]} at round {len(curve)}; {_CALM_DOWN}")
            # A round that has not yet told any two rows apart is no candidate, however low its loss.
            if curve[-1] < self.best_loss and (self.best_round or margins.min() < margins.max()):
                self.best_round, self.best_loss, self.best_margins = len(curve), curve[-1], margins
        if self._callback:
            self._callback(curve)

    def rounds_to_keep(self) -> int:
        """The best round, counted from 1. Raises if even that one is of no use."""
        if not self.best_round:
            least = self._trees.min_child_weight
            cure = f"lower min_child_weight from {least:g}" if least else "raise colsample_bytree"
            raise ConstantModelError(
                f"{len(self.learning_curve)} rounds on {self._objective.train_rows:,} rows gave every val row"
                f" the same score; check that the features vary, or {cure}"
            )
        if self.best_loss > _RUNAWAY * self._constant_loss:
            raise DivergedFitError(
                f"the val loss ran away from {self._constant_loss:.3g} to {self.best_loss:.3g} at best;"
                f" {_CALM_DOWN}"
            )
        return self.best_round
