"""How CatBoost gets our derivatives and our stopping, at close to the speed of its own losses.

It asks a Python objective for derivatives a few rows at a time, over a hundred times for each tree, but shows
a metric all the rows at once. So the derivatives are computed when the metric is called, and the objective
only looks them up. Each train row's label is its number.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cvn_assets.models.learners.early_stopping import EarlyStopping

if TYPE_CHECKING:
    from cvn_assets.models.losses.objective import Objective

VAL_LABEL = -1
MOST_ROWS = 2**24
"""Labels are float32, which counts no further."""


class Hooks:
    """CatBoost's objective, metric and callback in one. It fixes the methods' names."""

    def __init__(self, objective: "Objective", stopping: EarlyStopping) -> None:
        self._objective, self._stopping = objective, stopping
        self._val_margins = stopping.best_margins
        self.error: BaseException | None = None
        """What ended the fit, to be raised once CatBoost has returned."""
        self._derive(np.full(objective.train_rows, objective.base_margin, np.float32))

    def calc_ders_range(self, sums: NDArray, labels: NDArray, _: object) -> NDArray[np.float64]:
        return self._derivatives[int(labels[0]) : int(labels[-1]) + 1]

    def evaluate(self, sums: Sequence[NDArray], labels: NDArray, _: object) -> tuple[float, float]:
        margins = (sums[0] + self._objective.base_margin).astype(np.float32)
        if labels[0] == VAL_LABEL:
            self._val_margins = margins
        else:
            self._derive(margins)
        return 0.0, 1.0

    def after_iteration(self, _: object) -> bool:
        """Whether to go on."""
        try:
            self._stopping.record([self._val_margins])
        except BaseException as error:
            self.error = error
        return self.error is None and self._stopping.rounds_left > 0

    def is_max_optimal(self) -> bool:
        return False

    def get_final_error(self, error: float, _: float) -> float:
        return error

    def __deepcopy__(self, _: object) -> "Hooks":
        """CatBoost copies its parameters, and the objective must see what the metric computed."""
        return self

    def _derive(self, margins: NDArray[np.float32]) -> None:
        # CatBoost maximises, so it takes the derivatives of minus the loss.
        self._derivatives = -np.stack(self._objective.derivatives(margins), axis=1, dtype=np.float64)
