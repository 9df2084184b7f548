"""How much a column knows about the future: a feature, a combination of features, or a tree's score."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cvn_assets.forensics.rows import Rows, cross_correlation, standardised
from cvn_assets.forensics.timing import ALIGNED, PEAK_SIGMAS, Step, onsets

SEPARATING_AUC = 0.97
"""Too good on any data."""
MARKET_AUC = 0.72
"""Too good on a market, for a column that knows its own label better than the previous row's."""
SUSPECT_AUC = 0.8
MAX_FUTURE_SHARE = 0.25
SIGMAS = 6.0
HORIZON = 100


@dataclass(frozen=True, eq=False)
class Foresight:
    """One entry per column."""

    auc: NDArray
    previous_auc: NDArray
    """On the previous row's label."""
    sigmas: NDArray
    """The correlation with the label, in standard errors."""
    on_market: NDArray[np.bool_]
    rows_ahead: NDArray
    """How many rows before the other features it responds to a label; 0 if it does not."""
    future_share: NDArray
    """Share of its variance that later bars' moves explain. Measured only where it runs ahead."""
    knows_present: NDArray[np.bool_]
    """It follows its own bar's move about as much as the next one's."""

    @property
    def separates(self) -> NDArray[np.bool_]:
        return (self.auc >= SEPARATING_AUC) & (self.sigmas > SIGMAS / 2)

    @property
    def beats_market(self) -> NDArray[np.bool_]:
        """An honest feature, however strong, knows more of the label that has begun to play out."""
        fresh = self.auc - 0.5 > 1.1 * (self.previous_auc - 0.5)
        return self.on_market & fresh & (self.auc >= MARKET_AUC) & (self.sigmas > SIGMAS)

    @property
    def is_future_return(self) -> NDArray[np.bool_]:
        return (self.future_share >= MAX_FUTURE_SHARE) & ~self.knows_present

    @property
    def leaks(self) -> NDArray[np.bool_]:
        return self.separates | self.beats_market | self.is_future_return

    def describe(self, column: int) -> str:
        auc = self.auc[column]
        if self.separates[column]:
            return f"AUC {auc:.3f}, limit {SEPARATING_AUC}"
        if self.beats_market[column]:
            return f"AUC {auc:.2f}, limit {MARKET_AUC} on market data"
        return (
            f"AUC {auc:.2f}; later bars explain {min(self.future_share[column], 1):.0%} of it, "
            f"limit {MAX_FUTURE_SHARE:.0%}"
        )


def measure_foresight(columns: Rows, features: Rows, step: Step | None) -> Foresight:
    """`step` was found in `features`, the fold's own columns on the same rows."""
    width = columns.values.shape[1]
    on_market = np.full(width, step is not None)
    rows_ahead, future_share = np.zeros(width, np.intp), np.zeros(width)
    knows_present = np.zeros(width, np.bool_)
    if step is None:
        # With no other witness, a one-sided response of its own shows that a column is made of later bars.
        on_market[[column for column, lag in onsets(columns).items() if lag < ALIGNED]] = True
        on_market &= columns.auc() >= SUSPECT_AUC
    else:
        rows_ahead = _rows_ahead(columns, step)
        if len(ahead := np.flatnonzero(rows_ahead)):
            reach = min(HORIZON, columns.reach)
            moves = cross_correlation(columns.ranks[:, ahead], _bar_moves(features, step), reach)
            for column, move in zip(ahead, moves.T, strict=True):
                later = move[max(reach - rows_ahead[column], 0) : reach]
                future_share[column] = later @ later - len(later) * columns.noise**2
                knows_present[column] = abs(move[reach]) > 0.5 * np.abs(later).max()
    # Late labels are known to every honest feature, so they are judged on the label that belongs to the row.
    lag = min(step.lag - ALIGNED, 0) if step else 0
    return Foresight(
        auc=columns.auc(lag),
        previous_auc=columns.auc(lag + 1),
        sigmas=np.abs(columns.correlation(lag)) / columns.correlation_noise(),
        on_market=on_market,
        rows_ahead=rows_ahead,
        future_share=future_share,
        knows_present=knows_present,
    )


def _rows_ahead(columns: Rows, step: Step) -> NDArray[np.intp]:
    size = np.abs(columns.response)
    edge = columns.reach + step.lag
    early = size[max(edge - HORIZON, 0) : max(edge, 0)]
    if not len(early):
        return np.zeros(size.shape[1], np.intp)
    peak = early.max(axis=0)
    # Volatility and true signal also show before the step, but faintly beside what follows it.
    noise = np.maximum(columns.noise, 1.48 * np.median(size, axis=0))
    ahead = peak >= np.maximum(size.max(axis=0) / 2, np.maximum(PEAK_SIGMAS * noise, 0.08))
    return np.where(ahead, len(early) - (early >= 0.6 * peak).argmax(axis=0), 0)


def _bar_moves(features: Rows, step: Step) -> NDArray[np.float32]:
    """A stand-in for each bar's return, from the features that respond most clearly at the step."""
    columns = step.columns[:5]
    return standardised(features.news[:, columns] @ features.response_at(step.lag)[columns])
