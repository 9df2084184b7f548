"""Which assets still have to be materialised: those that are not stored, or that Dagster does not show."""

from collections.abc import Sequence
from typing import TypeVar

import dagster as dg

from cvn_assets.defs import asset_index
from cvn_assets.defs.inputs import INPUTS
from cvn_assets.defs.partitions import partition_key
from cvn_assets.defs.versions import data_version
from cvn_assets.pipeline.stage import Stage
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.reconciling import latest_inputs_version, latest_tags
from cvn_assets.store.home import Partition

_Part = TypeVar("_Part", bound=Partition)
_INPUTS_TAG = f"dagster/input_data_version/{INPUTS}"


def plan(
    instance: dg.DagsterInstance, study: Study, stages: Sequence[Stage], partitions: Sequence[_Part]
) -> dict[_Part, list[str]]:
    """The stages to run for each partition that has any. A stage that raised is tried again."""
    unshown = not_shown(instance, study, stages, partitions)
    due = {
        partition: [
            stage.name
            for stage in stages
            if stage.name in unshown.get(partition, ())
            or study.status(stage.name, partition).state in ("due", "failed")
        ]
        for partition in partitions
    }
    return {partition: names for partition, names in due.items() if names}


def in_rounds(study: Study) -> list[list[Stage]]:
    """The stages of cells and pools, in groups that each need all of the one before to be over."""
    per_cell, per_pool = study.stages_in("cell"), study.stages_in("pool")
    late = set().union(*(study.following(stage.name) for stage in per_pool))
    early = [stage for stage in per_cell if stage.name not in late]
    return list(filter(None, [early, per_pool, [stage for stage in per_cell if stage.name in late]]))


def not_shown(
    instance: dg.DagsterInstance, study: Study, stages: Sequence[Stage], partitions: Sequence[_Part]
) -> dict[_Part, list[str]]:
    """The stages whose result or failure is stored, though Dagster does not show it.

    A kill, a new database or a return to earlier settings can each leave such work. A run only records it.
    """
    shown: set[tuple[str, str | None, str | None]] = {
        (entry.asset, entry.partition, entry.version)
        for entry in asset_index.entries(instance, [stage.name for stage in stages])
    }
    shown |= {(one.name, None, _latest_version(instance, one)) for one in stages if one.scope == "study"}
    missing: dict[_Part, list[str]] = {}
    for partition in partitions:
        for stage in stages:
            version = data_version(study, stage.name, partition)
            is_its_own = version and study.status(stage.name, partition).stage == stage.name
            if is_its_own and (stage.name, partition_key(partition), version) not in shown:
                missing.setdefault(partition, []).append(stage.name)
    return missing


def _latest_version(instance: dg.DagsterInstance, stage: Stage) -> str | None:
    """Of an asset without partitions, unless Dagster shows it as unsynced."""
    tags = latest_tags(instance, stage.name)
    if _INPUTS_TAG in tags and tags[_INPUTS_TAG] != latest_inputs_version(instance):
        return None
    return tags.get(asset_index.DATA_VERSION_TAG)
