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

from cvn_assets.forensics.candle_spans import CandleReader, Candles
from cvn_assets.forensics.cycles import Cycle, cycles_like, find_cycles
from cvn_assets.forensics.rows import Rows, cross_correlation, standardised
from cvn_assets.forensics.witnesses import find_witnesses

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
class Lead:
    """What one column knows of the rest of its candle."""

    bars: int
    candles: int
    subject: Subject
    correlation: float
    """With the candle's later bars, beyond what the past says of them."""
    freedom: int
    tries: int
    floor: float

    def limit(self, false_alarm_rate: float) -> float:
        """Fisher's test of a partial correlation, on both sides, with Bonferroni's bound over the tries."""
        sigmas = NormalDist().inv_cdf(1 - false_alarm_rate / (2 * self.tries))
        return max(float(np.tanh(sigmas / np.sqrt(self.freedom))), self.floor)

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


def find_leads(splits: Iterable[Rows], lag: int) -> dict[int, Lead]:
    """By column, over all splits together. Features first know a row's label `lag` rows later."""
    splits = sorted(splits, key=len, reverse=True)
    longest = splits[0]
    if not (cycles := find_cycles(longest)):
        return {}
    # A column under test is a last resort as a witness, and none at all if it holds its value.
    credit = np.ones(longest.values.shape[1])
    credit[list(cycles)] = 0.7
    if not (witnesses := find_witnesses(splits, lag, credit * ~longest.is_held)):
        return {}
    by_split = [cycles, *(cycles_like(cycles, rows) for rows in splits[1:])]
    readers = [CandleReader(rows, seen) for rows, seen in zip(splits, witnesses, strict=True)]
    leads = {}
    for column, cycle in cycles.items():
        parts = [
            reader.at_opens(column, found[column])
            for reader, found in zip(readers, by_split, strict=True)
            if column in found
        ]
        candles = Candles(*map(np.concatenate, zip(*parts, strict=True)))
        if len(candles.own) < MIN_CANDLES:
            continue
        found = list(_leads(candles, cycle.bars, longest.is_held[column], len(cycles)))
        if found and not _is_clock(longest, column, cycle):
            leads[column] = max(found, key=lambda lead: lead.correlation)
    return leads


def _leads(candles: Candles, bars: int, is_held: bool, columns_tried: int) -> Iterator[Lead]:
    """One for each form of the column, and each subject, in which it knows later bars better than closed."""
    forms, before = np.hsplit(candles.own, [2])
    if np.corrcoef(forms[:, 0], before[:, 0])[0, 1] > _LEVEL_AUTOCORRELATION:
        # A price's rank is hindsight: it tells where the price will go on to be. Only its change is tested.
        forms = forms[:, 1:]
    measures = np.concatenate([candles.direction, candles.activity], axis=2)
    earlier = _partial_correlations(forms, measures[:, 1:].reshape(len(forms), -1), before).max(axis=1)
    tries = forms.shape[1] * measures.shape[2] * columns_tried
    # The highest and lowest points lie further out in a busy spell, so direction needs this as well.
    usual = np.column_stack([candles.season, candles.activity[:, 1:3, :2].mean(axis=2)])
    for subject, spans in zip(_OVER_PAST, (candles.direction, candles.activity), strict=True):
        # Every measure of the last bars, but only the mean of older ones, to spare degrees of freedom.
        past = np.column_stack([before, usual, spans[:, 1], spans[:, 2], spans[:, 3:].mean(axis=2)])
        later = _partial_correlations(forms, spans[:, 0], past).max(axis=1)
        floor = _HELD_FLOOR if is_held else _CHANGING_FLOOR[subject]
        for correlation in later[later > _OVER_PAST[subject] * earlier].tolist():
            yield Lead(bars, len(past), subject, correlation, len(past) - past.shape[1] - 3, tries, floor)


def _partial_correlations(these: NDArray, those: NDArray, given: NDArray) -> NDArray:
    """Their sizes, with `these` down the rows."""
    both, known = np.column_stack([these, those]), np.column_stack([np.ones(len(given)), given])
    left = both - known @ (np.linalg.pinv(known.T @ known, hermitian=True, rcond=1e-10) @ (known.T @ both))
    left /= np.linalg.norm(left, axis=0) + 1e-6
    return np.abs(left[:, : these.shape[1]].T @ left[:, these.shape[1] :])


def _is_clock(rows: Rows, column: int, cycle: Cycle) -> bool:
    """The hour or the weekday foretells how busy the market will be, and repeats itself exactly."""
    values = standardised(np.diff(rows.ranks[cycle.opens, column], n=2))
    reach = len(values) // 3
    repeats = cross_correlation(values[:, None], values, reach)[reach + 1 :, 0]
    return bool((repeats / (1 - np.arange(1, reach + 1) / len(values))).max(initial=0) > 0.8)
