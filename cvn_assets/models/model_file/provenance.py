"""What a model was trained on: its crypto, dates and label, and enough values to know its inputs again."""

from collections.abc import Iterable
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import AwareDatetime, BaseModel, ConfigDict

from cvn_assets.dataset.feature_choice import context_columns
from cvn_assets.dataset.fold import Fold
from cvn_assets.models.model_file.extra_sample import ExtraSample, Values, as_values
from cvn_assets.settings.dataset import Features, Label

_ROWS_PER_SPLIT = 4


class Provenance(BaseModel):
    """What is not known is None, as everything is in a file of format 1."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    crypto: str | None = None
    cryptos: tuple[str, ...] = ()
    """Those of a pooled fold, in the place of `crypto`."""
    pooled: bool = False
    """Whether the trees learnt from several cryptos. With `crypto`, they were calibrated for it."""
    label: Label | None = None
    trained_from: AwareDatetime | None = None
    trained_until: AwareDatetime | None = None
    """The time of the last val row, since val stops, calibrates and chooses the thresholds."""
    rows: dict[AwareDatetime, Values] = {}
    """The features of a few train and val rows, by time."""
    extra: ExtraSample | None = None
    features: Features | None = None
    """The context, `keep` and `drop` that its rows were made with, if any. It holds no path and no code."""
    unknown: tuple[str, ...] = ()
    """The columns of that context which had no value on any train or val row."""

    @classmethod
    def of(
        cls,
        fold: Fold,
        crypto: str | None = None,
        label: Label | None = None,
        extra: ExtraSample | None = None,
    ) -> Self:
        rows = {}
        for split in (fold.train, fold.val):
            if split.timestamp is not None and split.timestamp.dtype.kind == "M":
                times = pd.to_datetime(split.timestamp, utc=True).floor("us")
                order = np.argsort(split.timestamp, kind="stable")[: len(times.dropna())]
                for at in order[np.linspace(0, len(order) - 1, min(_ROWS_PER_SPLIT, len(order))).astype(int)]:
                    rows[times[at].to_pydatetime()] = as_values(split.features[at])
        first, last = min(rows, default=None), max(rows, default=None)
        unknown = [
            name
            for name in context_columns(fold.feature_settings, fold.feature_names)
            if all(
                np.isnan(part.features[:, fold.feature_names.index(name)]).all()
                for part in (fold.train, fold.val)
            )
        ]
        return cls(
            # Rows are stored by time alone, which in a pool does not say whose they are.
            crypto=None if fold.cryptos else crypto,
            rows={} if fold.cryptos else rows,
            cryptos=fold.cryptos,
            pooled=bool(fold.cryptos),
            label=label,
            trained_from=first,
            trained_until=last,
            extra=extra,
            features=fold.feature_settings,
            unknown=tuple(unknown),
        )

    def as_pooled(self) -> Self:
        return self.model_copy(update={"pooled": True})

    def agreement(self, features: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
        """For each stored row whose time is in `features`, whether each column has the same value."""
        stored = pd.DataFrame(
            list(self.rows.values()), pd.to_datetime(list(self.rows), utc=True), list(names), np.float32
        )
        stored = stored[stored.index.isin(features.index)]
        given = features.loc[stored.index, stored.columns]
        return pd.DataFrame(agree(given.to_numpy(), stored.to_numpy()), stored.index, stored.columns)


def agree(given: NDArray, stored: NDArray) -> NDArray[np.bool_]:
    """Whether features repeat those of a stored row, in which infinity is missing."""
    return np.isclose(np.where(np.isinf(given), np.nan, given), stored, rtol=1e-4, atol=1e-5, equal_nan=True)
