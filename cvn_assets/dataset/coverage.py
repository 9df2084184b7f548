"""Which of the calendar's folds each crypto joins, and why it stays out of the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import groupby, pairwise

import pandas as pd

from cvn_assets.dataset.features import WARM_UP_BARS, build_features
from cvn_assets.dataset.history import History
from cvn_assets.dataset.labels import triple_barrier
from cvn_assets.dataset.walk_forward import MIN_SPLIT_ROWS, Window
from cvn_assets.settings.dataset import Label

AMPLE_TRAIN_ROWS = 5_000
"""Enough to train on, however long the window is. Fewer will do if they fill half of it."""
MIN_LAST_TEST_ROWS = 50
GRACE = pd.Timedelta(days=7)
"""A file that is no further than this behind the newest may just be waiting for its update."""


class Place(Enum):
    """A crypto's place in one fold. Each value ends a sentence about the folds that have it."""

    WHOLE = "scored in {folds}"
    LAST_BARS = "scored up to the last bar in {folds}, which later candles would change"
    INTERRUPTED = "scored on part of the test window in {folds}, because of a long gap"
    LATE = "the candles start too late for {folds}"
    ENDED = "the candles end too early for {folds}"
    OUTAGE = "a long gap leaves too few rows in {folds}"
    ONE_CLASS = "the few test rows in {folds} all have one label"
    WAITING = "the candles are a little behind the others, and wait for their update to join {folds}"

    @property
    def is_cut_short(self) -> bool:
        return self in (Place.LAST_BARS, Place.INTERRUPTED)

    @property
    def joins(self) -> bool:
        return self is Place.WHOLE or self.is_cut_short


@dataclass(frozen=True)
class Coverage:
    windows: Sequence[Window]
    histories: Mapping[str, History]
    places: Mapping[tuple[str, int], Place]
    """By crypto and fold."""

    @classmethod
    def of(
        cls, histories: Mapping[str, History], windows: Sequence[Window], planned: int, horizon_bars: int
    ) -> "Coverage":
        """The folds after the `planned` ones came with later candles."""
        newest = max(history.end for history in histories.values())
        places = {
            (crypto, fold): _place(
                history, window, horizon_bars, may_wait=fold > planned and newest - history.end <= GRACE
            )
            for crypto, history in histories.items()
            for fold, window in enumerate(windows, 1)
        }
        return cls(windows, histories, places)

    @property
    def cells(self) -> list[tuple[str, int]]:
        return [cell for cell, place in self.places.items() if place.joins]

    @property
    def leaves_a_crypto_out(self) -> bool:
        return len({crypto for crypto, _ in self.cells}) < len(self.histories)

    def remark_on(self, crypto: str) -> str | None:
        """Which folds it is in and why, unless it has the whole of each."""
        places = {fold: self.places[crypto, fold] for fold in range(1, len(self.windows) + 1)}
        causes = [
            place.value.format(folds=_spell_folds([fold for fold in places if places[fold] is place]))
            for place in dict.fromkeys(places.values())
            if place is not Place.WHOLE
        ]
        joined = _spell_folds([fold for fold, place in places.items() if place.joins])
        return f"in {joined}; {'; '.join(causes)}." if causes else None

    @property
    def notes(self) -> list[str]:
        """One for all the cryptos that fare alike."""
        alike: dict[str, list[str]] = {}
        for crypto, history in self.histories.items():
            if remark := self.remark_on(crypto):
                alike.setdefault(remark, []).append(f"{crypto} ({history.first:%F} to {history.last:%F})")
        return [
            f"{', '.join(named)} {'are' if named[1:] else 'is'} {remark}" for remark, named in alike.items()
        ]


def has_both_classes(candles: pd.DataFrame, window: Window, label: Label) -> bool:
    """Among the test rows, without which a cell cannot be scored."""
    first, last = candles.index.searchsorted(window[2:])
    with_features = build_features(candles.iloc[max(first - WARM_UP_BARS, 0) : last]).index
    labels = triple_barrier(candles.iloc[:last], label)["label"]
    return labels[labels.index.isin(with_features)].nunique() == 2


def _place(history: History, window: Window, horizon_bars: int, *, may_wait: bool) -> Place:
    train, val, test = (history.rows_in(*span, horizon_bars) for span in pairwise(window))
    full_train, _, full_test = (
        (end - start) // history.step - horizon_bars for start, end in pairwise(window)
    )
    train_start, _, _, test_end = window
    enough_train = max(MIN_SPLIT_ROWS, min(full_train / 2, AMPLE_TRAIN_ROWS))
    has_ended = history.end < test_end
    if train >= enough_train and may_wait and has_ended:
        return Place.WAITING
    if train >= enough_train and val >= MIN_SPLIT_ROWS and test >= MIN_LAST_TEST_ROWS:
        return Place.LAST_BARS if has_ended else Place.INTERRUPTED if test < full_test else Place.WHOLE
    unbroken = History(history.first, history.last, history.step)
    if history.outages and _place(unbroken, window, horizon_bars, may_wait=False).joins:
        return Place.OUTAGE
    return Place.LATE if train < enough_train and history.start > train_start else Place.ENDED


def _spell_folds(folds: Sequence[int]) -> str:
    runs = [[fold for _, fold in run] for _, run in groupby(enumerate(folds), lambda pair: pair[1] - pair[0])]
    spelt = ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"fold{'s' * (len(folds) > 1)} {spelt}" if folds else "no fold"
