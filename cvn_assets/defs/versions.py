"""The data version under which Dagster records where a stage stands."""

from cvn_assets.pipeline.study import Study
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.home import Partition

HOLE = "no-such-cell"
"""The version of a place in the grid that has no fold file, or too few candles."""
HOLE_METADATA = {
    "note": "This crypto has no file or too few candles for this fold, so there is nothing to make."
}


def data_version(study: Study, stage: str, partition: Partition) -> str | None:
    """Of the stage's result or failure, or of the earlier one that stops it. None while it is due."""
    status = study.status(stage, partition)
    outcome = status.artefact.digest if status.artefact else status.failure and status.failure.message
    return None if outcome is None else fingerprint(study.stages[status.stage].version, outcome)
