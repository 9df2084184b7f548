"""Which column of train each column of val resembles, going by its company, its pace and its distribution."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cvn_assets.forensics.drift import Movement
from cvn_assets.forensics.rows import Rows

SWAP_GAIN = 2.5
"""How many times better two columns must match each other than themselves."""
CLOSE_CORRELATION = 0.6
MIN_KEPT_SHARE = 0.2
SAME_SHAPE = 0.12


@dataclass(frozen=True, eq=False)
class Resemblance:
    distance: NDArray
    """Squared, in standard errors, from each column of val (down) to each column of train (across)."""
    kept_company: NDArray
    """The share of each column's close correlations that val retains. NaN if it has none."""

    def swaps(self) -> list[tuple[int, int, float]]:
        """Pairs of columns that match each other far better than themselves, and by what factor."""
        own = self.distance.diagonal()
        closer = self.distance < own[:, None] / 2
        stayed, crossed = own + own[:, None], self.distance + self.distance.T
        # Sampling alone adds to a distance, and more so the more columns there are to correlate with.
        gain = np.sqrt(stayed / (crossed + 5 + 0.4 * len(own)))
        candidates = np.argwhere(np.triu(closer & closer.T & (gain > SWAP_GAIN)))
        pairs: list[tuple[int, int, float]] = []
        taken: set[int] = set()
        for first, second in sorted(candidates.tolist(), key=lambda pair: -gain[pair[0], pair[1]]):
            if not taken & {first, second}:
                taken |= {first, second}
                pairs.append((first, second, float(gain[first, second])))
        return pairs


def measure_resemblance(train: Rows, val: Rows, movement: Movement) -> Resemblance:
    noise = np.hypot(train.noise, val.noise)
    # A column that changes seldom, or smoothly, has too few changes for their correlations to be steady.
    lively = np.minimum(movement.train_changes, movement.val_changes) > 0.3
    lively &= train.has_crisp_news & val.has_crisp_news
    before, after = (_company(rows, lively) for rows in (train, val))
    squares = (after**2).sum(axis=0)[:, None] + (before**2).sum(axis=0) - 2 * after.T @ before
    # The two columns' correlation with each other says nothing about which is which, so it is left out.
    squares -= after[:-1].T ** 2 + before[:-1] ** 2
    company = np.maximum(squares / noise**2 - len(before), 0)

    memory = np.arctanh(np.clip([train.persistence, val.persistence], -0.99, 0.99))
    distance = company + ((memory[1][:, None] - memory[0]) / (2 * noise)) ** 2
    distance += np.nan_to_num((movement.val_pace[:, None] - movement.train_pace) / max(4 * noise, 0.15)) ** 2
    shape = _shape_gaps(train, val)
    distance += (shape / max(noise, 0.02)) ** 2 * ~(movement.wanders & movement.wanders[:, None])

    close = np.where(np.abs(before[:-1]) > CLOSE_CORRELATION, before[:-1], 0)
    kept = (close * after[:-1]).sum(axis=0) / (close**2).sum(axis=0)
    # A column that has moved to new values, as a price does, may well keep other company there.
    return Resemblance(distance, np.where((shape.diagonal() < SAME_SHAPE) & ~movement.wanders, kept, np.nan))


def _company(rows: Rows, lively: NDArray[np.bool_]) -> NDArray:
    """Each column's correlation with the others and, in the last row, with the label.

    Changes are compared, because the levels of two slow columns can correlate in any way by chance.
    """
    correlations = (rows.news.T @ rows.news / len(rows)).astype(np.float64) * lively * lively[:, None]
    np.fill_diagonal(correlations, 0)
    return np.vstack([correlations, rows.response_at(0)])


def _shape_gaps(train: Rows, val: Rows) -> NDArray:
    """From 0 for equal quantiles to 1 for distributions that lie far apart."""
    before, after = (np.nan_to_num(rows.quantiles, posinf=0, neginf=0) for rows in (train, val))
    gap = sum(np.abs(a[:, None] - b) for a, b in zip(after.T, before.T, strict=True))
    width = np.ptp(after, axis=1)[:, None] + np.ptp(before, axis=1)
    return gap / (gap + before.shape[1] * width + 1e-300)
