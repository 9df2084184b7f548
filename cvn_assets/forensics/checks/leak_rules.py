"""When a column counts as a leak. F4 asks it of features and their combinations, and F6 of its tree."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cvn_assets.forensics.checks.market_evidence import MarketEvidence
from cvn_assets.forensics.limits import (
    BORNE_OUT_BY_LABEL,
    CAUSE_AUTOCORRELATION,
    CAUSE_SIGMAS,
    CAUSE_TOLERANCE,
    CENTRED_BALANCE,
    CENTRED_FUTURE_SHARE,
    COPY_CHANGE_RATIO,
    COPY_FORESIGHT,
    EARLY_RESPONSE_SIGMAS,
    FORESIGHT_SIGMAS,
    FRESH_GAIN,
    FRESH_SIGMAS,
    HINDSIGHT_AUTOCORRELATION,
    LEAK_FUTURE_SHARE,
    LEAK_SIGMAS,
    MARKET_AUC,
    SEPARATING_AUC,
    SEPARATING_SIGMAS,
    SLOW_AUTOCORRELATION,
    SLOW_LABEL_AUTOCORRELATION,
    SUSPECT_AUC,
    SUSPECT_FUTURE_SHARE,
    TRADED_AUC,
    WINDOW_BARS,
)
from cvn_assets.forensics.measures.hindsight import Hindsight, Shares
from cvn_assets.forensics.measures.look_ahead import LookAhead
from cvn_assets.forensics.measures.ranked_split import standardised

Flags = NDArray[np.bool_]


class LeakRules:
    """For some columns on the rows of one split. Each answer has one entry per column."""

    def __init__(
        self,
        market: MarketEvidence,
        split: str,
        known: LookAhead,
        hindsight: Hindsight | None,
        may_lead: Flags,
    ) -> None:
        self._market, self._split, self.known, self._rows = market, split, known, known.columns
        self._hindsight, self._may_lead = hindsight, may_lead
        self._none = np.zeros(self._rows.values.shape[1], np.bool_)

    @classmethod
    def of(
        cls, market: MarketEvidence, split: str, values: NDArray | None = None, made_of: Iterable[int] = ()
    ) -> "LeakRules":
        """Without `values`, the columns are the fold's features. Otherwise they are `made_of` some."""
        known, may_lead = market.known[split], market.may_lead
        if values is not None:
            known = LookAhead(known.columns.with_columns(values), known.lag)
            may_lead = np.array([may_lead[list(made_of)].any()])
        return cls(market, split, known, market.hindsight.get(split), may_lead)

    @classmethod
    def of_each_crypto(
        cls, market: MarketEvidence, split: str
    ) -> Iterator[tuple[NDArray[np.intp], "LeakRules"]]:
        """For some features, on one coin's rows. Nothing in a split of one coin."""
        whole, lag = market.hindsight.get(split), market.known[split].lag
        if links := market.links.get(split):
            for block, columns, rows in links.candidates():
                hindsight = whole and Hindsight(standardised(whole.moves[block]), lag, len(links.rows.blocks))
                yield columns, cls(market, split, LookAhead(rows, lag), hindsight, market.may_lead[columns])

    @cached_property
    def leaks(self) -> Flags:
        return self.separates | self.beats_market | self.reads_later_bars

    @cached_property
    def separates(self) -> Flags:
        is_slow = self._rows.autocorrelation > SLOW_AUTOCORRELATION
        is_significant = self.known.sigmas > np.where(is_slow, LEAK_SIGMAS, SEPARATING_SIGMAS)
        return (self.known.auc_lower_bound >= SEPARATING_AUC) & is_significant & ~self.is_trailing

    @cached_property
    def beats_market(self) -> Flags:
        """An honest market feature, however strong, knows as much of a label that has begun to play out."""
        known = self.known
        if not (is_strong := self.reaches(MARKET_AUC)).any():
            return is_strong
        if self._hindsight or self._market.stats.step(self._split):
            on_market = ~self._is_like_a_cause | (known.auc >= TRADED_AUC)
        else:
            on_market = known.starts_early & (known.auc >= SUSPECT_AUC)
            # Trades mark the fold as a market too, but less surely than its moves do.
            on_market |= (self._rows.trade_return is not None) & (known.auc >= TRADED_AUC)
        gain, gain_sigmas = known.gain_over_previous_label()
        # In hindsight a price is low before it rises and less so a row later, with no leak.
        is_level = self._rows.autocorrelation >= HINDSIGHT_AUTOCORRELATION
        is_fresh = (gain > FRESH_GAIN) & (gain_sigmas > FRESH_SIGMAS) & ~is_level
        return is_strong & on_market & (is_fresh | self._copies_label & (known.auc >= TRADED_AUC))

    def reaches(self, auc: float) -> Flags:
        is_strong = (self.known.auc >= auc) & (self.known.sigmas > LEAK_SIGMAS)
        return is_strong & ~self.is_trailing if is_strong.any() else is_strong

    @cached_property
    def reads_later_bars(self) -> Flags:
        """It is largely made of later bars, or as much as of closed ones, as a centred window is."""
        if not self._shares:
            return self._none
        values, changes = self._shares
        is_future = [_outweighs_past(each) & (each.future >= LEAK_FUTURE_SHARE) for each in self._shares]
        # A lasting signal's values follow the bars on both sides too, but in the same direction. The
        # distance from a centred line points to where the price will go, against the last move.
        turns_back = values.next_bar * values.own_bar < 0
        return (
            (np.any(is_future, axis=0) & ~self._is_like_a_cause)
            | (_is_window(changes) & _outweighs_past(changes))
            | (_is_window(values) & turns_back)
        )

    @cached_property
    def may_read_later_bars(self) -> Flags:
        in_part = [_outweighs_past(each) & (each.future >= SUSPECT_FUTURE_SHARE) for each in self._shares]
        return np.any(in_part, axis=0) & ~self._is_like_a_cause if in_part else self._none

    @cached_property
    def is_trailing(self) -> Flags:
        """It knows the label only as far as closed bars decide it, so its AUC is no evidence against it."""
        if not (self._market.is_label_from_past and self._hindsight):
            return self._none
        return ~(self.reads_later_bars | self.may_read_later_bars | self._copies_label)

    @cached_property
    def _copies_label(self) -> Flags:
        """Later bars decide little of a label that is known from the past, and less of a noisy copy of it."""
        rows, label = self._rows, self._market.label
        if not (self._market.is_label_from_past and self._hindsight and label):
            return self._none
        is_copy, strong = self._none.copy(), np.flatnonzero(self.known.auc >= MARKET_AUC)
        if rows.label_autocorrelation > SLOW_LABEL_AUTOCORRELATION:
            # A copy of a regime changes on the very rows on which the regime does.
            same_row, other_rows = self.known.changes_with_label(strong)
            is_copy[strong] = same_row > np.maximum(
                COPY_CHANGE_RATIO * other_rows, LEAK_SIGMAS * rows.standard_error
            )
        else:
            # A copy of a turn foresees the bars after it as far as it matches the label.
            later = self._hindsight.later_part(label) / len(rows)
            as_copy = rows.correlation()[strong] * (later @ rows.label)
            is_copy[strong] = (later @ rows.ranks[:, strong]) * np.sign(as_copy) > np.maximum(
                COPY_FORESIGHT * np.abs(as_copy), FORESIGHT_SIGMAS * rows.standard_error
            )
        return is_copy

    def describe(self, column: int) -> str:
        auc = self.known.auc[column]
        if self.separates[column]:
            return f"AUC {auc:.3f}, limit {SEPARATING_AUC}"
        if self.beats_market[column]:
            return f"AUC {auc:.2f}, limit {MARKET_AUC} on market data"
        values, changes = self._shares
        shares, what = (
            (values, "it") if values.future[column] >= changes.future[column] else (changes, "its changes")
        )
        future, bars = shares.future[column], int(shares.bars_ahead[column])
        later = "the next bar explains" if bars == 1 else f"the next {bars} bars explain"
        explained = f"{later} {future:.0%} of {what}"
        if not self.reads_later_bars[column]:
            return f"{explained}, warning from {SUSPECT_FUTURE_SHARE:.0%}"
        if future >= LEAK_FUTURE_SHARE:
            return f"{explained}, limit {LEAK_FUTURE_SHARE:.0%}"
        return f"{explained}, limit {CENTRED_FUTURE_SHARE:.1%} for a window around the row"

    @cached_property
    def _shares(self) -> tuple[Shares, ...]:
        """Of its values and of its changes. Empty where no column can be compared with the moves."""
        if not self._hindsight:
            return ()
        # It saves time and false alarms to read only the columns that give some cause.
        has_cause = (self.known.sigmas > CAUSE_SIGMAS) | (self.known.early_sigmas > EARLY_RESPONSE_SIGMAS)
        has_cause |= self._hindsight.next_bar_sigmas(self._rows) > EARLY_RESPONSE_SIGMAS
        if not (has_cause := (has_cause | self._market.is_label_from_past) & ~self._may_lead).any():
            return ()
        columns = np.flatnonzero(has_cause)

        def for_all(shares: Shares) -> Shares:
            filled = np.zeros((len(shares), len(has_cause)))
            filled[:, columns] = shares
            # The moves are only a proxy, and the label is a second witness, unless closed bars decide it.
            if not self._market.is_label_from_past:
                filled[0, columns] *= shares.borne_out >= BORNE_OUT_BY_LABEL
            return Shares(*filled)

        measures = (self._hindsight.of_values, self._hindsight.of_changes)
        return tuple(for_all(measure(self._rows, columns)) for measure in measures)

    @cached_property
    def _is_like_a_cause(self) -> Flags:
        """A lasting cause drove this bar too, as far as it has lasted. A future return does not know it."""
        if not self._hindsight:
            return self._none
        lasts = self._rows.autocorrelation
        is_like = np.abs(self._hindsight.persistence(self._rows) - lasts) < CAUSE_TOLERANCE
        return is_like & (lasts > CAUSE_AUTOCORRELATION)


def _is_window(shares: Shares) -> Flags:
    """It is made of a few bars on each side of its row. One later bar alone may be a true signal."""
    has_past = np.maximum(shares.past, shares.own_bar**2) >= CENTRED_BALANCE * shares.future
    least = np.where(shares.bars_ahead > 1, CENTRED_FUTURE_SHARE, SUSPECT_FUTURE_SHARE)
    return has_past & (shares.future >= least) & (shares.bars_ahead <= WINDOW_BARS)


def _outweighs_past(shares: Shares) -> Flags:
    """A true signal in the price changes with the bars that have closed. Later bars only echo it."""
    return shares.future >= CENTRED_BALANCE * shares.past
