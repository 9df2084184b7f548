"""The stage that pools a fold's cryptos. It takes only the cells that forensics has cleared."""

from typing import TYPE_CHECKING

import pandas as pd

from cvn_assets.dataset.fold import Fold, with_test_split
from cvn_assets.dataset.fold_table import fold_frame, fold_from_bytes
from cvn_assets.dataset.pooling import pool_folds
from cvn_assets.errors import InputError
from cvn_assets.pipeline.branches import Branch
from cvn_assets.pipeline.capturing import load_fold
from cvn_assets.pipeline.last_value import LastValue
from cvn_assets.pipeline.names import FOLD, VERDICT
from cvn_assets.pipeline.stage import Given, Origin
from cvn_assets.store.artefacts import Artefact, Output
from cvn_assets.store.home import Pool, key_of

if TYPE_CHECKING:
    from cvn_assets.pipeline.study import Study

_CRYPTOS = "cryptos"
_POOLED = LastValue[Fold]()


def cleared_cells(branch: Branch, study: "Study", pool: Pool) -> Origin | None:
    """Their captures, by crypto. None until forensics has had its say on every cell of the fold."""
    states = {cell: study.status(branch.name(VERDICT), cell).state for cell in study.cells_of(pool)}
    if "due" in states.values():
        return None
    captures = {
        cell.crypto: study.require(branch.name(FOLD), cell)
        for cell, state in states.items()
        if state == "done"
    }
    return Origin({crypto: capture.digest for crypto, capture in captures.items()}, captures)


def examine_cells(branch: Branch, study: "Study", pool: Pool) -> None:
    """A run of one cell needs the pooled model, and so the other cells' verdicts."""
    for cell in study.cells_of(pool):
        verdict = branch.name(VERDICT)
        if study.status(verdict, cell).state == "due":
            study.attempt(verdict, cell)


def gather(given: Given) -> Output:
    """The store keeps a file once, so holding the cells' own files takes no more space."""
    captures: dict[str, Artefact] = given.origin
    if not captures:
        return Output({}, blocks="no crypto of this fold has cleared forensics")
    files = {f"cryptos/{key_of(crypto)}.parquet": capture.read() for crypto, capture in captures.items()}
    try:
        _pooled(dict(zip(captures, files.values(), strict=True)))
    except InputError as error:
        return Output({}, blocks=str(error))
    return Output(files, {_CRYPTOS: list(captures)})


def load_rows(stored: Artefact) -> Fold:
    """The fold of a cell's capture, or of a pool's."""
    if _CRYPTOS not in stored.facts:
        return load_fold(stored)
    files = dict(zip(stored.facts[_CRYPTOS], stored.objects, strict=True))
    return _POOLED.get(
        stored.fingerprint, lambda: _pooled({crypto: stored.read(name) for crypto, name in files.items()})
    )


def load_rows_table(stored: Artefact) -> pd.DataFrame:
    return fold_frame(load_rows(stored))


def _pooled(files: dict[str, bytes]) -> Fold:
    return pool_folds(
        {crypto: with_test_split(fold_from_bytes(content)) for crypto, content in files.items()}
    )
