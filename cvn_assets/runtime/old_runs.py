"""Deleting old runs that only refreshed the signals. There is one for each bar."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
from dagster._core.storage.event_log import SqliteEventLogStorage

from cvn_assets.defs import asset_index
from cvn_assets.defs.today.board import Board
from cvn_assets.defs.today.names import ASSETS, FETCH_JOB, REFRESH_JOB
from cvn_assets.runtime.alert_ledger import KEEP_SECONDS

# An alert links to a failed run for as long as it may still be delivered.
KEPT_FOR = {
    dg.DagsterRunStatus.SUCCESS: timedelta(days=3),
    dg.DagsterRunStatus.FAILURE: timedelta(seconds=KEEP_SECONDS),
}
# A backlog must not hold up a signal.
_MOST_AT_ONCE = 20


def delete_old_refreshes(instance: dg.DagsterInstance) -> None:
    """A run stays while a partition, a check or a standing failure rests on it."""
    needed = {entry.run_id for entry in asset_index.entries(instance, ASSETS)}
    needed |= {finding.run_id for finding in Board.load(instance).findings if not finding.passed}
    now = datetime.now(UTC)
    old = [
        run_id
        for job in (REFRESH_JOB, FETCH_JOB)
        for status, age in KEPT_FOR.items()
        for run_id in instance.get_run_ids(
            dg.RunsFilter(job_name=job, statuses=[status], updated_before=now - age)
        )
        if run_id not in needed
    ]
    storage = instance.event_log_storage
    for run_id in old[:_MOST_AT_ONCE]:
        instance.delete_run(run_id)
        # Dagster empties a run's database, and leaves the file at its full size.
        if isinstance(storage, SqliteEventLogStorage):
            for suffix in ("", "-wal", "-shm"):
                Path(storage.path_for_shard(run_id) + suffix).unlink(missing_ok=True)
