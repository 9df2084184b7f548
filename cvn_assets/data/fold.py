"""A captured fold in memory. It may be faulty: judging it is the job of the forensic checks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

SPLITS = ("train", "val", "test")
OPTIONAL_COLUMNS = ("timestamp", "label_timestamp", "label_end", "trade_return", "weight")


@dataclass(frozen=True, eq=False)
class Split:
    """One split's rows, in the table's order. An optional column that the table lacks is None.

    The three index columns share a type: `datetime64[ns]` in UTC, or numbers.
    """

    features: NDArray[np.float32]
    """Rows × features, column-major. NaN is missing."""
    label: NDArray[np.float64]
    timestamp: NDArray | None = None
    label_timestamp: NDArray | None = None
    label_end: NDArray | None = None
    trade_return: NDArray[np.float64] | None = None
    weight: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return len(self.label)

    def take(self, rows: NDArray | slice) -> "Split":
        columns = {column.name: getattr(self, column.name) for column in fields(self)}
        taken = {name: values[rows] for name, values in columns.items() if values is not None}
        return Split(**{**taken, "features": np.asfortranarray(taken["features"])})


@dataclass(frozen=True)
class Trial:
    """One call to the user's training library."""

    library: Literal["lightgbm", "xgboost"]
    params: Mapping[str, Any]
    rounds: int
    patience: int | None = None
    valid_sets: tuple[str, ...] = ("val",)
    best_round: int | None = None


@dataclass(frozen=True, eq=False)
class Fold:
    feature_names: tuple[str, ...]
    train: Split
    val: Split
    test: Split | None = None
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Levels of each text feature. Its column holds positions in this tuple."""
    trials: tuple[Trial, ...] = ()
    notes: tuple[str, ...] = ()
    """What was assumed while reading, for the user to see."""
