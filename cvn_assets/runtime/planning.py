"""Which assets still have to be materialised: those that are not stored, or that Dagster has not recorded."""

from collections.abc import Collection, Sequence
from typing import TypeVar

import dagster as dg

from cvn_assets.defs.partitions import partition_key
from cvn_assets.pipeline.stage import Stage
from cvn_assets.pipeline.study import Study
from cvn_assets.store.home import Partition

_Part = TypeVar("_Part", bound=Partition)
_VERSION_TAGS = ("dagster/code_version", "dagster/data_version")


def plan(
    instance: dg.DagsterInstance, study: Study, stages: Sequence[Stage], partitions: Sequence[_Part]
) -> dict[_Part, list[str]]:
    """The stages to run for each partition that has any.

    A kill, a new database, a what-if run or a return to earlier settings can each leave stored work that
    Dagster does not show. Running it again only records it.
    """
    due: dict[_Part, list[str]] = {}
    for stage in stages:
        found = {part: study.find(stage.name, part) for part in partitions}
        recorded = _latest_versions(instance, stage, [partition_key(part) for part in found if found[part]])
        for partition, artefact in found.items():
            if artefact:
                is_due = recorded.get(partition_key(partition)) != (stage.version, artefact.digest)
            else:
                is_due = study.status(stage.name, partition).state != "blocked"
            if is_due:
                due.setdefault(partition, []).append(stage.name)
    return {partition: due[partition] for partition in partitions if partition in due}


def _latest_versions(
    instance: dg.DagsterInstance, stage: Stage, keys: Collection[str | None]
) -> dict[str | None, tuple[str | None, ...]]:
    """The code and data versions of each partition's last materialisation."""
    versions: dict[str | None, tuple[str | None, ...]] = {}
    while lacking := [key for key in keys if key not in versions]:
        wanted = dg.AssetRecordsFilter(
            dg.AssetKey(stage.name), asset_partitions=list(filter(None, lacking)) or None
        )
        known = len(versions)
        for record in instance.fetch_materializations(wanted, limit=len(lacking)).records:
            tags = (record.asset_materialization and record.asset_materialization.tags) or {}
            versions.setdefault(record.partition_key, tuple(map(tags.get, _VERSION_TAGS)))
        if len(versions) == known:
            break
    return versions
