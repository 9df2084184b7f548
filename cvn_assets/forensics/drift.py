"""How each feature changes from train to val, beside how much it changes within train."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cvn_assets.forensics.rows import Rows, serial_inflation

PERIODS = 8
EDGE_ROWS = 5
USUAL_GAP_ROWS = 16
"""Rows between train and val, where no timestamps tell."""


@dataclass(frozen=True, eq=False)
class Movement:
    """One entry per feature, NaN where undefined. A pace is the typical change from one row to the next."""

    train_pace: NDArray
    val_pace: NDArray
    """Logarithms. Unlike its spread, a price's pace is the same in a short split and in a long one."""
    pace_scatter: NDArray
    """Standard deviation of the logarithm of the pace over train's periods."""
    train_changes: NDArray
    val_changes: NDArray
    """Share of the rows that differ from the row before."""
    wanders: NDArray[np.bool_]
    """Train shows no level that it returns to, as with a price or a date."""
    walks: NDArray[np.bool_]
    """It wanders because each value stays close to the last, so that train holds few independent ones."""
    is_slow: NDArray[np.bool_]
    """Val is too short to hold more than a few independent values of it."""

    @property
    def pace_ratio(self) -> NDArray:
        return np.exp(self.val_pace - self.train_pace)


def measure_movement(train: Rows, val: Rows) -> Movement:
    train_paces, train_counts = _log_paces(train.values, PERIODS)
    val_paces, val_counts = _log_paces(val.values, 1)
    weights = train_counts / train_counts.sum(axis=0)
    train_pace = np.nansum(train_paces * weights, axis=0)
    levels = np.array([period.mean(axis=0) for period in np.array_split(train.ranks, PERIODS)])
    memory_rows = serial_inflation(1.0, np.maximum(train.persistence, val.persistence)) ** 2
    walks = len(train) < 15 * memory_rows
    return Movement(
        train_pace=np.where(train_counts.any(axis=0), train_pace, np.nan),
        val_pace=val_paces[0],
        pace_scatter=np.sqrt(np.nansum((train_paces - train_pace) ** 2 * weights, axis=0)),
        train_changes=train_counts.sum(axis=0) / len(train),
        val_changes=val_counts[0] / len(val),
        wanders=((levels**2).mean(axis=0) > 0.4) | walks,
        walks=walks,
        is_slow=len(val) < 10 * memory_rows,
    )


def comes_in_bursts(train: Rows, val: Rows, column: int) -> bool:
    """Whether it is a size, such as volume or variance, that surged in val and was ordinary in between."""
    before, after = train.values[:, column], val.values[:, column]
    _, val_low, *_ = val.quantiles[column]
    *_, median, _, train_high, _ = train.quantiles[column]
    is_size = min(np.nanmin(before), np.nanmin(after)) >= 0 and np.nanmean(before) > 1.1 * median
    is_plausible = val_low < train_high and np.nanmax(after) < 1_000 * np.nanmax(before)
    return bool(is_size and is_plausible and train.persistence[column] > 0.2)


def may_have_walked(train: Rows, val: Rows, column: int) -> bool:
    """For rows in no order: a walk starts within train's range, and unlike an offset it changes the shape."""
    before, after = train.values[:, column], val.values[:, column]
    gap = max(np.nanmin(after) - np.nanmax(before), np.nanmin(before) - np.nanmax(after))
    reshaped = np.ptp(val.quantiles[column] - train.quantiles[column]) > 0.2 * np.ptp(train.quantiles[column])
    return bool(reshaped and gap < np.nanstd(before))


def boundary_jump(train: Rows, val: Rows, column: int) -> float:
    """From the last values of train to the first of val."""
    before, after = (
        values[np.isfinite(values)] for values in (train.values[:, column], val.values[:, column])
    )
    return float(abs(np.median(after[:EDGE_ROWS]) - np.median(before[-EDGE_ROWS:])))


def largest_move(train: Rows, val: Rows, column: int) -> float:
    """How far the column has moved within a split, in as many rows as lie between the splits."""
    gap = USUAL_GAP_ROWS
    if train.timestamp is not None and val.timestamp is not None:
        bars = (val.timestamp[0] - train.timestamp[-1]) / np.median(np.diff(train.timestamp))
        gap = int(bars) if 0 < bars < np.inf else gap
    span = min(gap + EDGE_ROWS, len(train) // 4)
    moves = [np.abs(rows.values[span:, column] - rows.values[:-span, column]) for rows in (train, val)]
    # Over a gap longer than any span that train can show, a random walk goes on as the root of time.
    return float(np.nanmax(np.concatenate(moves)) * np.sqrt((gap + EDGE_ROWS) / span))


def _log_paces(values: NDArray, periods: int) -> tuple[NDArray, NDArray]:
    """Mean logarithm, and count, of the changes that are neither zero nor missing: periods × features."""
    paces, counts = [], []
    for period in np.array_split(values, periods):
        logs = np.log(np.abs(np.diff(period, axis=0)))
        changed = np.isfinite(logs)
        counts.append(changed.sum(axis=0))
        paces.append(np.where(changed, logs, 0).sum(axis=0) / counts[-1])
    return np.array(paces), np.array(counts)
