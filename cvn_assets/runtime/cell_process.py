"""A process of `cvn run`'s pool, which executes one run after another."""

import os
import signal
from functools import cache

import dagster as dg

from cvn_assets.defs.jobs import CELL_JOB, POOL_JOB, PROOF_JOB
from cvn_assets.defs.partitions import partition_key
from cvn_assets.defs.step import REUSED
from cvn_assets.errors import CvnError
from cvn_assets.events import logger
from cvn_assets.runtime.alerts import failure_reason
from cvn_assets.runtime.launching import Launcher
from cvn_assets.runtime.own_process import tune_own_process
from cvn_assets.runtime.processes import settle_in
from cvn_assets.store.database import plain_database_errors
from cvn_assets.store.home import Cell, Home, Pool


def start(log_level: int, environment: dict[str, str]) -> None:
    # Dagster would take Ctrl-C for a failure of the run. The command stops this process, and cancels it.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    logger.setLevel(log_level)
    os.environ.update(environment)
    tune_own_process()
    settle_in()


@plain_database_errors()
def run_assets(
    home: Home, batch: str, partition: Cell | Pool, assets: list[str], on_workers: bool
) -> list[str]:
    """Returns those that had to be computed."""
    launcher = _launcher(home, batch)
    launch = launcher.run_on_workers if on_workers else launcher.run_here
    result = launch(
        CELL_JOB if isinstance(partition, Cell) else POOL_JOB, str(partition_key(partition)), assets
    )
    made = {
        event.materialization.asset_key.to_user_string(): event.materialization.metadata[REUSED].value
        for event in result.get_asset_materialization_events()
    }
    return [name for name, is_reused in made.items() if not is_reused]


@plain_database_errors()
def run_job(home: Home, batch: str, job: str, partition: str | None) -> None:
    """One that comes before or after the cells."""
    result = _launcher(home, batch).run_here(job, partition)
    # Without the proof, folds can still be checked. Each cell then says why it has no models.
    if job != PROOF_JOB:
        for failure in result.get_step_failure_events():
            raise CvnError(f"{failure.step_key} failed: {failure_reason(failure)}")


@cache
def _launcher(home: Home, batch: str) -> Launcher:
    return Launcher(home, dg.DagsterInstance.get(), batch)
