"""What a column's correlation with the rest of its candle proves, over many candles or over few."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import lgamma, log
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from cvn_assets.forensics.limits import (
    BEYOND_ECHO,
    BORNE_OUT,
    CANDLE_BLOCK_RATE,
    CANDLE_LEVEL_AUTOCORRELATION,
    CANDLE_SUSPICION_RATE,
    CHANGING_FLOOR,
    CHANGING_SUSPICION_RATE,
    ECHO_SIGMAS,
    FRESH_VALUE_SHARE,
    HELD_FLOOR,
    OVER_PAST,
    RUN_ACTIVITY_FLOOR,
)
from cvn_assets.forensics.measures.candle_spans import CandleSpans, normal_scores
from cvn_assets.forensics.measures.held_runs import Runs

Subject = Literal["direction", "activity"]


@dataclass(frozen=True)
class CandleLookAhead:
    """What one column knows of the rest of its candle."""

    rows: int | None
    """How many a candle usually spans. None where they are too uneven to prove anything."""
    candles: int
    subject: Subject
    correlation: float
    """With the candle's later bars, beyond what the past says of them."""
    degrees_of_freedom: int
    tests: int
    floor: float
    is_held: bool

    @property
    def suspicion_rate(self) -> float:
        return CANDLE_SUSPICION_RATE if self.is_held else CHANGING_SUSPICION_RATE

    def limit(self, false_alarm_rate: float) -> float:
        """Student's test of a partial correlation, on both sides, with Bonferroni's bound over the tests."""
        level = false_alarm_rate / (2 * self.tests)
        # A few candles fall into the very same order by chance more often than Student's curve allows.
        if lgamma(self.candles + 1) < -log(level):
            return 1.0
        t = stdtrit(self.degrees_of_freedom, level)
        return max(float(-t / np.sqrt(t**2 + self.degrees_of_freedom)), self.floor)

    @property
    def is_proven(self) -> bool:
        return self.rows is not None and self.correlation > self.limit(CANDLE_BLOCK_RATE)

    @property
    def is_suspect(self) -> bool:
        return self.correlation > self.limit(self.suspicion_rate)

    def describe(self) -> str:
        if self.rows is None:
            return (
                f"correlation {self.correlation:.2f} with the {self.subject} of later bars on "
                f"{self.candles:,} rows where it changes, warning from {self.limit(self.suspicion_rate):.2f}"
            )
        return (
            f"a candle of {self.rows} bars: correlation {self.correlation:.2f} with the {self.subject} of "
            f"its later bars over {self.candles:,} candles, limit {self.limit(CANDLE_BLOCK_RATE):.2f}"
        )


def look_ahead_in_spans(
    candles: CandleSpans, bars: int | None, is_held: bool, columns_tested: int
) -> Iterator[CandleLookAhead]:
    """One for each form of the column, and each subject, in which it knows later bars better than closed."""
    forms, before = np.hsplit(candles.own, [2])
    if np.corrcoef(forms[:, 0], before[:, 0])[0, 1] > CANDLE_LEVEL_AUTOCORRELATION:
        # A price's rank is hindsight: it tells where the price will go on to be. Only its change is tested.
        forms = forms[:, 1:]
    measures = np.concatenate([candles.direction, candles.activity], axis=2)
    earlier = _partial_correlations(forms, measures[:, 1:].reshape(len(forms), -1), before).max(axis=1)
    tests = forms.shape[1] * measures.shape[2] * columns_tested
    # The highest and lowest points lie further out in a busy spell, so direction needs this as well.
    usual = np.column_stack([candles.season, candles.activity[:, 1:3, :2].mean(axis=2)])
    for subject, spans in zip(get_args(Subject), (candles.direction, candles.activity), strict=True):
        # Every measure of the last bars, but only the mean of older ones, to spare degrees of freedom.
        past = np.column_stack([before, usual, spans[:, 1], spans[:, 2], spans[:, 3:].mean(axis=2)])
        later = _partial_correlations(forms, spans[:, 0], past).max(axis=1)
        floor = HELD_FLOOR if is_held else CHANGING_FLOOR[subject]
        for correlation in later[later > OVER_PAST[subject] * earlier].tolist():
            freedom = len(past) - past.shape[1] - 3
            yield CandleLookAhead(bars, len(past), subject, correlation, freedom, tests, floor, is_held)


def look_ahead_in_runs(
    splits: Sequence[Runs], rows: int | None, is_held: bool, has_trades: bool, columns_tested: int
) -> Iterator[CandleLookAhead]:
    """As `look_ahead_in_spans`, but it spends only a few degrees of freedom on the past."""
    runs = Runs(*(normal_scores(np.concatenate(parts)) for parts in zip(*splits, strict=True)))
    split = np.repeat(np.arange(len(splits)), [len(each.own) for each in splits])
    value, change, old_value, old_change = np.hsplit(runs.own, 4)
    # Given its old value, a price's rank holds no hindsight, but a flag that has just changed holds nothing.
    forms = [(value, [old_value]), (change, [old_change]), (change, [])]
    directions = np.column_stack([runs.wins, _without_echoes(runs)])
    # The weekday foretells activity, and a few weeks are too few to show that it repeats.
    has_activity = (
        is_held and runs.later_activity.size and len(np.unique(value)) > FRESH_VALUE_SHARE * len(value)
    )

    def found(subject: Subject, later: NDArray, past: NDArray, floor: float) -> CandleLookAhead:
        freedom, tests = len(past) - past.shape[1] - 2, len(forms) * later.size * columns_tested
        return CandleLookAhead(rows, len(past), subject, float(later.max()), freedom, tests, floor, is_held)

    for form, before in forms:
        known = np.column_stack([split, runs.own_bar, *before])
        later = _partial_correlations(form, directions, known)[0]
        earlier = _partial_correlations(form, runs.closed_moves, known).max(initial=0)
        # A proxy may echo closed bars, and a label may reward volatility. Only a trade needs no second.
        is_borne_out = (later[0] if has_trades else min(later[0], later[1:].max())) >= BORNE_OUT * later.max()
        if later.max() > OVER_PAST["direction"] * earlier and (is_borne_out or later.max() > BEYOND_ECHO):
            yield found("direction", later, known, HELD_FLOOR if is_held else CHANGING_FLOOR["direction"])
        if has_activity:
            past = np.column_stack([known, runs.closed_activity.mean(axis=1)])
            later = _partial_correlations(form, runs.later_activity, past)[0]
            if (
                later.max()
                > OVER_PAST["activity"] * _partial_correlations(form, runs.closed_activity, known).max()
            ):
                yield found("activity", later, past, RUN_ACTIVITY_FLOOR)


def _without_echoes(runs: Runs) -> NDArray:
    """The later moves, less any proxy that gives the last candle back, as an average of its length does."""
    if runs.later_moves.shape[1] < 2:
        return runs.later_moves
    echo = _partial_correlations(runs.closed_moves, runs.later_moves, runs.own_bar)[0]
    is_kept = echo * np.sqrt(len(runs.own)) < ECHO_SIGMAS
    # The first blends them all, and is the last resort.
    return runs.later_moves[:, is_kept | (np.arange(len(echo)) == 0)]


def _partial_correlations(these: NDArray, those: NDArray, given: NDArray) -> NDArray:
    """Their sizes, with `these` down the rows."""
    both, known = np.column_stack([these, those]), np.column_stack([np.ones(len(given)), given])
    left = both - known @ (np.linalg.pinv(known.T @ known, hermitian=True, rcond=1e-10) @ (known.T @ both))
    left /= np.linalg.norm(left, axis=0) + 1e-6
    return np.abs(left[:, : these.shape[1]].T @ left[:, these.shape[1] :])
