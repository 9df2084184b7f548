"""A stage's value for users' own code, which is never given stale or unfinished work."""

from typing import Any

from cvn_assets.errors import StaleError
from cvn_assets.pipeline.cell_status import cell_statuses
from cvn_assets.pipeline.study import Study
from cvn_assets.store.home import Partition


def load_current(study: Study, name: str, partition: Partition) -> Any:
    artefact, stage = study.require(name, partition), study.stages[name]
    if stage in study.roll_up and (due := sum(status.is_due for status in cell_statuses(study))):
        raise StaleError(f"{name} is not current, as {due} of the study's cells are due; run `cvn run` first")
    return stage.load(artefact)


def can_have(study: Study, name: str, partition: Partition) -> bool:
    """False where the partition is not in the study, or was blocked or failed before it had this value."""
    if not study.has(partition):
        return False
    artefact = study.find(name, partition)
    return bool(artefact.objects) if artefact else study.status(name, partition).state == "due"
