"""Whether a model's features have stuck or shifted, far beyond what they did in healthy rows."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

LEAST_STUCK_BARS = 48
SHIFTED_BARS, WINDOW_BARS = 432, 480
CALM_BARS = 192
"""A failure lasts this long after its last sign, which is longer than the built-in features' memory."""
# Far under the limit, so that a feature that hovers about it fails once.
_STILL_SHIFTED_BARS = 288
_TIMES_THE_HEALTHY_RUN = 4
_MANY_RUNS = 20
_TAIL = 0.1
# The share of rows on which it crosses its median. A mean of 16 independent values just reaches this.
_LEAST_CROSSINGS_WHEN_FAST = 0.11
_LARGEST = float(np.finfo(np.float32).max)
# A feature is judged by a window only if healthy rows kept it on one side for at most this share of one.
_MOST_HEALTHY_SHARE = 0.25
_SIDES = ("below its usual range", "above its usual range", "empty")


class Drift(BaseModel, frozen=True):
    """Each list is in the order of the model's columns."""

    low: list[float]
    high: list[float]
    """The ends of each one's usual range."""
    is_steady: list[bool]
    """Whether healthy rows stay near those, so that a shift can be told."""
    stuck_bars: list[int | None]
    """After this many bars of one value, it is stuck. None if it never changed in training."""

    @classmethod
    def of(cls, trained: NDArray[np.float32], healthy: NDArray[np.float32]) -> Self:
        """From the model's train rows, and all rows in time order that show how far features may move."""
        low, high = np.array([_usual_range(*pair) for pair in zip(trained.T, healthy.T, strict=True)]).T
        most = np.max([counts.max(axis=0) for counts in _bars_on_each_side(healthy, low, high)], axis=0)
        moves = np.count_nonzero(_changes(trained)[1:], axis=0)
        return cls(
            low=low.tolist(),
            high=high.tolist(),
            is_steady=(most <= _MOST_HEALTHY_SHARE * min(WINDOW_BARS, len(healthy))).tolist(),
            stuck_bars=[
                _stuck_after(changes) if moved else None
                for changes, moved in zip(_changes(healthy).T, moves, strict=True)
            ],
        )

    @property
    def memory(self) -> int:
        """How many rows before a refit its first status rests on."""
        return CALM_BARS + max([WINDOW_BARS, *filter(None, self.stuck_bars)])

    def is_stuck(self, rows: NDArray[np.float32]) -> NDArray[np.bool_]:
        position = np.arange(len(rows), dtype=np.int32)[:, None]
        unchanged = position + 1 - np.maximum.accumulate(position * _changes(rows))
        return unchanged >= np.array([bars or len(rows) + 1 for bars in self.stuck_bars], np.int32)

    def failures(
        self, rows: NDArray[np.float32], names: tuple[str, ...], first: int
    ) -> list[tuple[slice, str]]:
        """Each stretch of failing rows from `first` on, with what was wrong as it began."""
        is_stuck = self.is_stuck(rows)
        counts = [side * np.array(self.is_steady) for side in _bars_on_each_side(rows, self.low, self.high)]
        most = np.max([side.max(axis=1) for side in counts], axis=0)
        is_shifted = _latest(most >= SHIFTED_BARS) > _latest(most < _STILL_SHIFTED_BARS)

        def fault(row: int) -> str:
            found = [
                f"{names[at]!r} was {'empty' if np.isnan(rows[row, at]) else 'unchanged'}"
                f" for {self.stuck_bars[at]:,} bars"
                for at in np.flatnonzero(is_stuck[row])
            ] + [
                f"{names[at]!r} was {side} in {SHIFTED_BARS} of {WINDOW_BARS} bars"
                for side, bars in zip(_SIDES, counts, strict=True)
                for at in np.flatnonzero(bars[row] >= SHIFTED_BARS)
            ]
            return found[0] + (f", and {len(found) - 1} more failed with it" if found[1:] else "")

        signs = np.flatnonzero(is_stuck.any(axis=1) | is_shifted)
        stretches = np.split(signs, np.flatnonzero(np.diff(signs) > CALM_BARS) + 1) if len(signs) else []
        return [
            (slice(max(one[0], first), one[-1] + CALM_BARS), fault(one[0]))
            for one in stretches
            if one[-1] + CALM_BARS > first
        ]


def _latest(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each row, the number from 1 of the last flagged row up to it, or 0."""
    return np.maximum.accumulate(flags * np.arange(1, len(flags) + 1))


def _usual_range(trained: NDArray, healthy: NDArray) -> tuple[float, float]:
    """A trend can hold a slow feature beyond a decile for a whole window, so its range is far wider."""
    trained, healthy = (column[np.isfinite(column)].astype(np.float64) for column in (trained, healthy))
    if len(trained) < 2:
        return -_LARGEST, _LARGEST
    low, middle, high = np.quantile(trained, [_TAIL, 0.5, 1 - _TAIL], method="nearest")
    if np.diff(trained > middle).mean() >= _LEAST_CROSSINGS_WHEN_FAST:
        return low, high
    width = np.ptp(healthy)
    return max(healthy.min() - width, -_LARGEST), min(healthy.max() + width, _LARGEST)


def _stuck_after(changes: NDArray[np.bool_]) -> int:
    """Among many runs the longest is left out, as it may be the very fault that is to be found."""
    runs = np.sort(np.diff(np.flatnonzero(changes), append=len(changes)))
    return max(LEAST_STUCK_BARS, _TIMES_THE_HEALTHY_RUN * int(runs[-2 if len(runs) >= _MANY_RUNS else -1]))


def _changes(rows: NDArray) -> NDArray[np.bool_]:
    changes = np.ones_like(rows, bool)
    changes[1:] = (rows[1:] != rows[:-1]) & ~(np.isnan(rows[1:]) & np.isnan(rows[:-1]))
    return changes


def _bars_on_each_side(rows: NDArray, low: ArrayLike, high: ArrayLike) -> Iterator[NDArray[np.int32]]:
    """In the window that ends at each row."""
    for flags in (rows < np.asarray(low, np.float32), rows > np.asarray(high, np.float32), np.isnan(rows)):
        counts = flags.cumsum(axis=0, dtype=np.int32)
        counts[WINDOW_BARS:] -= counts[:-WINDOW_BARS]
        yield counts
