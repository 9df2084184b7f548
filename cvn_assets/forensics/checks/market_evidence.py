"""What F4 and F6 first need to know of a fold: its moves, and why its label may be easy without a leak."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cvn_assets.dataset.feature_choice import columns_of
from cvn_assets.forensics.limits import (
    FILTER_MEMORY,
    LABEL_PAST_BEYOND_TREND,
    LABEL_PAST_RATIO,
    LABEL_PAST_SHARE,
    LEAK_SIGMAS,
    MOVE_SIGMAS,
    OUTCOME_SHARE,
    PRICE_MEMORY,
    RAW_AUTOCORRELATIONS,
    REGIME_AUTOCORRELATION,
    SHIFT_EDGE,
    SHIFT_EDGE_BARS,
    SHIFT_PLATEAU,
    SLOW_LABEL_AUTOCORRELATION,
    SMOOTH_CHANGES,
    SMOOTH_MAJORITY,
    SMOOTHED_AUC,
    SUSPECT_AUC,
    TRADED_SHARE,
    WHITE_NOISE_SIGMAS,
)
from cvn_assets.forensics.measures.bar_proxies import bar_residuals
from cvn_assets.forensics.measures.by_crypto import CryptoLinks
from cvn_assets.forensics.measures.distributed_lags import lag_one
from cvn_assets.forensics.measures.fold_statistics import TOO_FEW_LABELS, FoldStatistics
from cvn_assets.forensics.measures.hindsight import Hindsight, LabelShares
from cvn_assets.forensics.measures.lead_lag import ALIGNED
from cvn_assets.forensics.measures.look_ahead import LookAhead
from cvn_assets.forensics.measures.slower_candles import CandleEvidence, find_candle_look_ahead


class MarketEvidence:
    """It is read from the longest split that has both classes, and holds for the whole fold."""

    def __init__(self, stats: FoldStatistics) -> None:
        self.stats = stats
        self.split, self.moves = stats.longest, stats.moves
        self.rows, self.label = stats.ordered[self.split], stats.label_shares

    @cached_property
    def may_lead(self) -> NDArray[np.bool_]:
        """Whether cvn joined each column from another crypto's closed bars, having checked their clock.

        If later bars follow such a column, that crypto leads. Only its strength can still count against it.
        """
        names, settings = self.stats.fold.feature_names, self.stats.fold.feature_settings
        others = settings.market if settings else ()
        return np.isin(names, [name for crypto in others for name in columns_of(crypto, names)])

    @cached_property
    def hindsight(self) -> dict[str, Hindsight]:
        """For the splits whose columns can be compared with the market's moves."""
        # Moves that explain nothing of the label were read from the wrong column.
        explain_label = self.label and (self.label.future > 0 or self.is_label_from_past)
        return self.stats.hindsight if self.has_moves and explain_label else {}

    @cached_property
    def known(self) -> dict[str, LookAhead]:
        """The features know a label early if closed bars decide it, though it is on the right row."""
        return {
            name: LookAhead(each.columns, lag=0) if each.lag and self.is_label_from_past else each
            for name, each in self.stats.look_ahead.items()
        }

    @cached_property
    def candles(self) -> CandleEvidence:
        if not self.stats.is_in_time_order:
            return CandleEvidence({}, {})
        step, splits = self.stats.step("train"), [*self.stats.ordered.values()]
        if self.is_label_from_past:
            # Such a label says nothing of later bars. Whether the next bar rises does.
            splits = [
                replace(rows, is_buy=np.roll(self.hindsight[name].moves, -1) > 0)
                for name, rows in self.stats.ordered.items()
                if name in self.hindsight
            ]
            step = None
        return find_candle_look_ahead(splits, step.lag if step else ALIGNED)

    @cached_property
    def links(self) -> dict[str, CryptoLinks]:
        """For the splits that pool several coins."""
        moves = {name: each.moves for name, each in self.hindsight.items()}
        return {
            name: CryptoLinks(known.columns, moves.get(name), known.lag)
            for name, known in self.known.items()
            if len(known.columns.blocks) > 1
        }

    def cryptos_with(self, split: str, column: int) -> tuple[str, ...]:
        """The coins in which the column looks ahead. Empty where that is all of them, or is not clear."""
        codes = self.links[split].cryptos_with(column) if split in self.links else []
        return tuple(name for code, name in self.stats.panel.names.items() if code in codes)

    @cached_property
    def strongest(self) -> int:
        """The column that knows the label best, among those that change with the moves."""
        assert self.moves
        followers = self.moves.followers
        return int(followers[np.abs(self.rows.correlation()[followers]).argmax()])

    @cached_property
    def has_moves(self) -> bool:
        """Whether the moves are a market's, so that columns can be compared with them."""
        if not self.label or self._lacks_moves:
            return False
        # A short split may show no step, and yet that later bars decide its label.
        is_outcome = self.label.future > max(OUTCOME_SHARE, self.label.past_alone)
        return self.stats.step(self.split) is not None or is_outcome or self.is_label_from_past

    @cached_property
    def smooth_share(self) -> float:
        assert self.moves
        return float((self.moves.smoothness > SMOOTH_CHANGES).mean())

    @cached_property
    def has_white_moves(self) -> bool:
        """Raw prices give them, as does an exponential average, the one filter that surely trails."""
        assert self.moves
        moves, (fastest, slowest) = self.moves, RAW_AUTOCORRELATIONS
        if moves.is_smooth.all():
            # A short split cannot tell one filter from another, and gets no benefit of the doubt.
            return len(moves.followers) > 1 and moves.memory <= FILTER_MEMORY
        lasts = self.rows.autocorrelation[moves.columns[~moves.is_smooth]]
        limit = PRICE_MEMORY if ((lasts < fastest) | (lasts > slowest)).any() else FILTER_MEMORY
        return moves.memory <= max(limit, WHITE_NOISE_SIGMAS * self.rows.standard_error)

    @cached_property
    def is_smoothed(self) -> bool:
        """The features show no bar's own move, and yet the label follows from them."""
        if not (self.moves and self.label) or self._lacks_moves or self.smooth_share < SMOOTH_MAJORITY:
            return False
        known = self.stats.look_ahead[self.split]
        is_known = self.label.past_alone >= LABEL_PAST_SHARE or (
            known.auc[self.strongest] >= SMOOTHED_AUC and known.sigmas[self.strongest] > LEAK_SIGMAS
        )
        return (
            is_known and self._is_series and not self.has_white_moves and self._foresees_trades is not False
        )

    @cached_property
    def smoothed_cryptos(self) -> dict[str, "MarketEvidence"]:
        """The coins of a pool whose own prices were smoothed, which the rough prices of the rest hide."""
        if not (self.moves and len(self.rows.blocks) > 1):
            return {}
        changes = self.rows.within_cryptos(bar_residuals(self.rows, self.moves.followers))
        smooth = [
            int(self.rows.crypto[block.start])
            for block in self.rows.blocks
            if (lag_one(changes[block]) > SMOOTH_CHANGES).mean() >= SMOOTH_MAJORITY
        ]
        if len(smooth) == len(self.rows.blocks):
            return {}
        codes = sorted({*smooth} & {*self.stats.panel.in_both_splits})
        alone = {self.stats.panel.names[code]: self.stats.of_crypto(code) for code in codes}
        markets = {name: MarketEvidence(stats) for name, stats in alone.items() if stats.ordered}
        return {name: market for name, market in markets.items() if market.is_smoothed}

    @cached_property
    def is_label_from_past(self) -> bool:
        if not (self.moves and self.label) or self._lacks_moves or self.is_smoothed or self._foresees_trades:
            return False
        label = self.label
        if self.rows.label_autocorrelation >= REGIME_AUTOCORRELATION:
            # So few regimes prove nothing of the bars behind them, but any row's label tells the next one's.
            is_price = len(self.moves.followers) > 1 and self.has_white_moves
            return is_price and self.stats.look_ahead[self.split].auc.max() >= SUSPECT_AUC
        is_from_past = label.past >= max(
            LABEL_PAST_SHARE, LABEL_PAST_RATIO * label.future, LABEL_PAST_BEYOND_TREND * label.past_alone
        )
        return is_from_past and self._is_series and not self._is_shifted(label)

    @cached_property
    def _lacks_moves(self) -> bool:
        """The settings left out the features that show a bar's move, so a slow one was taken for it."""
        settings = self.stats.fold.feature_settings
        return bool(settings and (settings.keep or settings.drop)) and not self.has_white_moves

    @property
    def _is_series(self) -> bool:
        """In a table of independent rows, features cause the label, and later rows say nothing of it."""
        assert self.label
        follows_next = abs(self.label.after[0]) > MOVE_SIGMAS * self.rows.standard_error
        return (
            self.label.future > 0
            or follows_next
            or self.rows.label_autocorrelation > SLOW_LABEL_AUTOCORRELATION
        )

    @cached_property
    def _foresees_trades(self) -> bool | None:
        """None without `trade_return`."""
        if self.rows.trade_return is None:
            return None
        trades = self.rows.with_columns(self.rows.trade_return).ranks[:, 0]
        with_trades = trades @ self.rows.ranks[:, self.strongest] / len(trades)
        return bool(abs(with_trades) >= TRADED_SHARE * abs(self.rows.correlation()[self.strongest]))

    def _is_shifted(self, label: LabelShares) -> bool:
        """A late label, or a label seen through a leak, takes in closed bars fully and then stops at once."""
        size = np.abs(label.before)
        last = int(np.flatnonzero(size >= SHIFT_PLATEAU * size.max())[-1])
        beyond = abs(label.before[last + 1 : last + 1 + SHIFT_EDGE_BARS].mean())
        is_turn = label.future > 0 and label.before[0] * label.after[0] < 0
        is_edge = beyond < SHIFT_EDGE * size.max() and size[last] > LEAK_SIGMAS * self.rows.standard_error
        return bool(is_edge and not is_turn)


def why_labels_are_unclear(stats: FoldStatistics) -> str | None:
    """What is found on such labels stands, but finding nothing clears nothing."""
    for name, split in stats.splits.items():
        if not np.isin(split.label, (0, 1)).all():
            return f"{name} has labels other than 0 and 1"
        if name not in stats.labelled:
            return f"{name} has too few rows: it {TOO_FEW_LABELS}"
    return None
