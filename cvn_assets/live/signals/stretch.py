"""Bars that one model scores and one study judges, with all that forbids a trade on each."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvn_assets.dataset.feature_choice import columns_of, sources_of
from cvn_assets.dataset.features import WARM_UP_BARS
from cvn_assets.dataset.labels import barrier_distances
from cvn_assets.errors import CvnError, InputError
from cvn_assets.forensics.probe import listing
from cvn_assets.live.candle_check import gaps_read
from cvn_assets.live.health import health_of, later_record
from cvn_assets.live.inputs import LiveInputs
from cvn_assets.live.judgement import FinishedStudy, judge, why_too_cheap
from cvn_assets.live.sameness import concerns, what_differs
from cvn_assets.live.signals.row import BELOW_THRESHOLD, Signal
from cvn_assets.models.model import Model
from cvn_assets.pipeline.relocating import at_present_paths
from cvn_assets.settings.dataset import Features
from cvn_assets.settings.durations import duration_name
from cvn_assets.settings.training import Recipe
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.model_versions import ModelLog, ModelVersion

_model_of = lru_cache(maxsize=64)(Model.from_bytes)


@dataclass
class Stretch:
    inputs: LiveInputs
    log: ModelLog
    version: ModelVersion | None
    study: FinishedStudy | None
    bars: pd.DatetimeIndex
    is_present: bool = False
    """Whether it is the last bar as of now, which all that is known counts against."""
    may_be_reused: bool = field(default=False, init=False)
    """Whether `signals` met no fault, which may be gone the next time."""

    def __post_init__(self) -> None:
        self.crypto = self.log.crypto
        self.step = self.inputs.step(self.crypto)
        self._candles = self.inputs.candles(self.crypto).loc[: self.bars[-1]]
        self._reasons: list[tuple[str, ...]] = [()] * len(self.bars)

    def made_from(self) -> str | None:
        """Changes whenever the signals may. None where that cannot be told."""
        with suppress(CvnError, OSError):
            if self.version and (
                features := self.inputs.features_fingerprint(self.crypto, self._recipe(self.version))
            ):
                study, trading = self.study and self.study.identity, self.inputs.settings.trading
                future = [
                    *map(self.inputs.why_in_future, [self.crypto, *self.version.recipe.features.market])
                ]
                asked = self.bars[0], self.is_present, future
                return fingerprint(features, asked, self.version, study, trading, self.log.last_fault())
        return None

    def signals(self) -> list[Signal]:
        version, scored = self.version, dict[str, Sequence[object]]()
        self._forbid_future_bars(self.crypto)
        self._forbid_across_gaps(self._candles, version.recipe.features if version else Features())
        if version is None:
            self._forbid(self._why_no_model())
        else:
            if version.suspected_columns:
                self._forbid(f"the model's rows may leak through {listing(version.suspected_columns)}")
            try:
                self._forbid_look_ahead(version)
                scored = self._score(version)
            except (CvnError, OSError) as error:
                self._forbid(str(error))
        trained_until = version.trained_until if version else None
        return [
            Signal(self.crypto, reasons, bar, trained_until, **dict(zip(scored, values, strict=True)))
            for reasons, bar, *values in zip(self._reasons, self.bars, *scored.values(), strict=True)
        ]

    def _score(self, version: ModelVersion) -> dict[str, Sequence[object]]:
        """The other fields of each bar's `Signal`."""
        if self.step != (trained := pd.Timedelta(seconds=version.bar_seconds)):
            raise InputError(
                f"the model was trained on {duration_name(trained)} bars, and the candles are"
                f" {duration_name(self.step)} bars"
            )
        recipe = self._recipe(version)
        table = self.inputs.features(self.crypto, recipe).loc[: self.bars[-1]]
        judgement = judge(self.study, recipe, self.crypto, self.inputs)
        self._forbid(judgement.why_not)
        if costs := why_too_cheap(version.trading, self.inputs.settings.trading):
            self._forbid(f"theta_trade was chosen at {costs} (`cvn refit` chooses it anew)")
        model = _model_of(self.log.read_model(version))
        if difference := what_differs(model.provenance, model.feature_names, table, recipe.features):
            raise InputError(f"the model was trained on other data, as {difference} (`cvn refit` renews it)")

        is_known = self._find_known(model, table, recipe)
        probability = np.full(len(self.bars), np.nan)
        probability[is_known] = model.predict_proba(table.loc[self.bars[is_known]])
        if model.theta_trade is None:
            self._forbid("the model stands aside, as no theta_trade made money on its val rows")
        else:
            self._forbid(BELOW_THRESHOLD, probability < model.theta_trade)

        health = health_of(
            version, model, self._candles, table, later_record(self.inputs, version, self.study)
        )
        statuses = health.status_at(self.bars)
        for at, (status, why) in enumerate(zip(statuses, health.reason_at(self.bars), strict=True)):
            self._reasons[at] += (f"health is failing: {why}",) * (status == "failing")

        close, last = self._candles["close"].to_numpy(), slice(-len(self.bars), None)
        above, below = barrier_distances(self._candles, recipe.label)
        self._forbid("the stop is not above a price of 0, so check the last candles", (close <= below)[last])
        figures: dict[str, NDArray] = {
            "probability": probability,
            "take_profit": (close + above)[last],
            "stop_loss": (close - below)[last],
            "hold_until": (self.bars + (recipe.label.horizon_bars + 1) * self.step).to_numpy(object),
        }
        self.may_be_reused = judgement.may_be_reused
        return {
            "theta_trade": [model.theta_trade] * len(self.bars),
            "health": statuses,
            **{name: np.where(is_known, values, np.array(None)).tolist() for name, values in figures.items()},
        }

    def _why_no_model(self) -> str:
        if not (lineage := list(self.log.lineage())):
            return "it has no model (`cvn refit` makes one)"
        if self.is_present:
            current = lineage[0]
            return (
                f"version {current.number} has seen candles up to {current.candles_until:%F %R} UTC,"
                " which is later than these (update them)"
            )
        first = min(version.candles_until for version in lineage)
        return (
            f"no model is as old as this bar: the first has seen candles up to {first:%F %R} UTC"
            " (give that time or a later one)"
        )

    def _forbid_look_ahead(self, version: ModelVersion) -> None:
        if (fault := self.log.last_fault()) and (found := fault.look_ahead) and concerns(found, version):
            self._forbid(
                "a refit has found look-ahead in the model's features (`cvn refit` has the findings)",
                (self.bars + self.step >= pd.Timestamp(found.candles_until)) | self.is_present,
            )

    def _find_known(self, model: Model, table: pd.DataFrame, recipe: Recipe) -> NDArray[np.bool_]:
        """The bars that have all that the model reads. The others would get a misleading probability."""
        for name, candles in (others := self.inputs.others(self.crypto, recipe)).items():
            self._forbid_future_bars(name)
            self._forbid_across_gaps(candles, Features(), name)
        is_known = self.bars.isin(table.index)
        self._forbid(f"the features need {WARM_UP_BARS} bars of history after a long gap", ~is_known)
        for why, is_lacking in self._lacking_context(model, table, recipe.features, others):
            self._forbid(why, is_known & is_lacking)
            is_known = is_known & ~is_lacking
        return is_known

    def _lacking_context(
        self, model: Model, table: pd.DataFrame, features: Features, others: dict[str, pd.DataFrame]
    ) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        for name, candles in others.items():
            why = f"the candles of {name}, which the features read, are stale or lack this bar"
            yield why, ~self.bars.isin(candles.index)
        trained_on = [name for name in model.feature_names if name not in model.provenance.unknown]
        for source in sources_of(features):
            why = (
                f"the series {source!r} is stale, or has too few values"
                if source in features.series
                else f"the features of {source} lack history"
            )
            yield why, table[columns_of(source, trained_on)].reindex(self.bars).isna().any(axis=1).to_numpy()

    def _forbid_future_bars(self, crypto: str) -> None:
        if self.is_present:
            self._forbid(self.inputs.why_in_future(crypto))

    def _forbid_across_gaps(
        self, candles: pd.DataFrame, features: Features, crypto: str | None = None
    ) -> None:
        gaps = gaps_read(pd.DatetimeIndex(candles.index), self.bars, self.step, features, crypto)
        for at in np.flatnonzero(gaps):
            self._reasons[at] += (gaps[at],)

    def _forbid(self, why: str | None, where: NDArray[np.bool_] | None = None) -> None:
        """A trade on the bars of `where`, by default all."""
        for at in range(len(self.bars)) if where is None else np.flatnonzero(where):
            self._reasons[at] += (why,) if why else ()

    def _recipe(self, version: ModelVersion) -> Recipe:
        return at_present_paths(version.recipe, self.inputs.home, self.inputs.settings)
