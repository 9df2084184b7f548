"""Each metric of one model in each cell, with how every time block moves it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cvn_assets.evaluation.cell import CellScores
from cvn_assets.evaluation.measures import TimeUnit
from cvn_assets.evaluation.statistics import Estimate, Resampled, estimate_mean
from cvn_assets.evaluation.timeline import Timeline
from cvn_assets.metrics.thresholds import f1_from_counts

_NANOSECONDS_A_DAY = 86_400e9


def resample_f1(signals: Iterable[NDArray], cells: Sequence[CellScores], timeline: Timeline) -> Resampled:
    """From one model's signals in each cell."""
    counts = np.empty((3, len(cells), timeline.blocks))
    for index, (signal, cell) in enumerate(zip(signals, cells, strict=True)):
        block = timeline.block_of_rows(index)
        for kind, flags in enumerate((signal & cell.is_buy, signal, cell.is_buy)):
            counts[kind, index] = np.bincount(block, flags, timeline.blocks)
    totals = counts.sum(axis=2)
    without_block = f1_from_counts(*(totals[:, :, None] - counts))
    return Resampled.by_jackknife(f1_from_counts(*totals), without_block, timeline.shares)


def resample_auc(variant: str, cells: Sequence[CellScores], timeline: Timeline) -> Resampled:
    """AUC is the mean placement of either class, so a block moves it through both (DeLong et al. 1988)."""
    change = np.zeros((len(cells), timeline.blocks))
    for index, cell in enumerate(cells):
        placement = cell.placement[cell.variants.index(variant)]
        for rows in (cell.is_buy, ~cell.is_buy):
            sums = timeline.block_sums(index, rows, placement[rows])
            change[index] += _change_of_mean(sums, timeline.block_sums(index, rows))
    return _moved(_scores(variant, "auc", cells), change, timeline)


def resample_log_loss(variant: str, cells: Sequence[CellScores], timeline: Timeline) -> Resampled:
    losses = [cell.row_log_loss[cell.variants.index(variant)] for cell in cells]
    sums = np.array([timeline.block_sums(i, slice(None), own) / len(own) for i, own in enumerate(losses)])
    return _moved(_scores(variant, "log_loss", cells), _change_of_mean(sums, timeline.shares), timeline)


@dataclass(frozen=True, eq=False)
class Earnings:
    """What one model's trades at `theta_trade` earned after costs, on a stake of 1 in each crypto."""

    rates: NDArray
    """Of each cell, per unit of time. NaN where trades cannot be played."""
    weighted: Resampled
    """The rates, weighted so that their mean is all money over all time: a short cell counts for little."""
    chance: NDArray
    """The standard deviation that as many random trades would give each weighted rate."""
    why_unknown: str | None

    def over(self, other: "Earnings", timeline: Timeline) -> Estimate | None:
        """A few trades that all win, or all lose, have no spread, so the error is at least that of chance."""
        if (found := estimate_mean(self.weighted - other.weighted, timeline)) is None:
            return None
        least = float(np.linalg.norm(self.chance - other.chance)) / len(self.chance)
        return replace(found, error=max(found.error, least))


def resample_earnings(
    variant: str, cells: Sequence[CellScores], timeline: Timeline, cost: float, lengths: NDArray
) -> Earnings:
    """`lengths` are the baseline's for every label, or the same money on fewer rows would be a gain."""
    sums, chance = np.empty((len(cells), timeline.blocks)), np.empty(len(cells))
    for index, cell in enumerate(cells):
        played, market = (cell.trades_of(variant, strategy) for strategy in ("trade", "always_buy"))
        sums[index] = timeline.block_sums(index, played["row"], played["gross"] - cost)
        chance[index] = np.sqrt(len(played)) * market["gross"].std() if len(market) else 0
    earned, usual = sums.sum(axis=1), lengths.mean()
    weighted = _moved(earned / usual, _change_of_mean(sums / usual, timeline.shares), timeline)
    unknown = why_no_trades(cells)
    return Earnings(np.where(bool(unknown), np.nan, earned / lengths), weighted, chance / usual, unknown)


def why_no_trades(cells: Sequence[CellScores]) -> str | None:
    return next((cell.why_no_trades for cell in cells if cell.why_no_trades), None)


def length_of(cell: CellScores, per: TimeUnit) -> float:
    """The time for which a stake was at hand, summed over the cell's cryptos."""
    if per == "bar":
        return len(cell.time)
    steps = np.diff(cell.time)
    bar = steps[steps > 0].min() if steps.any() else _NANOSECONDS_A_DAY
    return float(steps.sum() + bar) / _NANOSECONDS_A_DAY * cell.positions_held


def _scores(variant: str, column: str, cells: Sequence[CellScores]) -> NDArray:
    return np.array([cell.row_of(variant)[column] for cell in cells], float)


def _change_of_mean(sums: NDArray, counts: NDArray) -> NDArray:
    """A mean less what it would be without each block (the last axis). NaN where nothing would be left."""
    total, count = sums.sum(axis=-1, keepdims=True), counts.sum(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        return total / count - (total - sums) / (count - counts)


def _moved(values: NDArray, change: NDArray, timeline: Timeline) -> Resampled:
    return Resampled.by_jackknife(values, values[:, None] - change, timeline.shares)
