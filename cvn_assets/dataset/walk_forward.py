"""Walk-forward dates that all cryptos share."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil

import pandas as pd

from cvn_assets.dataset.features import WARM_UP_BARS
from cvn_assets.errors import InputError
from cvn_assets.market.quality import bar_step
from cvn_assets.settings.calendar import WalkForward
from cvn_assets.settings.dataset import Label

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
