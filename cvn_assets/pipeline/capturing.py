"""A cell's captured fold. Later stages are keyed by its content, so a resaved source file redoes nothing."""

from pathlib import Path

from cvn_assets.dataset.fold import Fold
from cvn_assets.dataset.fold_table import fold_from_bytes, fold_to_bytes
from cvn_assets.errors import InputError, StaleError
from cvn_assets.pipeline.last_value import LastValue
from cvn_assets.pipeline.study import Study
from cvn_assets.store.artefact import Artefact, Made
from cvn_assets.store.home import Cell, key_of

_FOLD = LastValue[Fold]()


def expected_fold(study: Study, cell: Cell) -> Artefact:
    """The capture that today's data and settings call for, whether or not it is stored."""
    if cell not in study.source.cells:
        raise InputError(f"{cell} is not in {study.source.description}")
    return Artefact(_path(study, cell), study.source.fingerprint(cell))


def capture_fold(study: Study, cell: Cell) -> Made:
    return expected_fold(study, cell).ensure(lambda: fold_to_bytes(study.source.fold(cell)))


def stored_fold(study: Study, cell: Cell) -> Artefact:
    """The last capture, even if its source has since changed or gone."""
    if stored := Artefact.found_at(_path(study, cell)):
        return stored
    raise StaleError(f"{cell} has no whole captured fold; materialise captured_fold first")


def load_fold(stored: Artefact) -> Fold:
    return _FOLD.get(stored.record.sha256, lambda: fold_from_bytes(stored.read()))


def _path(study: Study, cell: Cell) -> Path:
    return study.home.cell(cell) / f"captured-fold-{key_of(cell.crypto)}-{cell.fold}.parquet"
