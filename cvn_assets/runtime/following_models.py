"""What the sensor does when a model, its candles or the clock have moved on."""

from datetime import UTC, datetime

import dagster as dg

from cvn_assets.defs.today.board import Board
from cvn_assets.defs.today.changes import due_cryptos, left_cryptos
from cvn_assets.defs.today.looking import GRACE, Look
from cvn_assets.defs.today.names import ASSETS, FETCH_JOB, REFIT_JOB, REFRESH_JOB, ROUND_JOB
from cvn_assets.runtime.activity import unfinished_runs
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.home import Home

_LONGEST_SETTLING_SECONDS = 60
_RETRY_SECONDS = 600


def follow_models(instance: dg.DagsterInstance, home: Home, cursor: str | None) -> dg.SensorResult:
    """One run serves every crypto. Only files and the clock ask for it, so no run can cause another."""
    now = datetime.now(UTC)
    if any(_will_record(record, now) for record in unfinished_runs(instance)):
        return dg.SensorResult(skip_reason="Waiting for a run that shows the models.")
    look, board = Look(home, now), Board.load(instance)
    due = sorted({*due_cryptos(instance, look, board), *left_cryptos(look, board)})
    if not due:
        return dg.SensorResult(
            skip_reason="Nothing has changed." if look.cryptos else "No crypto has a model.", cursor="-"
        )
    before = [seen and (seen.run_id, look.lateness(seen.next_close)) for seen in map(board.seen.get, due)]
    # Dagster starts one run for a key, so one that crashed or was cancelled is not repeated at each tick.
    key = fingerprint(due, list(map(look.inputs, due)), before, now.timestamp() // _RETRY_SECONDS)
    last_key, _, since = (cursor or "").partition(" ")
    since = since or str(now.timestamp())
    # A tool writes one file after another, and a refit one model after another.
    if key != last_key and now.timestamp() - float(since) < _LONGEST_SETTLING_SECONDS:
        return dg.SensorResult(skip_reason="Waiting for the changes to settle.", cursor=f"{key} {since}")
    return dg.SensorResult([dg.RunRequest(key)], cursor=key)


def _will_record(record: dg.RunRecord, now: datetime) -> bool:
    """A long round must not hide that the candles have gone stale meanwhile."""
    run = record.dagster_run
    assets = {key.to_user_string() for key in run.asset_selection or ()}
    if run.job_name in (ROUND_JOB, FETCH_JOB):
        return now - record.create_timestamp < GRACE
    return run.job_name in (REFRESH_JOB, REFIT_JOB) or not assets.isdisjoint(ASSETS)
