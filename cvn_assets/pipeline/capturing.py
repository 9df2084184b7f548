"""The stages that make rows: a crypto's candles, and a cell's captured fold."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from io import BytesIO
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvn_assets.dataset.context import Context
from cvn_assets.dataset.feature_choice import columns_of, sources_of, with_chosen_features, without_paths
from cvn_assets.dataset.feature_table import added_features, joined
from cvn_assets.dataset.features import build_features
from cvn_assets.dataset.fold import Fold
from cvn_assets.dataset.fold_table import fold_from_bytes, fold_to_bytes, read_fold
from cvn_assets.dataset.history import History
from cvn_assets.dataset.labelled_bars import LabelledBars
from cvn_assets.dataset.walk_forward import Window
from cvn_assets.errors import InputError
from cvn_assets.market.candles import read_candle_files
from cvn_assets.market.synthetic import synthetic_candles
from cvn_assets.models.model_file.extra_sample import ExtraSample
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.pipeline.last_value import LastValue
from cvn_assets.pipeline.names import CANDLES
from cvn_assets.pipeline.recent_tables import RECENT
from cvn_assets.pipeline.stage import Given
from cvn_assets.settings.dataset import Features, Label
from cvn_assets.settings.market import Synthetic
from cvn_assets.store.artefacts import Artefact, Output
from cvn_assets.store.fingerprints import fingerprint, unchanged
from cvn_assets.store.home import Cell, key_of

PROVENANCE_FILE = "provenance.json"
_NOTED_LOSS_OF_COVERAGE = 0.1
_FOLD = LastValue[Fold]()


class Cut(NamedTuple):
    """How a fold is cut from candles."""

    window: Window
    features: Features
    context: Callable[[], Context]
    """Reads the user's files."""
    values: str
    """A digest of the features that are added to the built-in ones."""
    notes: list[str]


def read_candles(given: Given) -> Output:
    notes: list[str] = []
    with unchanged(given.origin):
        try:
            return _candles_output(read_candle_files(list(given.origin), notes), notes)
        except InputError as error:
            return Output({}, blocks=str(error))


def invent_candles(given: Given, market: Synthetic) -> Output:
    return _candles_output(synthetic_candles(market, str(given.partition)), [])


def _candles_output(candles: pd.DataFrame, notes: list[str]) -> Output:
    return Output({"candles.parquet": candles.to_parquet()}, {**History.of(candles).facts, "notes": notes})


def read_fold_file(given: Given, buy_class: str | None, features: Features) -> Output:
    notes: list[str] = []
    with unchanged(given.origin):
        fold = with_chosen_features(read_fold(*given.origin, buy_class=buy_class), features, notes)
        return Output({fold_file_name(given.cell): fold_to_bytes(fold)}, {"notes": notes})


def cut_fold(given: Given, label: Label) -> Output:
    cut: Cut = given.origin
    stored, features = given.inputs[CANDLES], cut.features
    candles = recent_candles(stored)
    built_in = RECENT.get(fingerprint("built in", stored.digest), lambda: build_features(candles))
    added = RECENT.get(
        fingerprint("added", stored.digest, cut.values),
        lambda: added_features(candles, features, cut.context()),
    )
    fold = LabelledBars(candles, label, joined(built_in, added, features)).fold(cut.window)
    if (settings := without_paths(features)) != Features():
        fold = replace(fold, feature_settings=settings)
    provenance = Provenance.of(fold, given.cell.crypto, label)
    if features.extra:
        sample = ExtraSample.of(
            candles[candles.index <= provenance.trained_until], features.extra, cut.context()
        )
        provenance = provenance.model_copy(update={"extra": sample})
    files = {
        fold_file_name(given.cell): fold_to_bytes(fold),
        PROVENANCE_FILE: provenance.model_dump_json().encode(),
    }
    return Output(files, {"notes": [*cut.notes, *_test_coverage_notes(fold, features, given.cell)]})


def _test_coverage_notes(fold: Fold, features: Features, cell: Cell) -> Iterator[str]:
    """The checks never see the test rows. This rests on the fold alone, so later candles do not change it."""
    if fold.test is None or not (len(fold.train.label) and len(fold.test.label)):
        return
    for source in sources_of(features):
        columns = [fold.feature_names.index(name) for name in columns_of(source, fold.feature_names)]
        train, test = (np.isnan(part.features[:, columns]).mean(axis=0) for part in (fold.train, fold.test))
        if (test - train > _NOTED_LOSS_OF_COVERAGE).any():
            yield (
                f"Features of {source} are empty in {'most' if test.max() > 0.5 else 'many'} of the test rows"
                f" of fold {cell.fold}, more than in training, so those rows are judged without them."
                " Check that its data reaches the end of the candles."
            )


def recent_candles(stored: Artefact) -> pd.DataFrame:
    return RECENT.get(stored.digest, lambda: load_table(stored))


def fold_file_name(cell: Cell) -> str:
    return f"captured-fold-{key_of(cell.crypto)}-{cell.fold}.parquet"


def load_fold(stored: Artefact) -> Fold:
    return _FOLD.get(stored.digest, lambda: fold_from_bytes(stored.read()))


def load_table(stored: Artefact) -> pd.DataFrame:
    return pd.read_parquet(BytesIO(stored.read()))
