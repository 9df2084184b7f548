"""Forensics under other limits, or on an older capture. Its fingerprints keep such work apart."""

from collections.abc import Mapping

from cvn_assets.errors import StaleError
from cvn_assets.pipeline.capturing import fold_file_name
from cvn_assets.pipeline.names import FOLD
from cvn_assets.pipeline.study import Study
from cvn_assets.store.artefacts import Artefact
from cvn_assets.store.home import Cell, Pool, folder_of
from cvn_assets.store.latest_files import shown_object


def what_if(study: Study, cell: Cell | Pool, limits: Mapping[str, float], *, on_last_capture: bool) -> Study:
    """The study to examine `cell` in, which is `study` itself unless something differs."""
    changed = study.settings.forensics.changed(**limits)
    needs_last_capture = on_last_capture and not study.find(FOLD, cell)
    if changed == study.settings.forensics and not needs_last_capture:
        return study
    trial = Study(study.home, study.settings.model_copy(update={"forensics": changed}))
    if needs_last_capture and isinstance(cell, Cell):
        if not (stored := shown_object(study.home, folder_of(cell) + fold_file_name(cell))):
            raise StaleError(f"{cell} has no whole captured fold; materialise captured_fold first")
        trial.assume(FOLD, cell, Artefact(study.home.store, "", {fold_file_name(cell): stored}))
    return trial
