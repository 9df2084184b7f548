"""How a model's trees were trained."""

from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from cvn_assets.models.model_file.schema import FeatureSchema
from cvn_assets.settings.training import Loss, Trees


class TrainingRecord(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    columns: FeatureSchema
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
    importance: tuple[Annotated[float, Field(ge=0, le=1)], ...] = ()
    """Each column's share of the gain of all splits. It is empty in older files."""

    @model_validator(mode="after")
    def _importance_fits_the_columns(self) -> Self:
        if len(self.importance) not in (0, len(self.columns.names)):
            raise ValueError("the importance is of another number of features than the model")
        return self


def usual_step_seconds(times: NDArray | None) -> int | None:
    """The commonest time between rows. None where rows have no times."""
    if times is None or times.dtype.kind != "M":
        return None
    steps, counts = np.unique(np.diff(np.unique(times[~np.isnat(times)])), return_counts=True)
    return int(steps[counts.argmax()] / np.timedelta64(1, "s")) if len(steps) else None
