"""The stages that make rows: a crypto's candles, and a cell's captured fold."""

from io import BytesIO
from typing import NamedTuple

import pandas as pd

from cvn_assets.dataset.fold import Fold
from cvn_assets.dataset.fold_table import fold_from_bytes, fold_to_bytes, read_fold
from cvn_assets.dataset.labelled_bars import LabelledBars
from cvn_assets.dataset.walk_forward import History, Window
from cvn_assets.errors import InputError
from cvn_assets.market.candles import read_candle_files
from cvn_assets.market.synthetic import synthetic_candles
from cvn_assets.models.model_file.extra_sample import ExtraSample
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.pipeline.last_value import LastValue
from cvn_assets.pipeline.names import CANDLES
from cvn_assets.pipeline.stage import Given
from cvn_assets.settings.dataset import Label
from cvn_assets.settings.market import Synthetic
from cvn_assets.store.artefacts import Artefact, Output
from cvn_assets.store.fingerprints import fingerprint, unchanged
from cvn_assets.store.home import Cell, key_of

PROVENANCE_FILE = "provenance.json"
_FOLD = LastValue[Fold]()
_LABELLED_BARS = LastValue[LabelledBars]()


class Cut(NamedTuple):
    """How a fold is cut from candles."""

    window: Window
    extra: str | None
    extra_values: str | None
    """A digest of what that function returns."""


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
    history = {name: str(value) for name, value in vars(History.of(candles)).items()}
    return Output({"candles.parquet": candles.to_parquet()}, {**history, "notes": notes})


def read_fold_file(given: Given, buy_class: str | None) -> Output:
    with unchanged(given.origin):
        fold = read_fold(*given.origin, buy_class=buy_class)
        return Output({fold_file_name(given.cell): fold_to_bytes(fold)})


def cut_fold(given: Given, label: Label) -> Output:
    (window, extra, extra_values), stored = given.origin, given.inputs[CANDLES]
    bars_key = fingerprint(stored.digest, label, extra_values)
    fold = _LABELLED_BARS.get(bars_key, lambda: LabelledBars(load_table(stored), label, extra)).fold(window)
    provenance = Provenance.of(fold, given.cell.crypto, label)
    if extra:
        candles = load_table(stored)
        sample = ExtraSample.of(candles[candles.index <= provenance.trained_until], extra)
        provenance = provenance.model_copy(update={"extra": sample})
    return Output(
        {
            fold_file_name(given.cell): fold_to_bytes(fold),
            PROVENANCE_FILE: provenance.model_dump_json().encode(),
        }
    )


def fold_file_name(cell: Cell) -> str:
    return f"captured-fold-{key_of(cell.crypto)}-{cell.fold}.parquet"


def load_fold(stored: Artefact) -> Fold:
    return _FOLD.get(stored.digest, lambda: fold_from_bytes(stored.read()))


def load_table(stored: Artefact) -> pd.DataFrame:
    return pd.read_parquet(BytesIO(stored.read()))
