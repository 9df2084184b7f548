"""Walk-forward dates that all cryptos share, and the purged folds cut at them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np
import pandas as pd

from cvn_assets.dataset.features import WARM_UP_BARS, build_features
from cvn_assets.dataset.fold import SPLITS, Fold, Split
from cvn_assets.dataset.labels import triple_barrier
from cvn_assets.errors import InputError
from cvn_assets.market.quality import bar_step
from cvn_assets.settings.market import Label, WalkForward

MIN_SPLIT_ROWS = 100
# A crypto is named when the range would be this much longer without it.
_NOTABLE_GAIN = 1.1


@dataclass(frozen=True)
class History:
    """The times of a crypto's first and last bars, and the length of a bar."""

    first: pd.Timestamp
    last: pd.Timestamp
    step: pd.Timedelta

    @classmethod
    def of(cls, candles: pd.DataFrame) -> "History":
        times = pd.DatetimeIndex(candles.index)
        return cls(times[0], times[-1], bar_step(times))


Window = tuple[pd.Timestamp, pd.Timestamp, pd.Timestamp, pd.Timestamp]
"""Where train, val and test start, and where test ends (exclusive)."""


def plan_windows(histories: Mapping[str, History], plan: WalkForward, label: Label) -> list[Window]:
    """Rolling windows over the range that every crypto covers. Each test starts where the last one ended."""
    step = _shared_step(histories)
    start, end = _common_range(histories, plan)
    bars = max((end - start) // step, 0)
    test_share = (1 - plan.train_share - plan.val_share) / plan.folds
    needed = ceil(
        (MIN_SPLIT_ROWS + label.horizon_bars + 1) / min(plan.train_share, plan.val_share, test_share)
    )
    if bars < needed:
        widen = "Widen walk_forward.start and .end" if plan.start or plan.end else "Add history"
        cause = list(range_notes(histories, plan).values()) or [f"{widen}, or lower walk_forward.folds."]
        raise InputError(
            f"too short a history: {plan.folds} folds need {needed:,} bars after a warm-up of {WARM_UP_BARS},"
            f" and {', '.join(histories)} {'share' if len(histories) > 1 else 'has'} {bars:,}."
            f" {' '.join(cause)}"
        )
    val, test = int(bars * plan.val_share), int(bars * test_share)
    train = int(bars * plan.train_share)
    test_starts = [end - step * test * (plan.folds - fold) for fold in range(plan.folds)]
    return [(at - step * (val + train), at - step * val, at, at + step * test) for at in test_starts]


def range_notes(histories: Mapping[str, History], plan: WalkForward) -> dict[str, str]:
    """Name the cryptos whose late start or early end shortens the study for all the others."""
    ranges = {crypto: _common_range({crypto: history}, plan) for crypto, history in histories.items()}
    earliest, latest = min(start for start, _ in ranges.values()), max(end for _, end in ranges.values())
    return {
        crypto: f"{crypto} covers only {histories[crypto].first:%F} to {histories[crypto].last:%F},"
        " which shortens the range that all cryptos share; add its history, or list it under data.exclude."
        for crypto, (start, end) in ranges.items()
        if (start, end) != (earliest, latest) and (end - start) * _NOTABLE_GAIN < latest - earliest
    }


def _shared_step(histories: Mapping[str, History]) -> pd.Timedelta:
    crypto_by_step = {history.step: crypto for crypto, history in histories.items()}
    if len(crypto_by_step) > 1:
        found = ", ".join(f"{crypto} {step.to_pytimedelta()}" for step, crypto in crypto_by_step.items())
        raise InputError(f"the cryptos' bars differ in length ({found}); choose one with data.timeframe")
    return next(iter(crypto_by_step))


def _common_range(histories: Mapping[str, History], plan: WalkForward) -> tuple[pd.Timestamp, pd.Timestamp]:
    starts = [history.first + WARM_UP_BARS * history.step for history in histories.values()]
    ends = [history.last + history.step for history in histories.values()]
    if plan.start:
        starts.append(pd.Timestamp(plan.start, tz="UTC"))
    if plan.end:
        ends.append(pd.Timestamp(plan.end, tz="UTC"))
    return max(starts), min(ends)


class LabelledBars:
    """One crypto's features and labels, from which any fold can be cut."""

    def __init__(self, candles: pd.DataFrame, label: Label, extra: str | None = None) -> None:
        self._features = build_features(candles, extra)
        labels = triple_barrier(candles, label)
        self._labels = labels[labels.index.isin(self._features.index)]
        self._cold = candles.iloc[WARM_UP_BARS:, :0].drop(self._features.index)
        self._horizon = label.horizon_bars * bar_step(pd.DatetimeIndex(candles.index))

    def fold(self, window: Window) -> Fold:
        # Purging by the whole horizon, not by each trade's exit, keeps the outcome out of the choice of rows.
        spans = [(start, end - self._horizon) for start, end in pairwise(window)]
        splits = [self._split(*span) for span in spans]
        for name, split, (start, end) in zip(SPLITS, splits, spans, strict=True):
            if not len(split):
                raise InputError(
                    f"the candles have no usable bar from {start:%F} to {end:%F}, the {name} window; "
                    "fill the gap, move walk_forward.start or .end, or list the crypto under data.exclude"
                )
        lost = sum(_between(self._features, *span).sum() for span in spans) - sum(map(len, splits))
        cold = sum(_between(self._cold, *span).sum() for span in spans)
        notes = tuple(
            f"{rows:,} rows are left out, because their {part} would span a gap in the candles."
            for rows, part in ((lost, "trade"), (cold, "features"))
            if rows
        )
        train, val, test = splits
        return Fold(tuple(self._features.columns), train, val, test, notes=notes)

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
