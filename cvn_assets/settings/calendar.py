"""Settings that place the walk-forward windows."""

from datetime import date
from typing import Self

from pydantic import Field, model_validator

from cvn_assets.settings.base import Section


class WalkForward(Section):
    """Train and val take their shares of the common range; the folds' test windows split the rest."""

    folds: int = Field(default=5, ge=1, le=100)
    train_share: float = Field(default=0.45, gt=0, lt=1)
    val_share: float = Field(default=0.10, gt=0, lt=1)
    start: date | None = Field(default=None, gt=date(1900, 1, 1), lt=date(2200, 1, 1))
    end: date | None = Field(default=None, gt=date(1900, 1, 1), lt=date(2200, 1, 1))

    @model_validator(mode="after")
    def _leaves_room_for_test(self) -> Self:
        if self.train_share + self.val_share >= 1:
            raise ValueError("train_share and val_share leave nothing for test; keep their sum under 1")
        if self.start and self.end and self.start >= self.end:
            raise ValueError("start must come before end")
        return self
