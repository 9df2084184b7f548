"""Does a column know, on the row where a slower candle opens, how the rest of that candle goes?

An honest column tells of the bars up to its row. One that was joined at the candle's open tells of the bars
after it. The candle may be another coin's, since coins move together, so no price is needed.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cvn_assets.forensics.measures.bar_proxies import find_bar_proxies
from cvn_assets.forensics.measures.candle_periods import CandlePeriod, find_periods, periods_like
from cvn_assets.forensics.measures.candle_spans import CandleSpans, SpanReader
from cvn_assets.forensics.measures.ranked_split import RankedSplit, cross_correlation, standardised

FALSE_BLOCK_RATE, FALSE_SUSPICION_RATE = 1e-4, 3e-3
"""For a whole fold whose columns add nothing to what the past says of later bars."""
MIN_CANDLES = 40

Subject = Literal["direction", "activity"]
_LEVEL_AUTOCORRELATION = 0.75
_HELD_FLOOR = 0.22
"""A true signal adds a little, which a long fold would find significant."""
_CHANGING_FLOOR: dict[Subject, float] = {"direction": 0.3, "activity": 0.45}
"""A column that changes on every row adds more, since it is fresher than any sum over a candle."""
_OVER_PAST: dict[Subject, float] = {"direction": 0.5, "activity": 1.25}
"""How well it must know later bars, against closed ones. A busy spell lasts, and a move does not."""


@dataclass(frozen=True)
class CandleLookAhead:
    """What one column knows of the rest of its candle."""

    bars: int
    candles: int
    subject: Subject
    correlation: float
    """With the candle's later bars, beyond what the past says of them."""
    degrees_of_freedom: int
    tests: int
    floor: float

    def limit(self, false_alarm_rate: float) -> float:
        """Fisher's test of a partial correlation, on both sides, with Bonferroni's bound over the tests."""
        sigmas = NormalDist().inv_cdf(1 - false_alarm_rate / (2 * self.tests))
        return max(float(np.tanh(sigmas / np.sqrt(self.degrees_of_freedom))), self.floor)

    @property
    def is_proven(self) -> bool:
        return self.correlation > self.limit(FALSE_BLOCK_RATE)

    @property
    def is_suspect(self) -> bool:
        return self.correlation > self.limit(FALSE_SUSPICION_RATE)

    def describe(self) -> str:
        return (
            f"a candle of {self.bars} bars: correlation {self.correlation:.2f} with the {self.subject} of "
            f"its later bars over {self.candles:,} candles, limit {self.limit(FALSE_BLOCK_RATE):.2f}"
        )


def find_candle_look_ahead(splits: Iterable[RankedSplit], lag: int) -> dict[int, CandleLookAhead]:
    """By column, over all splits together. Features first know a row's label `lag` rows later."""
    splits = sorted(splits, key=len, reverse=True)
    longest = splits[0]
    if not (periods := find_periods(longest)):
        return {}
    # A column under test is a last resort as a proxy, and none at all if it holds its value.
    reliability = np.ones(longest.values.shape[1])
    reliability[list(periods)] = 0.7
    if not (proxies := find_bar_proxies(splits, lag, reliability * ~longest.is_held)):
        return {}
    by_split = [periods, *(periods_like(periods, rows) for rows in splits[1:])]
    readers = [SpanReader(rows, split_proxies) for rows, split_proxies in zip(splits, proxies, strict=True)]
    strongest = {}
    for column, period in periods.items():
        parts = [
            reader.at_opens(column, found[column])
            for reader, found in zip(readers, by_split, strict=True)
            if column in found
        ]
        candles = CandleSpans(*map(np.concatenate, zip(*parts, strict=True)))
        if len(candles.own) < MIN_CANDLES:
            continue
        found = list(_test_column(candles, period.bars, longest.is_held[column], len(periods)))
        if found and not _is_clock(longest, column, period):
            strongest[column] = max(found, key=lambda each: each.correlation)
    return strongest


def _test_column(
    candles: CandleSpans, bars: int, is_held: bool, columns_tested: int
) -> Iterator[CandleLookAhead]:
    """One for each form of the column, and each subject, in which it knows later bars better than closed."""
    forms, before = np.hsplit(candles.own, [2])
    if np.corrcoef(forms[:, 0], before[:, 0])[0, 1] > _LEVEL_AUTOCORRELATION:
        # A price's rank is hindsight: it tells where the price will go on to be. Only its change is tested.
        forms = forms[:, 1:]
    measures = np.concatenate([candles.direction, candles.activity], axis=2)
    earlier = _partial_correlations(forms, measures[:, 1:].reshape(len(forms), -1), before).max(axis=1)
    tests = forms.shape[1] * measures.shape[2] * columns_tested
    # The highest and lowest points lie further out in a busy spell, so direction needs this as well.
    usual = np.column_stack([candles.season, candles.activity[:, 1:3, :2].mean(axis=2)])
    for subject, spans in zip(_OVER_PAST, (candles.direction, candles.activity), strict=True):
        # Every measure of the last bars, but only the mean of older ones, to spare degrees of freedom.
        past = np.column_stack([before, usual, spans[:, 1], spans[:, 2], spans[:, 3:].mean(axis=2)])
        later = _partial_correlations(forms, spans[:, 0], past).max(axis=1)
        floor = _HELD_FLOOR if is_held else _CHANGING_FLOOR[subject]
        for correlation in later[later > _OVER_PAST[subject] * earlier].tolist():
            yield CandleLookAhead(
                bars, len(past), subject, correlation, len(past) - past.shape[1] - 3, tests, floor
            )


def _partial_correlations(these: NDArray, those: NDArray, given: NDArray) -> NDArray:
    """Their sizes, with `these` down the rows."""
    both, known = np.column_stack([these, those]), np.column_stack([np.ones(len(given)), given])
    left = both - known @ (np.linalg.pinv(known.T @ known, hermitian=True, rcond=1e-10) @ (known.T @ both))
    left /= np.linalg.norm(left, axis=0) + 1e-6
    return np.abs(left[:, : these.shape[1]].T @ left[:, these.shape[1] :])


def _is_clock(rows: RankedSplit, column: int, period: CandlePeriod) -> bool:
    """The hour or the weekday foretells how busy the market will be, and repeats itself exactly."""
    values = standardised(np.diff(rows.ranks[period.opens, column], n=2))
    max_lag = len(values) // 3
    repeats = cross_correlation(values[:, None], values, max_lag)[max_lag + 1 :, 0]
    return bool((repeats / (1 - np.arange(1, max_lag + 1) / len(values))).max(initial=0) > 0.8)
