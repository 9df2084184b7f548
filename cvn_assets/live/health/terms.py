"""What a model's health is judged against, as its version stores it."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import AwareDatetime, BaseModel, ValidationError

from cvn_assets.dataset.fold import Fold
from cvn_assets.errors import InputError
from cvn_assets.live.health.drift import Drift
from cvn_assets.live.health.skill import TrackRecord, Watch
from cvn_assets.models.model import Model
from cvn_assets.store.model_versions import ModelVersion

TERMS_FORMAT = 1
_QUANTILES = (np.arange(100) + 0.5) / 100


class Terms(BaseModel, frozen=True):
    format: int = TERMS_FORMAT
    last_bar: AwareDatetime
    """The newest bar at the refit. Labels that had matured by its close do not count."""
    margins: list[float]
    """The quantiles of the model's margins on its own rows."""
    buy_rate: float
    record: TrackRecord | None
    watch: Watch
    drift: Drift

    @classmethod
    def of(
        cls,
        model: Model,
        fold: Fold,
        features: pd.DataFrame,
        tests: pd.DataFrame | None,
        horizon: int,
        earlier: Watch,
    ) -> Self:
        """`features` end at the refit, and `tests` are the study's predictions for this recipe and crypto."""
        own = (fold.train, fold.val)
        times = pd.to_datetime(np.concatenate([np.asarray(split.timestamp) for split in own]), utc=True)
        rows, start, record = model.record.columns.matrix(features.loc[times]), times[0], None
        if tests is not None:
            start, record = min(start, tests["timestamp"].min()), record_of(tests, horizon)
        # The trees have not learnt from val, so a shift that began there must not pass for usual.
        learnt = len(fold.train.label)
        healthy = model.record.columns.matrix(features.loc[start : times[learnt - 1]])
        return cls(
            last_bar=features.index[-1],
            margins=np.quantile(model.booster.margins(rows), _QUANTILES, method="nearest").tolist(),
            buy_rate=np.concatenate([split.label for split in own]).mean(),
            record=record,
            watch=earlier.held_to(record.standard() if record else None),
            drift=Drift.of(rows[:learnt], healthy),
        )

    def held_to(self, record: TrackRecord, live: NDArray) -> Self:
        """As if the refit had known this record, unless that would undo what the `live` lifts have shown."""
        later = self.model_copy(update={"record": record, "watch": self.watch.held_to(record.standard())})
        return max(later, self, key=lambda terms: terms._strictness(live))

    def _strictness(self, live: NDArray) -> tuple[bool, float]:
        *_, watch = self.watch, *(one for _, one in self.watch.follow(live, self.record))
        return watch.is_lost, watch.standard.lift if watch.standard else 0.0

    @classmethod
    def stored_in(cls, version: ModelVersion) -> Self | None:
        if not version.health:
            return None
        subject = f"the health record of {version.crypto}'s version {version.number}"
        if isinstance(stamp := version.health.get("format"), int) and stamp > TERMS_FORMAT:
            raise InputError(f"{subject} was written by a newer release of cvn; upgrade to open it")
        try:
            return cls.model_validate(version.health)
        except ValidationError:
            raise InputError(f"{subject} is damaged; `cvn rollback` or the next refit replaces it") from None


def record_of(tests: pd.DataFrame, horizon: int) -> TrackRecord | None:
    folds = [(one["label"].to_numpy(), one["raw_margin"].to_numpy()) for _, one in tests.groupby("fold")]
    return TrackRecord.of(folds, horizon)
