"""`cvn run`: brings a whole study up to date through Dagster, one run per cell that needs one."""

import logging
import os
import uuid
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from functools import partial

import dagster as dg
from joblib import cpu_count

from cvn_assets.defs.jobs import CANDLES_JOB, PROOF_JOB, ROLLUP_JOB
from cvn_assets.defs.partitions import partition_key, sync_partitions
from cvn_assets.errors import CvnError
from cvn_assets.events import log_event, logger
from cvn_assets.pipeline.cell_status import cell_statuses
from cvn_assets.pipeline.names import DERIVATIVES
from cvn_assets.pipeline.publishing import mark_report, publish_cell, publish_study, why_out_of_date
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime import cell_process
from cvn_assets.runtime.alerts import failure_reason, send_alerts
from cvn_assets.runtime.instance import open_instance
from cvn_assets.runtime.launching import Launcher
from cvn_assets.runtime.planning import plan
from cvn_assets.runtime.processes import process_pool
from cvn_assets.runtime.recovery import end_batch_runs, end_lost_runs
from cvn_assets.runtime.workers import require_workers
from cvn_assets.store.database import plain_database_errors
from cvn_assets.store.home import Cell

_WATCH_SECONDS = 2

Progress = Callable[[int], None]
"""Told how many cells are done."""


def run_study(study: Study, workers: int | None, progress: Progress) -> tuple[Study, int]:
    """Call with the batch lock held.

    Returns the study as it stands afterwards, and how many cells could not reuse their checks and models.
    """
    with plain_database_errors(), open_instance(study.home) as instance:
        end_batch_runs(instance)
        try:
            return _Batch(study, instance).run(workers or cpu_count(), progress)
        except KeyboardInterrupt:
            end_batch_runs(instance, on_request=True)
            raise
        finally:
            end_batch_runs(instance)
            end_lost_runs(instance, study)
            send_alerts(instance, study)


class _Batch:
    def __init__(self, study: Study, instance: dg.DagsterInstance) -> None:
        self.study, self.instance = study, instance
        self.name = uuid.uuid4().hex[:8]
        self.launcher = Launcher(study.home, instance, self.name)
        self.on_workers = study.settings.execution.executor == "celery"

    def run(self, workers: int, progress: Progress) -> tuple[Study, int]:
        cells = self.study.source.cells
        self.study.home.remove_abandoned_writes()
        sync_partitions(self.instance, cells)
        self._run_upstream()
        due = plan(self.instance, self.study, self.study.stages_in("cell"), cells)
        progress(len(cells) - len(due))
        computed = 0
        if due:
            if self.on_workers:
                require_workers()
            count = min(workers, len(due))
            environment = {**os.environ, "OMP_NUM_THREADS": str(workers // count)}
            with process_pool(count, partial(cell_process.start, logger.level, environment)) as pool:
                computed = self._run_cells(pool, due, lambda left: progress(len(cells) - left))
        end_batch_runs(self.instance)
        return self._roll_up(), computed

    def _run_upstream(self) -> None:
        study = self.study
        if plan(self.instance, study, [study.stages[DERIVATIVES]], [None]):
            self.launcher.run_here(PROOF_JOB)
        for crypto in plan(self.instance, study, study.stages_in("crypto"), study.source.cryptos):
            _require_success(self.launcher.run_here(CANDLES_JOB, partition_key(crypto)))

    def _roll_up(self) -> Study:
        study = self.study.refreshed()
        cells = cell_statuses(study)
        # Folds that nobody can read are bad input, and no study.
        if all(status.is_unreadable for status in cells):
            for status in cells:
                publish_cell(study, status.cell)
            mark_report(study, "None of the fold files can be read.")
            return study
        if plan(self.instance, study, study.roll_up, [None]):
            _require_success(self.launcher.run_here(ROLLUP_JOB))
            study = study.refreshed()
        for stage in study.roll_up:
            # Stored already, unless a file has changed since the run began.
            study.make(stage.name)
        publish_study(study)
        if any(status.is_due for status in cell_statuses(study)):
            why = "a file changed during the run, or a worker was lost; run again"
            log_event("study_unfinished", level=logging.WARNING, why=why)
            if reason := why_out_of_date(study):
                mark_report(study, reason)
        return study

    def _run_cells(self, pool: ProcessPoolExecutor, due: dict[Cell, list[str]], report_left: Progress) -> int:
        waiting = {
            pool.submit(
                cell_process.run_cell, self.study.home, self.name, cell, assets, self.on_workers
            ): cell
            for cell, assets in due.items()
        }
        computed = 0
        while waiting:
            for finished in wait(waiting, _WATCH_SECONDS, FIRST_COMPLETED).done:
                cell = waiting.pop(finished)
                try:
                    computed += finished.result()
                except BrokenProcessPool:
                    raise CvnError(
                        "a worker process died, perhaps for want of memory; run again, with fewer --workers"
                    ) from None
                log_event("cell_finished", crypto=cell.crypto, fold=cell.fold, left=len(waiting))
                report_left(len(waiting))
            if self.on_workers:
                end_lost_runs(self.instance, self.study)
        return computed


def _require_success(result: dg.ExecuteInProcessResult) -> None:
    for failure in result.get_step_failure_events():
        raise CvnError(f"{failure.step_key} failed: {failure_reason(failure)}")
