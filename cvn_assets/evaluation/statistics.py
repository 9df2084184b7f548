"""The uncertainty of a mean over cells, when cryptos move together and every fit adds noise of its own.

Three variances add up:

- Test rows. Each time block is left out in turn, for all cryptos at once, and the score is recomputed.
- Each cell's fit. Another seed gives another model and another θ, which no resampling of test rows can
  see. It shows as cells of one fold differing by more than their rows explain.
- Each fold. Its cryptos train and pick θ over the same dates, so their fits err together. It shows as
  folds differing by more than the other two variances explain.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cvn_assets.evaluation.timeline import Timeline

MIN_CELLS = 3
MIN_BLOCKS = 8
POWER = 0.8
ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Resampled:
    """A score of each cell, and how each time block moves it."""

    values: NDArray
    influence: NDArray
    """Cells × blocks. The dot product of two cells' rows is their scores' covariance."""

    @classmethod
    def by_jackknife(cls, values: NDArray, without_block: NDArray, shares: NDArray) -> Self:
        """From each cell's score with each block left out, which is not finite if too little is left."""
        change = np.where(np.isfinite(without_block), values[:, None] - without_block, 0)
        return cls(values, change * np.sqrt(np.maximum(1 - shares, 0)))

    @classmethod
    def average(cls, scores: list["Resampled"]) -> Self:
        values, influences = [score.values for score in scores], [score.influence for score in scores]
        return cls(np.mean(values, axis=0), np.mean(influences, axis=0))

    def __sub__(self, other: "Resampled") -> "Resampled":
        return Resampled(self.values - other.values, self.influence - other.influence)


@dataclass(frozen=True)
class Estimate:
    """A mean with a Student's t distribution around it."""

    mean: float
    error: float
    freedom: float

    @property
    def ci95(self) -> tuple[float, float]:
        half = self._quantile(0.975) * self.error
        return self.mean - half, self.mean + half

    @property
    def p_value(self) -> float:
        """Two-sided, against a true mean of zero."""
        from scipy.special import stdtr

        if self.error < ROUNDING:
            return float(abs(self.mean) < ROUNDING)
        return float(2 * stdtr(self.freedom, -abs(self.mean) / self.error))

    def detectable(self, level: float, least_errors: float = 0) -> float | None:
        """The true mean that, 4 times in 5, would pass a two-sided test and reach `least_errors`."""
        if self.error < ROUNDING:
            return None
        return (max(self._quantile(1 - level / 2), least_errors) + self._quantile(POWER)) * self.error

    def _quantile(self, probability: float) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(self.freedom, probability))


def why_untestable(timeline: Timeline) -> str | None:
    cells = len(timeline.steps)
    if cells < MIN_CELLS:
        return f"too few cells to test ({cells}, and {MIN_CELLS} are needed); add folds or cryptos"
    if timeline.blocks < MIN_BLOCKS:
        return (
            f"too short a test period ({MIN_BLOCKS} time blocks that outlast the labels are needed, "
            f"and it holds {timeline.blocks}); add history"
        )
    # A few lucky hits have no spread, which would pass for certainty.
    if timeline.blocks_with_buys < MIN_BLOCKS:
        return (
            f"too few BUY labels to test (they fall in {timeline.blocks_with_buys} of the time blocks, "
            f"and {MIN_BLOCKS} are needed); add history"
        )
    return None


def estimate_mean(score: Resampled, timeline: Timeline) -> Estimate | None:
    """None when `why_untestable` has a reason."""
    if why_untestable(timeline):
        return None
    cells = len(score.values)
    by_fold, fold_sizes = np.argsort(timeline.fold_of_cell), np.bincount(timeline.fold_of_cell)
    folds, fold_starts = len(fold_sizes), np.cumsum(fold_sizes) - fold_sizes

    def scatter(values: NDArray) -> tuple[float, float]:
        """The mean's variance as judged from the spread within folds, and from the spread between them."""
        centred = values - values.mean(axis=0)
        fold_totals = np.add.reduceat(centred[by_fold], fold_starts)
        within = np.square(centred - (fold_totals / fold_sizes[:, None])[timeline.fold_of_cell]).sum()
        between = np.square(fold_totals / cells).sum() * folds / max(folds - 1, 1)
        return within / max(cells - folds, 1) / cells, between

    seen_within, seen_between = scatter(score.values[:, None])
    explained_within, explained_between = scatter(score.influence)
    from_rows = np.square(score.influence.mean(axis=0)).sum()
    from_cells = max(seen_within - explained_within, 0)
    from_folds = max(seen_between - explained_between - from_cells, 0) if folds > 1 else 0
    variance = from_rows + from_cells + from_folds

    # Satterthwaite's rule: a variance that rests on a few folds gives the interval few degrees of freedom.
    doubt = (
        from_rows**2 / _block_freedom(timeline.shares)
        + from_cells * seen_within / max(cells - folds, 1)
        + from_folds * seen_between / max(folds - 1, 1)
    )
    freedom = max(variance**2 / doubt, folds - 1, 1) if doubt else cells - 1
    return Estimate(float(score.values.mean()), float(np.sqrt(variance)), float(freedom))


def estimate_per_trade(sums: NDArray, counts: NDArray, least_variance: float) -> Estimate | None:
    """A mean per trade, from each time block's sum and number of trades. None if they fill too few blocks.

    A run of small wins has almost no spread until the rare large loss comes. So the variance of the sum is
    at least `least_variance`, that of as many trades opened at random.
    """
    if np.count_nonzero(counts) < MIN_BLOCKS:
        return None
    total = counts.sum()
    mean = sums.sum() / total
    # Leaving each block out in turn widens the interval when a few blocks hold most of the trades.
    influence = (sums - mean * counts) / np.sqrt(total * (total - counts))
    variance = max(np.square(influence).sum(), least_variance / total**2)
    freedom = max(total**2 / np.square(counts).sum() - 1, 1)
    return Estimate(float(mean), float(np.sqrt(variance)), float(freedom))


def _block_freedom(shares: NDArray) -> float:
    """Blocks that count, given their unequal weights, less what fitting each cell's own score uses up."""
    weights = shares.sum(axis=0)
    used_up = np.square(shares).sum(axis=1).mean()
    return max(float(weights.sum() ** 2 / np.square(weights).sum() * (1 - used_up)), 1)


def cohens_d(differences: NDArray) -> float | None:
    """Mean over standard deviation of the cells' paired differences. None when they do not vary."""
    if len(differences) < 2 or (spread := differences.std(ddof=1)) < ROUNDING:
        return None
    return float(differences.mean() / spread)


def benjamini_hochberg(p_values: list[float]) -> list[float]:
    """P-values adjusted to control the false discovery rate."""
    from scipy.stats import false_discovery_control

    return false_discovery_control(p_values, method="bh").tolist()
