"""How much a column knows about the future: a feature, a combination of features, or a tree's score."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cvn_assets.forensics.measures.lead_lag import (
    ALIGNED,
    HORIZON,
    ResponseStep,
    bar_moves,
    onset_sigmas,
    onsets,
)
from cvn_assets.forensics.measures.ranked_split import RankedSplit, cross_correlation

SEPARATING_AUC = 0.985
"""Too good on any data."""
MARKET_AUC = 0.72
"""Too good on a market, for a column that knows its own label better than the previous row's."""
SUSPECT_AUC = 0.8
TRADED_AUC = 0.9
MIN_FUTURE_SHARE, MAX_FUTURE_SHARE = 0.02, 0.2
HINT_AUC, HINT_SPAN, HINT_FUTURE_SHARE = 0.58, 12, 0.05
SIGMAS = 5.0
SLOW = 0.9
ECHO = 1.5
"""How many times better an honest signal follows a closed bar than any later one."""
CANDLE_ROWS = (2, 3, 4, 5, 6, 8, 12, 15, 16, 24, 30, 48, 60, 96)
"""How many bars a slower candle usually spans."""


@dataclass(frozen=True, eq=False)
class LookAhead:
    """One entry per column."""

    auc: NDArray
    sigmas: NDArray
    """The correlation with the label, in standard errors."""
    auc_lower_bound: NDArray
    """The AUC less its standard error, which matters in a small split."""
    is_slow: NDArray[np.bool_]
    """In a short split, a slow column can separate a run or two of BUY rows by chance."""
    fresh_on_market: NDArray[np.bool_]
    """An honest market feature, however strong, knows as much of the label that has begun to play out."""
    rows_ahead: NDArray
    """How many rows before the other features it responds to a label; 0 if it does not."""
    future_share: NDArray
    """Share of its variance that later bars' moves explain. Measured only where it runs ahead."""
    knows_present: NDArray[np.bool_]
    """It follows its own bar's move about as much as the next one's."""
    candle_rows: NDArray
    """Its look-ahead runs out once in so many rows, as at the close of a slower candle; 0 if it does not."""

    @property
    def separates(self) -> NDArray[np.bool_]:
        is_significant = self.sigmas > np.where(self.is_slow, SIGMAS, SIGMAS / 2)
        return (self.auc_lower_bound >= SEPARATING_AUC) & is_significant

    @property
    def beats_market(self) -> NDArray[np.bool_]:
        return self.fresh_on_market & (self.auc >= MARKET_AUC) & (self.sigmas > SIGMAS)

    @property
    def leaks(self) -> NDArray[np.bool_]:
        is_future_return = (self.future_share >= MAX_FUTURE_SHARE) & ~self.knows_present
        return self.separates | self.beats_market | is_future_return

    @property
    def is_partial(self) -> NDArray[np.bool_]:
        """It mixes past bars with later ones, as a slower candle or a centred window does."""
        return (self.candle_rows > 0) | self.knows_present

    def describe(self, column: int) -> str:
        auc = self.auc[column]
        if self.separates[column]:
            return f"AUC {auc:.3f}, limit {SEPARATING_AUC}"
        if self.beats_market[column]:
            return f"AUC {auc:.2f}, limit {MARKET_AUC} on market data"
        return (
            f"later bars explain {min(self.future_share[column], 1):.0%} of it, limit {MAX_FUTURE_SHARE:.0%}"
        )


def measure_look_ahead(columns: RankedSplit, features: RankedSplit, step: ResponseStep | None) -> LookAhead:
    """`step` was found in `features`, the fold's own columns on the same rows."""
    width = columns.values.shape[1]
    # Late labels are known to every honest feature, so they are judged on the label that belongs to the row.
    lag = min(step.lag - ALIGNED, 0) if step else 0
    auc = columns.auc(lag)
    sigmas = np.abs(columns.correlation(lag)) / columns.correlation_error()
    on_market = np.full(width, step is not None)
    rows_ahead, candle_rows = np.zeros((2, width), np.intp)
    future_share, knows_present = np.zeros(width), np.zeros(width, np.bool_)
    if step is None:
        # With no other proxy, a one-sided response of its own shows that a column is made of later bars.
        on_market[[column for column, onset in onsets(columns).items() if onset < ALIGNED]] = True
        on_market &= auc >= SUSPECT_AUC
        # Trades mark the fold as a market too, but less surely than a step does.
        on_market |= (features.trade_return is not None) & (auc >= TRADED_AUC)
    else:
        # Where the features lag behind the labels, a column that does not lag has seen nothing of the future.
        moves = np.roll(bar_moves(features, step), -max(step.lag - ALIGNED, 0))
        on_market &= ~_is_like_a_cause(columns, moves) | (auc >= TRADED_AUC)
        # The moves are only a proxy, so a column is compared with them only if the label gives cause.
        early = _early_responses(columns, lag + ALIGNED)
        hints = (auc >= HINT_AUC) & (sigmas > SIGMAS) & _is_unpredictable(moves)
        for column in sorted({*early, *np.flatnonzero(hints)}):
            span, needed = early.get(column, (HINT_SPAN, HINT_FUTURE_SHARE + 3 * columns.standard_error))
            later = _later_moves(columns.ranks[:, column], moves, span)
            if (
                later.share < 0.1
                and columns.autocorrelation[column] > SLOW
                and columns.has_white_residuals[column]
            ):
                # A price that is shifted back shows it in its changes, and hardly in its level.
                later = _later_moves(columns.residuals[:, column], moves, span)
            if later.share >= needed and not _is_momentum(columns.residuals[:, column], moves, span):
                rows_ahead[column], knows_present[column] = later.rows, later.knows_present
                future_share[column] = later.share if column in early else 0
                candle_rows[column] = _held_for(columns, column) or _period(later.hits, columns.bars)
    return LookAhead(
        auc=auc,
        sigmas=sigmas,
        auc_lower_bound=auc - np.sqrt(auc * (1 - auc) / min(columns.is_buy.sum(), (~columns.is_buy).sum())),
        is_slow=columns.autocorrelation > SLOW,
        fresh_on_market=on_market & _is_fresh(columns, lag),
        rows_ahead=rows_ahead,
        future_share=future_share,
        knows_present=knows_present,
        candle_rows=candle_rows,
    )


def _is_unpredictable(moves: NDArray) -> bool:
    """Under a label that rewards any large move the proxy follows volatility, which anyone foresees."""
    return bool(cross_correlation(moves[:, None], moves, HINT_SPAN)[:HINT_SPAN].mean() < 0.025)


def _is_like_a_cause(columns: RankedSplit, moves: NDArray) -> NDArray[np.bool_]:
    """A lasting cause drove this bar too, as far as it has lasted. A future return knows nothing of it."""
    kept = (moves @ columns.ranks) / (moves[1:] @ columns.ranks[:-1])
    return (columns.autocorrelation > 0.5) & (np.abs(kept - columns.autocorrelation) < 0.2)


def _is_momentum(residuals: NDArray, moves: NDArray, span: int) -> bool:
    """An honest signal changes with the bars that have closed. Later bars only echo it, and faintly."""
    later, closed = np.split(cross_correlation(residuals[:, None], moves, span)[:, 0], [span])
    echo = later[np.abs(later).argmax()]
    return bool((closed * np.sign(echo)).max() > ECHO * abs(echo))


def _is_fresh(columns: RankedSplit, lag: int) -> NDArray[np.bool_]:
    own, previous = np.abs(columns.correlation(lag)), np.abs(columns.correlation(lag + 1))
    slowest = np.clip(np.maximum(columns.autocorrelation, columns.label_autocorrelation), 0, 1)
    needed = np.maximum(0.08 * own, 2.5 * columns.standard_error * np.sqrt(2 * (1 - slowest)))
    # In hindsight a price is low before it rises and less so a row later, with no leak.
    return (own - previous > needed) & (columns.autocorrelation < 0.97)


def _early_responses(columns: RankedSplit, step_lag: int) -> dict[int, tuple[int, float]]:
    """For each column that responds before the step: how many later bars to try, and the share needed."""
    size = np.abs(columns.response)
    edge = max(columns.max_lag + step_lag, 0)
    start = max(edge - HORIZON, 0)
    early = size[start:edge]
    # A clock or a rare flag has noisier correlations than the number of rows suggests.
    standard_error = np.maximum(columns.standard_error, 1.48 * np.median(size, axis=0))
    floor = np.maximum(onset_sigmas(np.arange(start - edge, 0))[:, None] * standard_error, 0.06)
    peak = np.where(early > floor, early, 0).max(axis=0, initial=0)
    found = {}
    # Volatility and true signal also show before the step, but faintly, or fading in over many rows.
    for column in np.flatnonzero(peak > 0.4 * size.max(axis=0)):
        first = start + int((early[:, column] >= 0.7 * peak[column]).argmax())
        before = columns.response[max(first - 12, 0) : max(first - 2, 1), column]
        abrupt = abs(before.mean()) < 0.25 * peak[column]
        # The furthest bars weigh least in a label, so the response starts a few rows late.
        found[int(column)] = (
            edge - first + 3,
            MIN_FUTURE_SHARE + 2 * columns.standard_error if abrupt else MAX_FUTURE_SHARE,
        )
    return found


class _LaterMoves(NamedTuple):
    share: float
    rows: int
    knows_present: bool
    hits: NDArray
    """Each row's value times the next bar's move."""


def _later_moves(series: NDArray, moves: NDArray, span: int) -> _LaterMoves:
    size = np.abs(cross_correlation(series[:, None], moves, span)[: span + 1, 0])
    later, present = size[:-1], size[-1]
    is_real = later.max() > SIGMAS / len(series) ** 0.5
    return _LaterMoves(
        share=float(later @ later - span / len(series)) if is_real else 0.0,
        rows=span - int((later >= 0.3 * later.max()).argmax()),
        knows_present=bool(present > 0.5 * later.max()),
        hits=series[:-1] * np.clip(moves[1:], -2, 2),
    )


def _held_for(columns: RankedSplit, column: int) -> int:
    """The number of rows for which each value is repeated, if that is regular and more than one."""
    gaps = np.diff(columns.bars[np.flatnonzero(np.diff(columns.ranks[:, column])) + 1])
    usual = int(np.median(gaps)) if len(gaps) else 0
    return usual if usual > 1 and (gaps == usual).mean() > 0.9 else 0


def _period(hits: NDArray, bars: NDArray) -> int:
    """The shortest period with a row on which the column knows nothing of the next bar's move."""
    hits = hits * np.sign(hits.mean())
    usual = hits.mean()
    for rows in CANDLE_ROWS:
        phase = bars[:-1] % rows
        counts = np.bincount(phase, minlength=rows)
        by_phase = np.bincount(phase, hits, rows) / counts
        standard_error = hits.std() * np.sqrt((1 - 1 / rows) / counts)
        if ((by_phase < 0.3 * usual) & (usual - by_phase > SIGMAS * standard_error)).any():
            return rows
    return 0
