"""Walk-forward dates that all cryptos share."""

from collections.abc import Mapping
from math import ceil
from typing import NamedTuple

import pandas as pd

from cvn_assets.dataset.features import WARM_UP_BARS
from cvn_assets.dataset.history import History
from cvn_assets.errors import InputError
from cvn_assets.settings.calendar import WalkForward, spell_length, window_length
from cvn_assets.settings.dataset import Label

MIN_SPLIT_ROWS = 100
_MOST_FOLDS = 500
# One download of many cryptos takes a while, so files that end this close together are equally new.
_ONE_DOWNLOAD = pd.Timedelta(hours=6)

Window = tuple[pd.Timestamp, pd.Timestamp, pd.Timestamp, pd.Timestamp]
"""Where train, val and test start, and where test ends (exclusive)."""


class Range(NamedTuple):
    """From the first usable bar of any crypto to the close of the last, within the settings' dates."""

    start: pd.Timestamp
    end: pd.Timestamp
    step: pd.Timedelta


def range_of(histories: Mapping[str, History], plan: WalkForward) -> Range:
    start = min(history.start for history in histories.values())
    end = max(history.end for history in histories.values())
    return Range(
        max(start, pd.Timestamp(plan.start, tz="UTC")) if plan.start else start,
        min(end, pd.Timestamp(plan.end, tz="UTC")) if plan.end else end,
        _shared_step(histories),
    )


def fix_calendar(histories: Mapping[str, History], plan: WalkForward, label: Label) -> WalkForward:
    """The same settings with every date fixed, so that later candles cannot move one."""
    if plan.first_test:
        return plan
    start, latest, step = range_of(histories, plan)
    lag = max(_ONE_DOWNLOAD, step)
    end = min(latest, *(history.end for history in histories.values() if history.end >= latest - lag))
    bars = max((end - start) // step, 0)
    needed = _bars_needed(plan, label, step)
    if bars < needed:
        widen = "Widen walk_forward.start and .end" if plan.start or plan.end else "Add history"
        shorten = "shorten the windows" if plan.train or plan.val or plan.test else "lower walk_forward.folds"
        raise InputError(
            f"too short a history: the folds need {needed:,} bars after a warm-up of {WARM_UP_BARS},"
            f" and the candles give {bars:,}. {widen}, or {shorten}."
        )
    train, val, test = _lengths(plan, bars, step)
    # Without a number of folds they run on from the start, so that their dates do not rest on the end.
    first_test = end - test * plan.folds if plan.folds else start + train + val
    lengths = {"train": spell_length(train), "val": spell_length(val), "test": spell_length(test)}
    return plan.changed(**lengths, first_test=first_test.to_pydatetime(warn=False))


def plan_windows(histories: Mapping[str, History], plan: WalkForward, label: Label) -> list[Window]:
    """The planned folds, then one for each further test window that is full."""
    calendar, (_, end, step) = fix_calendar(histories, plan, label), range_of(histories, plan)
    train_start, val_start, test_start, test_end = window_of(calendar, 1)
    lengths = {"train": val_start - train_start, "val": test_start - val_start, "test": test_end - test_start}
    for name, length in lengths.items():
        if length // step < MIN_SPLIT_ROWS + label.horizon_bars:
            raise InputError(
                f"the {name} window holds {length // step:,} bars, and needs {MIN_SPLIT_ROWS} more than the"
                f" label's horizon of {label.horizon_bars:,}; lengthen it in [walk_forward]"
            )
    folds = max((end - test_start) // lengths["test"], calendar.folds or 1)
    if folds > _MOST_FOLDS:
        raise InputError(
            f"the calendar has {folds:,} folds, over {_MOST_FOLDS:,}; lengthen walk_forward.test"
        )
    return [window_of(calendar, fold) for fold in range(1, folds + 1)]


def window_of(calendar: WalkForward, fold: int) -> Window:
    assert calendar.first_test
    train, val, test = (window_length(text or "") for text in (calendar.train, calendar.val, calendar.test))
    at = pd.Timestamp(calendar.first_test) + test * (fold - 1)
    return at - val - train, at - val, at, at + test


def fits(calendar: WalkForward, candles: Range) -> bool:
    """Whether the candles fill most of the first train window and of the last planned test window."""
    (train_start, val_start, _, _), (_, _, test_start, test_end) = (
        window_of(calendar, fold) for fold in (1, calendar.folds or 1)
    )
    return candles.start - train_start <= val_start - candles.start and (
        candles.end - test_start >= test_end - candles.end
    )


def _shares(plan: WalkForward) -> tuple[float, float, float]:
    return plan.train_share, plan.val_share, (1 - plan.train_share - plan.val_share) / (plan.folds or 1)


def _lengths(plan: WalkForward, bars: int, step: pd.Timedelta) -> tuple[pd.Timedelta, ...]:
    train, val, test = (
        pd.Timedelta(window_length(text)) if text else step * int(bars * share)
        for text, share in zip((plan.train, plan.val, plan.test), _shares(plan), strict=True)
    )
    if plan.folds and not plan.test and (plan.train or plan.val):
        test = step * ((step * bars - train - val) // step // plan.folds)
    return train, val, test


def _bars_needed(plan: WalkForward, label: Label, step: pd.Timedelta) -> int:
    """For every window that takes a share to have enough rows, and for all the windows to fit."""
    least, texts = MIN_SPLIT_ROWS + label.horizon_bars + 1, (plan.train, plan.val, plan.test)
    if not any(texts):
        return ceil(least / min(_shares(plan)))
    train, val, test = (window_length(text) / step if text else 0 for text in texts)
    shares = [share for share, text in zip(_shares(plan)[:2], texts, strict=False) if not text]
    in_all = (train + val + (test or least) * (plan.folds or 1)) / (1 - sum(shares))
    return ceil(max([in_all, *(least / share for share in shares)]))


def _shared_step(histories: Mapping[str, History]) -> pd.Timedelta:
    crypto_by_step = {history.step: crypto for crypto, history in histories.items()}
    if len(crypto_by_step) > 1:
        found = ", ".join(f"{crypto} {step.to_pytimedelta()}" for step, crypto in crypto_by_step.items())
        raise InputError(f"the cryptos' bars differ in length ({found}); choose one with data.timeframe")
    return next(iter(crypto_by_step))
