"""A study as the history would hold it."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from cvn_assets.pipeline.deciding import load_outcome, study_fingerprint
from cvn_assets.pipeline.names import CANDLES, DECISION, FOLD
from cvn_assets.pipeline.stage import Scope
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.history import Manifest
from cvn_assets.store.home import Partition, folder_of

if TYPE_CHECKING:
    from cvn_assets.pipeline.study import Study


def files_of(study: "Study", scope: Scope, partitions: Iterable[Partition]) -> dict[str, str]:
    """The stored object behind each path of these partitions, for their work that is current."""
    return {
        folder_of(partition) + stage.branch.folder + name: stored
        for partition in partitions
        for stage in study.stages_in(scope)
        if (artefact := study.find(stage.name, partition))
        for name, stored in artefact.objects.items()
    }


def manifest_of(study: "Study", files: dict[str, str]) -> Manifest:
    outcome = load_outcome(study.require(DECISION))
    # The stages that make rows differ with the kind of data, which is no change of version.
    versions = {stage.code_version for stage in study.stages.values() if stage.kind not in (CANDLES, FOLD)}
    return Manifest(
        study=study_fingerprint(study),
        finished=datetime.now(UTC).replace(microsecond=0),
        decision=outcome.decision,
        summary=outcome.summary,
        settings=study.settings.model_dump(mode="json", exclude={"schedule"}),
        files=files,
        code=fingerprint(sorted(versions)),
    )
