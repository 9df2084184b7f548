"""One trained variant, before calibration."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from cvn_assets.models.archive import pack, unpacked
from cvn_assets.models.columns import Columns
from cvn_assets.models.forest import Forest
from cvn_assets.settings.training import Loss, Trees

_MARGIN_TYPE = "<f4"


class Record(BaseModel):
    """How the trees were trained. A saved model carries it too."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    columns: Columns
    loss: Loss
    trees: Trees
    """The settings used, after any tuning, with the seed."""
    trials: int
    best_iteration: int
    """Counted from 1, so it is also the number of trees kept."""
    learning_curve: tuple[float, ...]
    """The val loss after each round."""
    buy_weight_ratio: float
    bar_seconds: int | None
    """The usual time between train rows, where they have times."""
    versions: dict[str, str]


@dataclass(frozen=True, eq=False)
class Fit:
    record: Record
    forest: Forest
    val_margins: NDArray[np.float32]
    test_margins: NDArray[np.float32] | None

    @property
    def loss(self) -> Loss:
        return self.record.loss

    @property
    def trees(self) -> Trees:
        return self.record.trees

    @property
    def best_iteration(self) -> int:
        return self.record.best_iteration

    @property
    def learning_curve(self) -> tuple[float, ...]:
        return self.record.learning_curve

    def to_bytes(self) -> bytes:
        members = {"record.json": self.record.model_dump_json().encode(), "trees.json": self.forest.content}
        for name, margins in (("val.f32", self.val_margins), ("test.f32", self.test_margins)):
            if margins is not None:
                members[name] = margins.astype(_MARGIN_TYPE).tobytes()
        return pack("fit", members)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with unpacked("fit", content) as members:
            return cls(
                Record.model_validate_json(members["record.json"]),
                Forest(members["trees.json"]),
                np.frombuffer(members["val.f32"], _MARGIN_TYPE),
                np.frombuffer(members["test.f32"], _MARGIN_TYPE) if "test.f32" in members else None,
            )


def usual_step_seconds(times: NDArray | None) -> int | None:
    """The commonest time between rows. None where rows have no times."""
    if times is None or times.dtype.kind != "M":
        return None
    steps, counts = np.unique(np.diff(np.unique(times[~np.isnat(times)])), return_counts=True)
    return int(steps[counts.argmax()] / np.timedelta64(1, "s")) if len(steps) else None
