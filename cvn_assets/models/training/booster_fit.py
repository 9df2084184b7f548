"""A trained booster and its margins on the fold: all that a study keeps to calibrate it again."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cvn_assets.models.learners.booster import Booster
from cvn_assets.models.learners.early_stopping import EarlyStopping
from cvn_assets.models.model_file.archive import pack, unpacked
from cvn_assets.models.model_file.record import TrainingRecord
from cvn_assets.settings.training import Loss, Trees

_MARGIN_TYPE = "<f4"


@dataclass(frozen=True, eq=False)
class BoostingRun:
    """One try at boosting. Tuning makes several, and the best becomes the fit."""

    trees: Trees
    content: bytes
    stopping: EarlyStopping


@dataclass(frozen=True, eq=False)
class BoosterFit:
    record: TrainingRecord
    booster: Booster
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
        members = {"record.json": self.record.model_dump_json().encode(), **self.booster.members}
        for name, margins in (("val.f32", self.val_margins), ("test.f32", self.test_margins)):
            if margins is not None:
                members[name] = margins.astype(_MARGIN_TYPE).tobytes()
        return pack("fit", members)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with unpacked("fit", content) as members:
            return cls(
                TrainingRecord.model_validate_json(members["record.json"]),
                Booster.from_members(members),
                np.frombuffer(members["val.f32"], _MARGIN_TYPE),
                np.frombuffer(members["test.f32"], _MARGIN_TYPE) if "test.f32" in members else None,
            )
