"""How each feature changes from train to val, beside how much it changes within train."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cvn_assets.forensics.rows import Rows, serial_inflation

PERIODS = 8
EDGE_ROWS = 5
SWAP_GAIN = 4.0
"""How many times better two columns must match each other than themselves."""


@dataclass(frozen=True, eq=False)
class Movement:
    """One entry per feature, NaN where undefined. A pace is the typical change from one row to the next."""

    pace_ratio: NDArray
    """Val's over train's. Unlike a spread, it is the same for a price in a short split and in a long one."""
    pace_scatter: NDArray
    """Standard deviation of the logarithm of the pace over train's periods."""
    train_changes: NDArray
    val_changes: NDArray
    """Share of the rows that differ from the row before."""
    wanders: NDArray[np.bool_]
    """Its level differs more between train's periods than within them, as a price's or a date's does."""
    jump: NDArray
    """From the last rows of train to the first of val."""


def measure_movement(train: Rows, val: Rows) -> Movement:
    train_paces, train_counts = _log_paces(train.values, PERIODS)
    val_paces, val_counts = _log_paces(val.values, 1)
    weights = train_counts / train_counts.sum(axis=0)
    train_pace = np.nansum(train_paces * weights, axis=0)
    levels = np.array([period.mean(axis=0) for period in np.array_split(train.ranks, PERIODS)])
    return Movement(
        pace_ratio=np.where(train_counts.any(axis=0), np.exp(val_paces[0] - train_pace), np.nan),
        pace_scatter=np.sqrt(np.nansum((train_paces - train_pace) ** 2 * weights, axis=0)),
        train_changes=train_counts.sum(axis=0) / len(train),
        val_changes=val_counts[0] / len(val),
        wanders=(levels**2).mean(axis=0) > 0.4,
        jump=np.median(val.values[:EDGE_ROWS], axis=0) - np.median(train.values[-EDGE_ROWS:], axis=0),
    )


def _log_paces(values: NDArray, periods: int) -> tuple[NDArray, NDArray]:
    """Mean logarithm, and count, of the changes that are neither zero nor missing: periods × features."""
    paces, counts = [], []
    for period in np.array_split(values, periods):
        logs = np.log(np.abs(np.diff(period, axis=0)))
        changed = np.isfinite(logs)
        counts.append(changed.sum(axis=0))
        paces.append(np.where(changed, logs, 0).sum(axis=0) / counts[-1])
    return np.array(paces), np.array(counts)


@dataclass(frozen=True, eq=False)
class Resemblance:
    """Distances from each column of val (down) to each column of train (across)."""

    distance: NDArray
    noise: NDArray
    """The distance at which sampling alone could put a column from itself."""
    mirrored: NDArray[np.bool_]
    """Columns whose correlations with the others all changed sign."""

    def swaps(self) -> list[tuple[int, int, float]]:
        """Pairs of columns that match each other far better than themselves, and by what factor."""
        own = self.distance.diagonal()
        displaced = own > self.noise
        closer = (self.distance < own[:, None] / 2) & displaced & displaced[:, None]
        gain = (own + own[:, None]) / (self.distance + self.distance.T + 1e-9)
        candidates = np.argwhere(np.triu(closer & closer.T & (gain > SWAP_GAIN)))
        pairs: list[tuple[int, int, float]] = []
        taken: set[int] = set()
        for first, second in sorted(candidates.tolist(), key=lambda pair: -gain[pair[0], pair[1]]):
            if not taken & {first, second}:
                taken |= {first, second}
                pairs.append((first, second, float(gain[first, second])))
        return pairs


def measure_resemblance(train: Rows, val: Rows) -> Resemblance:
    """A column is known by its distribution, its memory and its correlations with the other columns."""
    before, after = (rows.ranks.T @ rows.ranks / len(rows) for rows in (train, val))
    np.fill_diagonal(before, 0)
    np.fill_diagonal(after, 0)
    size_before, size_after, shared = (before**2).sum(axis=0), (after**2).sum(axis=0), after @ before
    # The two columns' correlation with each other says nothing about which is which, so it is left out.
    squares = size_after[:, None] + size_before - 2 * shared - after**2 - before**2
    company = np.sqrt(np.maximum(squares, 0) / len(before))
    memory = np.abs(val.persistence[:, None] - train.persistence)

    quantiles_before, quantiles_after = (
        np.nan_to_num(rows.quantiles, posinf=0, neginf=0) for rows in (train, val)
    )
    gap = sum(np.abs(a[:, None] - b) for a, b in zip(quantiles_after.T, quantiles_before.T, strict=True))
    width = np.ptp(quantiles_after, axis=1)[:, None] + np.ptp(quantiles_before, axis=1)
    shape = gap / (gap + quantiles_before.shape[1] * width + 1e-300)

    slowest = np.maximum(train.persistence, val.persistence)
    noise = np.hypot(train.noise, val.noise) * serial_inflation(slowest, slowest)
    strong = np.minimum(size_before, size_after) > np.maximum(0.25, 4 * len(before) * noise**2)
    return Resemblance(
        distance=company + memory + shape,
        noise=np.maximum(3 * noise, 0.05),
        mirrored=strong & (shared.diagonal() < -0.8 * np.sqrt(size_before * size_after)),
    )
