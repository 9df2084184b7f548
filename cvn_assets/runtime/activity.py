"""Whether Dagster has work under way."""

from collections.abc import Sequence

import dagster as dg

from cvn_assets.defs.partitions import PARTITION_TAG
from cvn_assets.runtime.recovery import BATCH_TAG, UNFINISHED

BACKFILL_TAG = "dagster/backfill"
GROUP_TAG = "cvn/group"
"""Marks runs that were started together without being a backfill."""
GROUP_VARIABLE = "CVN_RUN_GROUP"
"""Gives a `cvn run` the group of the run that started it."""


def active_backfills(instance: dg.DagsterInstance) -> set[str]:
    """Between its runs a backfill has none in progress, so it is asked directly."""
    recent = instance.get_backfills(limit=50)
    return {
        backfill.backfill_id for backfill in recent if backfill.status.value in ("REQUESTED", "CANCELING")
    }


def runs_under_way(instance: dg.DagsterInstance) -> dict[str, str | None]:
    """The partition of each run that is unfinished, or whose backfill or group is, by the run's id."""
    runs = list(instance.get_runs(dg.RunsFilter(statuses=UNFINISHED)))
    groups = {tag: {run.tags[tag] for run in runs if tag in run.tags} for tag in (GROUP_TAG, BATCH_TAG)}
    for tag, names in {**groups, BACKFILL_TAG: active_backfills(instance)}.items():
        runs += instance.get_runs(dg.RunsFilter(tags={tag: list(names)})) if names else []
    return {run.run_id: run.tags.get(PARTITION_TAG) or None for run in runs}


def unfinished_runs(instance: dg.DagsterInstance) -> Sequence[dg.RunRecord]:
    return instance.get_run_records(dg.RunsFilter(statuses=UNFINISHED))


def is_busy(instance: dg.DagsterInstance) -> bool:
    return bool(instance.get_runs(dg.RunsFilter(statuses=UNFINISHED), limit=1) or active_backfills(instance))
