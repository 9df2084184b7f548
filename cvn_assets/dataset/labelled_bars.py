"""One crypto's features and labels, and the purged folds cut from them."""

from itertools import pairwise

import numpy as np
import pandas as pd

from cvn_assets.dataset.features import WARM_UP_BARS, build_features
from cvn_assets.dataset.fold import SPLITS, Fold, Split
from cvn_assets.dataset.labels import triple_barrier
from cvn_assets.dataset.walk_forward import Window
from cvn_assets.errors import InputError
from cvn_assets.market.quality import bar_step
from cvn_assets.settings.dataset import Label


class LabelledBars:
    """One crypto's features and labels, from which any fold can be cut."""

    def __init__(self, candles: pd.DataFrame, label: Label, features: pd.DataFrame | None = None) -> None:
        """`features` is a `feature_table` of these candles, by default the built-in one."""
        self._features = build_features(candles) if features is None else features
        labels = triple_barrier(candles, label)
        self._labels = labels[labels.index.isin(self._features.index)]
        self._cold = candles.iloc[WARM_UP_BARS:, :0].drop(self._features.index)
        self._horizon = label.horizon_bars * bar_step(pd.DatetimeIndex(candles.index))
        # The last trades of a delisted crypto meet its end, which is no gap.
        self._tradable = self._features.iloc[:, :0].loc[: candles.index[-1] - self._horizon]

    def fold(self, window: Window) -> Fold:
        """A test window of no length gives a fold of train and val alone."""
        # Purging by the whole horizon, not by each trade's exit, keeps the outcome out of the choice of rows.
        spans = [(start, end - self._horizon) for start, end in pairwise(dict.fromkeys(window))]
        splits = [self._split(*span) for span in spans]
        for name, split, (start, end) in zip(SPLITS, splits, spans, strict=False):
            if not len(split):
                raise InputError(
                    f"the candles have no usable bar from {start:%F} to {end:%F}, the {name} window; "
                    "fill the gap, move walk_forward.start or .end, or list the crypto under data.exclude"
                )
        lost = sum(_between(self._tradable, *span).sum() for span in spans) - sum(map(len, splits))
        cold = sum(_between(self._cold, *span).sum() for span in spans)
        notes = tuple(
            f"{rows:,} rows are left out, because their {part} would span a gap in the candles."
            for rows, part in ((lost, "trade"), (cold, "features"))
            if rows
        )
        train, val, *test = splits
        return Fold(tuple(self._features.columns), train, val, test[0] if test else None, notes=notes)

    def _split(self, start: pd.Timestamp, end: pd.Timestamp) -> Split:
        labels = self._labels[_between(self._labels, start, end)]
        features = self._features.loc[labels.index]
        return Split(
            features=np.asfortranarray(features.to_numpy(np.float32)),
            label=labels["label"].to_numpy(),
            timestamp=features.index.to_numpy("datetime64[ns]"),
            label_timestamp=labels.index.to_numpy("datetime64[ns]"),
            label_end=labels["label_end"].to_numpy("datetime64[ns]"),
            trade_return=labels["trade_return"].to_numpy(),
        )


def _between(table: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp) -> np.ndarray:
    return np.asarray((table.index >= start) & (table.index < end))
