"""A refit's rows: train and val windows that end with the newest candles, cut and checked like a cell."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

import pandas as pd

from cvn_assets.dataset.coverage import AMPLE_TRAIN_ROWS
from cvn_assets.dataset.extra_features import refuse_look_ahead
from cvn_assets.dataset.feature_choice import without_paths
from cvn_assets.dataset.feature_table import added_features
from cvn_assets.dataset.fold import Fold
from cvn_assets.dataset.fold_table import fold_from_bytes
from cvn_assets.dataset.history import History
from cvn_assets.dataset.market_clock import check_clock
from cvn_assets.dataset.pooling import pool_folds
from cvn_assets.dataset.walk_forward import MIN_SPLIT_ROWS, Window, window_of
from cvn_assets.errors import InputError, TrainingError
from cvn_assets.forensics.diagnosis import diagnose
from cvn_assets.forensics.results import InvariantVerdict
from cvn_assets.live.inputs import LiveInputs
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.models.training.booster_fit import BoosterFit
from cvn_assets.models.training.boosting import TrainingData, fit_booster
from cvn_assets.pipeline.capturing import PROVENANCE_FILE, Cut, cut_fold, fold_file_name
from cvn_assets.pipeline.code_version import code_version, library_version
from cvn_assets.pipeline.names import CANDLES
from cvn_assets.pipeline.stage import Given
from cvn_assets.settings.calendar import WalkForward
from cvn_assets.settings.training import Recipe
from cvn_assets.store.artefacts import Artefact, Output
from cvn_assets.store.fingerprints import digest, fingerprint
from cvn_assets.store.home import Cell


class NoFoldError(InputError):
    """The crypto's candles do not cover the windows. Like a cell that cannot exist, that is no fault."""


def window_ending(calendar: WalkForward, end: pd.Timestamp) -> Window:
    """The calendar's train and val lengths, and no test window."""
    train_start, val_start, val_end, _ = window_of(calendar, 1)
    return end - (val_end - train_start), end - (val_end - val_start), end, end


def refuse_future_bars(inputs: LiveInputs, cryptos: Iterable[str]) -> None:
    if why := next(filter(None, map(inputs.why_in_future, cryptos)), None):
        raise InputError(why)


class RefitRows(ABC):
    """A fold, with its verdict and its trees. Both are kept in the store, so no refit makes them twice."""

    def __init__(self, inputs: LiveInputs, recipe: Recipe, key: str) -> None:
        """`key` changes whenever the fold may, so the fold is cut only when something is made from it."""
        self.inputs, self.recipe, self.key = inputs, recipe, key

    @cached_property
    def fold(self) -> Fold:
        return self._cut()

    @cached_property
    def verdict(self) -> InvariantVerdict:
        limits = self.inputs.settings.forensics

        def examine() -> Output:
            verdict = diagnose(self.fold, **limits.model_dump())
            return Output({"verdict.json": verdict.model_dump_json().encode()})

        made_from = fingerprint(code_version(diagnose), limits, self.key)
        return InvariantVerdict.model_validate_json(self._kept(made_from, examine).read())

    @property
    def is_cleared(self) -> bool:
        return self.verdict.status == "NO_DIVERGENCE"

    @property
    def fit_key(self) -> str:
        learner = library_version(self.recipe.learner)
        return fingerprint(code_version(fit_booster), learner, self.recipe.boosting, self.key)

    @cached_property
    def fit(self) -> BoosterFit:
        def boost() -> Output:
            try:
                return Output({"refit.fit": fit_booster(TrainingData(self.fold), self.recipe).to_bytes()})
            except TrainingError as error:
                # A pool's would otherwise be tried again for each of its cryptos.
                return Output({}, blocks=str(error))

        if (stored := self._kept(self.fit_key, boost)).blocks:
            raise TrainingError(stored.blocks)
        return BoosterFit.from_bytes(stored.read())

    @abstractmethod
    def _cut(self) -> Fold: ...

    def _kept(self, made_from: str, make: Callable[[], Output]) -> Artefact:
        store = self.inputs.home.store
        return store.find(made_from) or store.put(made_from, make())


class CryptoRows(RefitRows):
    def __init__(self, inputs: LiveInputs, recipe: Recipe, crypto: str, window: Window) -> None:
        self.crypto, self.window = crypto, window
        self._candles, self._context = inputs.candles(crypto), inputs.context(crypto, recipe)
        _require_coverage(History.of(self._candles), window, recipe.label.horizon_bars)
        self._others: dict[str, pd.DataFrame] = {}
        added = added_features(self._candles, recipe.features, self._context.noting(self._others))
        refuse_future_bars(inputs, [*recipe.features.market, *self._others])
        self._added = fingerprint(without_paths(recipe.features), _digest_of(added))
        made_from = crypto, window, recipe.label, _digest_of(self._candles), self._added
        super().__init__(inputs, recipe, fingerprint(code_version(cut_fold), made_from))

    def _cut(self) -> Fold:
        return fold_from_bytes(self._capture[fold_file_name(self._cell)])

    @property
    def provenance(self) -> Provenance:
        return Provenance.model_validate_json(self._capture[PROVENANCE_FILE])

    @cached_property
    def _capture(self) -> Mapping[str, bytes]:
        """By the study's own stage, after its tests for features that look ahead."""
        candles, features = self._candles, self.recipe.features
        for name, other in self._others.items():
            check_clock(candles, self.crypto, other, name, [])
        if features.extra:
            refuse_look_ahead(candles, features.extra, self._context)
        stored = self._kept(
            fingerprint(CANDLES, _digest_of(candles)),
            lambda: Output({"candles.parquet": candles.to_parquet()}),
        )
        cut = Cut(self.window, features, lambda: self._context, self._added, [])
        return cut_fold(Given(self._cell, {CANDLES: stored}, cut), self.recipe.label).files

    @property
    def _cell(self) -> Cell:
        """The calendar's folds count from 1."""
        return Cell(self.crypto, 0)


class PoolRows(RefitRows):
    """Those of several cryptos, which share their window."""

    def __init__(self, inputs: LiveInputs, recipe: Recipe, members: Mapping[str, CryptoRows]) -> None:
        key = fingerprint(code_version(pool_folds), [rows.key for rows in members.values()])
        super().__init__(inputs, recipe, key)
        self.members = members

    def _cut(self) -> Fold:
        return pool_folds({crypto: rows.fold for crypto, rows in self.members.items()})


def _require_coverage(history: History, window: Window, horizon_bars: int) -> None:
    """The rows that a cell of the study needs."""
    train_start, val_start, end, _ = window
    if history.end - val_start < end - history.end:
        raise NoFoldError(
            f"its candles end at {history.end:%F %R}, and miss most of the pool's val window, which ends at"
            f" {end:%F %R}; update them, or list it under data.exclude"
        )
    half_of_train = ((val_start - train_start) // history.step - horizon_bars + 1) // 2
    for name, start, stop, needed in (
        ("train", train_start, val_start, max(MIN_SPLIT_ROWS, min(half_of_train, AMPLE_TRAIN_ROWS))),
        ("val", val_start, end, MIN_SPLIT_ROWS),
    ):
        if (rows := history.rows_in(start, stop, horizon_bars)) < needed:
            raise NoFoldError(
                f"its candles give {rows:,} rows in the {name} window, from {start:%F} to {stop:%F},"
                f" and a model needs {needed:,}"
            )


def _digest_of(table: pd.DataFrame) -> str:
    times = table.index.to_numpy("datetime64[ns]")
    return fingerprint(list(table.columns), digest(times.tobytes()), digest(table.to_numpy().tobytes()))
