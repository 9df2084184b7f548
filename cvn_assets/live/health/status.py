"""A model's health at each bar since its refit."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cvn_assets.dataset.labels import triple_barrier
from cvn_assets.live.health.skill import LEAST_LABELS, TrackRecord, Watch, lifts, ranks
from cvn_assets.live.health.terms import Terms
from cvn_assets.metrics.ranking import roc_auc
from cvn_assets.models.model import Model
from cvn_assets.store.model_versions import ModelVersion

Status = Literal["ok", "failing", "unknown"]
# After this many of its lengths, a moving average has forgotten its start to the last digit.
_ATR_MEMORY = 40


class Spell(NamedTuple):
    """A status, which holds from the close of the bar that opens at `since`."""

    since: pd.Timestamp
    status: Status
    reason: str


@dataclass(frozen=True)
class Health:
    spells: tuple[Spell, ...]
    figures: dict[str, int | float | None] = field(default_factory=dict)
    watch: Watch = field(default_factory=Watch)

    @property
    def status(self) -> Status:
        return self.spells[-1].status

    @property
    def reason(self) -> str:
        return self.spells[-1].reason

    def status_at(self, times: pd.DatetimeIndex) -> list[Status]:
        """As it stood at the close of the bars that open at these times."""
        return [spell.status for spell in self._spells_at(times)]

    def reason_at(self, times: pd.DatetimeIndex) -> list[str]:
        return [spell.reason for spell in self._spells_at(times)]

    def _spells_at(self, times: pd.DatetimeIndex) -> list[Spell]:
        starts = pd.to_datetime([spell.since for spell in self.spells[1:]], utc=True)
        return [self.spells[number] for number in starts.searchsorted(times, "right")]


def health_of(
    version: ModelVersion,
    model: Model,
    candles: pd.DataFrame,
    features: pd.DataFrame,
    later_record: TrackRecord | None = None,
) -> Health:
    """From a crypto's whole candles and features, cut at the clock."""
    if (terms := Terms.stored_in(version)) is None:
        reason = "the model was stored without anything to judge it against"
        return Health((Spell(pd.Timestamp(version.candles_until), "unknown", reason),))
    last_bar, rule = pd.Timestamp(terms.last_bar), version.recipe.label
    horizon = pd.Timedelta(seconds=version.bar_seconds * rule.horizon_bars)

    features = _from(features, last_bar - horizon, terms.drift.memory)
    rows, times = model.record.columns.matrix(features), pd.DatetimeIndex(features.index)
    faults = np.full(len(rows), "", object)
    for stretch, fault in terms.drift.failures(rows, model.feature_names, int(times.searchsorted(last_bar))):
        faults[stretch] = fault

    # A label counts only after its whole horizon, as those that end early are no fair sample.
    labels = triple_barrier(_from(candles, last_bar - horizon, _ATR_MEMORY * rule.atr_bars), rule)["label"]
    known = labels.reindex(times).to_numpy()
    # A broken feed says nothing of the model, and must not cost it its standing once the feed is mended.
    is_fed = ~terms.drift.is_stuck(rows).any(axis=1)
    counted = np.flatnonzero((times > last_bar - horizon) & ~np.isnan(known) & is_fed)
    margins = model.booster.margins(rows[counted])
    live = lifts(known[counted], ranks(np.array(terms.margins), margins), terms.buy_rate)
    if later_record:
        terms = terms.held_to(later_record, live)
    watches = {last_bar: terms.watch} | {
        times[counted[at]] + horizon: watch for at, watch in terms.watch.follow(live, terms.record)
    }

    turns = np.flatnonzero(faults != np.append("", faults[:-1]))
    spells = _spells(watches, {times[row]: faults[row] for row in turns.tolist()}, terms.record)
    watch = watches[max(watches)]
    figures = {
        "matured_labels": len(counted),
        "auc": roc_auc(known[counted], margins),
        "study_auc": 0.5 + terms.record.lift if terms.record else None,
        "least_healthy_auc": 0.5 + watch.standard.lift if watch.standard else None,
        "bars_to_notice": watch.standard.bars_to_notice if watch.standard else None,
        "share_of_limit": watch.evidence / watch.limit if watch.standard else None,
    }
    return Health(spells, figures, watch)


def _from(table: pd.DataFrame, time: pd.Timestamp, earlier_rows: int) -> pd.DataFrame:
    return table.iloc[max(int(table.index.searchsorted(time)) - earlier_rows, 0) :]


def _spells(
    watches: dict[pd.Timestamp, Watch], faults: dict[pd.Timestamp, str], record: TrackRecord | None
) -> tuple[Spell, ...]:
    spells: list[Spell] = []
    watch, fault = watches[min(watches)], ""
    for time in sorted({*watches, *faults}):
        watch, fault = watches.get(time, watch), faults.get(time, fault)
        spell = Spell(time, *_verdict(watch, fault, record))
        if not spells or spell.reason != spells[-1].reason:
            spells.append(spell)
    return tuple(spells)


def _verdict(watch: Watch, fault: str, record: TrackRecord | None) -> tuple[Status, str]:
    if fault and not (watch.is_lost and watch.standard):
        return "failing", f"the features have drifted: {fault}; check the candles and series"
    if not (standard := watch.standard):
        why = "no study has tested this recipe on these candles"
        if record:
            why = f"the study's AUC of {0.5 + record.lift:.3f} on {record.labels:,} labels is too near chance"
        return "unknown", f"only the features are watched, and not the model's skill, as {why}"
    least = f"at least {0.5 + standard.lift:.3f}"
    if watch.is_presumed:
        return "failing", (
            "an earlier model's file is damaged, so a loss of skill cannot be ruled out"
            f" until matured labels fit an AUC of {least}"
        )
    if watch.is_lost:
        return "failing", f"the model has lost its skill: matured labels refute an AUC of {least}"
    if watch.labels < LEAST_LABELS:
        return "unknown", f"fewer than {LEAST_LABELS} labels have matured"
    return "ok", (
        f"the features have not drifted, and matured labels do not refute an AUC of {least};"
        f" a total loss of skill would nearly always show within {standard.bars_to_notice:,} bars"
    )
