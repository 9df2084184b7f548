"""Whether Dagster has work under way."""

import dagster as dg

from cvn_assets.runtime.recovery import UNFINISHED


def active_backfills(instance: dg.DagsterInstance) -> set[str]:
    """Between its runs a backfill has none in progress, so it is asked directly."""
    recent = instance.get_backfills(limit=50)
    return {
        backfill.backfill_id for backfill in recent if backfill.status.value in ("REQUESTED", "CANCELING")
    }


def is_busy(instance: dg.DagsterInstance) -> bool:
    return bool(instance.get_runs(dg.RunsFilter(statuses=UNFINISHED), limit=1) or active_backfills(instance))
