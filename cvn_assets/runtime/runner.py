"""`cvn run`: brings a whole study up to date through Dagster, one run per cell that needs one."""

import os
import uuid
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from functools import partial

import dagster as dg
from joblib import cpu_count

from cvn_assets.errors import CvnError
from cvn_assets.events import log_event, logger
from cvn_assets.pipeline.derivatives import proof_artefact
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime import cell_process
from cvn_assets.runtime.alerts import failure_reason, send_alerts
from cvn_assets.runtime.history import is_recorded, unrecorded_candles
from cvn_assets.runtime.instance import open_instance
from cvn_assets.runtime.jobs import CANDLES_JOB, PROOF_JOB, ROLLUP_JOB
from cvn_assets.runtime.launching import Launcher
from cvn_assets.runtime.partitions import sync_partitions
from cvn_assets.runtime.planning import assets_to_run
from cvn_assets.runtime.processes import process_pool
from cvn_assets.runtime.recovery import end_batch_runs, end_lost_runs
from cvn_assets.runtime.workers import require_workers
from cvn_assets.store.database import plain_database_errors
from cvn_assets.store.home import Cell

_WATCH_SECONDS = 2

Progress = Callable[[int], None]
"""Told how many cells are done."""


def run_study(study: Study, workers: int | None, progress: Progress) -> int:
    """Call with the batch lock held. Returns how many cells could not reuse their checks and models."""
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

    def run(self, workers: int, progress: Progress) -> int:
        cells = self.study.source.cells
        self.study.home.remove_abandoned_writes()
        sync_partitions(self.instance, cells)
        due = {cell: assets for cell in cells if (assets := assets_to_run(self.instance, self.study, cell))}
        progress(len(cells) - len(due))
        self._run_upstream()
        computed = 0
        if due:
            if self.on_workers:
                require_workers()
            count = min(workers, len(due))
            environment = {**os.environ, "OMP_NUM_THREADS": str(workers // count)}
            with process_pool(count, partial(cell_process.start, logger.level, environment)) as pool:
                computed = self._run_cells(pool, due, lambda left: progress(len(cells) - left))
        end_batch_runs(self.instance)
        _require_success(self.launcher.run_here(ROLLUP_JOB))
        return computed

    def _run_upstream(self) -> None:
        if not is_recorded(self.instance, "focal_derivatives", None, proof_artefact(self.study.home)):
            self.launcher.run_here(PROOF_JOB)
        for key in unrecorded_candles(self.instance, self.study.source):
            _require_success(self.launcher.run_here(CANDLES_JOB, key))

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
