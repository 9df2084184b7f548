"""`cvn run`: brings a whole study up to date through Dagster, one run per cell that needs one."""

import logging
import os
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from typing import Any

import dagster as dg
from joblib import cpu_count

from cvn_assets.defs.jobs import CANDLES_JOB, PROOF_JOB, ROLLUP_JOB
from cvn_assets.defs.partitions import partition_key
from cvn_assets.errors import CvnError
from cvn_assets.events import log_event, logger
from cvn_assets.pipeline.cell_status import cell_statuses
from cvn_assets.pipeline.names import COMPARISON, DERIVATIVES, FOLD
from cvn_assets.pipeline.publishing import mark_report, publish_partition, publish_study, why_out_of_date
from cvn_assets.pipeline.stage import Stage
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime import cell_process
from cvn_assets.runtime.alerts import send_alerts
from cvn_assets.runtime.instance import open_instance
from cvn_assets.runtime.planning import in_rounds, plan
from cvn_assets.runtime.processes import process_pool
from cvn_assets.runtime.reconciling import reconcile
from cvn_assets.runtime.recovery import end_batch_runs, end_lost_runs
from cvn_assets.runtime.workers import require_workers
from cvn_assets.store.database import plain_database_errors
from cvn_assets.store.home import Cell, Pool

_WATCH_SECONDS = 2

Progress = Callable[[int, int], None]
"""Told how many runs are done, and of how many at most."""


def run_study(study: Study, workers: int | None, progress: Progress) -> tuple[Study, int]:
    """Call with the batch lock held.

    Returns the study as it stands afterwards, and how many cells could not reuse their checks and models.
    """
    with plain_database_errors(), open_instance(study.home) as instance:
        end_batch_runs(instance)
        try:
            return _Batch(study, instance, workers or cpu_count()).run(progress)
        except KeyboardInterrupt:
            end_batch_runs(instance, on_request=True)
            raise
        finally:
            end_batch_runs(instance)
            end_lost_runs(instance, study)
            send_alerts(instance, study)


class _Batch:
    """Every run is executed in a pool, so that Ctrl-C reaches this process and never Dagster."""

    def __init__(self, study: Study, instance: dg.DagsterInstance, workers: int) -> None:
        self.study, self.instance, self.workers = study, instance, workers
        self.name = uuid.uuid4().hex[:8]
        self.on_workers = study.settings.execution.executor == "celery"

    def run(self, progress: Progress) -> tuple[Study, int]:
        self.study.home.remove_abandoned_writes()
        reconcile(self.instance, self.study)
        self._run_upstream()
        rounds, computed = in_rounds(self.study), set[Cell]()
        # What a later round has to run is known only once the earlier ones are over.
        most = [self._due(stages) for stages in rounds]
        total, done = sum(map(len, most)), 0
        progress(done, total)
        if total:
            if self.on_workers:
                require_workers()
            with self._pool(total) as pool:
                for stages in rounds:
                    for partition, was_computed in self._run_all(pool, self._due(stages)):
                        cells = [partition] if isinstance(partition, Cell) else self.study.cells_of(partition)
                        computed.update(cells if was_computed else ())
                        progress(done := done + 1, total)
                    self.study = self.study.refreshed()
        end_batch_runs(self.instance)
        return self._roll_up(), len(computed)

    def _due(self, stages: list[Stage]) -> dict[Any, list[str]]:
        due = plan(self.instance, self.study, stages, self.study.partitions(stages[0].scope))
        # What an earlier round has just failed at would only fail again.
        return {
            partition: names
            for partition, names in due.items()
            if (status := self.study.status(names[0], partition)).state != "failed" or status.stage in names
        }

    def _run_upstream(self) -> None:
        study = self.study
        proof = plan(self.instance, study, [study.stages[DERIVATIVES]], [None])
        cryptos = plan(self.instance, study, study.stages_in("crypto"), study.source.cryptos)
        self._run_jobs(
            [(PROOF_JOB, None) for _ in proof] + [(CANDLES_JOB, partition_key(one)) for one in cryptos]
        )

    def _roll_up(self) -> Study:
        study = self.study.refreshed()
        reconcile(self.instance, study)
        cells = cell_statuses(study)
        # Folds that nobody can read are bad input, and no study.
        if all(status.is_unreadable for status in cells):
            for status in cells:
                publish_partition(study, status.cell)
            mark_report(study, "None of the fold files can be read.")
            return study
        if plan(self.instance, study, study.roll_up, [None]):
            self._run_jobs([(ROLLUP_JOB, None)])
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

    @contextmanager
    def _pool(self, runs: int) -> Iterator[ProcessPoolExecutor]:
        count = min(self.workers, runs)
        environment = {**os.environ, "OMP_NUM_THREADS": str(self.workers // count)}
        try:
            with process_pool(count, partial(cell_process.start, logger.level, environment)) as pool:
                yield pool
        except BrokenProcessPool:
            raise CvnError(
                "a worker process died, perhaps for want of memory; run again, with fewer --workers"
            ) from None

    def _run_jobs(self, jobs: list[tuple[str, str | None]]) -> None:
        if not jobs:
            return
        with self._pool(len(jobs)) as pool:
            runs = [pool.submit(cell_process.run_job, self.study.home, self.name, *job) for job in jobs]
            # A failure must not cut the others short, or they would be reported as lost.
            wait(runs)
            for run in runs:
                run.result()

    def _run_all(
        self, pool: ProcessPoolExecutor, due: dict[Cell | Pool, list[str]]
    ) -> Iterator[tuple[Cell | Pool, bool]]:
        """Each partition as its run ends, and whether a check or a model had to be computed for it."""
        run = partial(cell_process.run_assets, self.study.home, self.name)
        waiting = {pool.submit(run, part, assets, self.on_workers): part for part, assets in due.items()}
        while waiting:
            for finished in wait(waiting, _WATCH_SECONDS, FIRST_COMPLETED).done:
                partition = waiting.pop(finished)
                computed = self.study.stages_named(finished.result())
                log_event(
                    f"{type(partition).__name__.lower()}_finished", **partition._asdict(), left=len(waiting)
                )
                yield partition, any(stage.kind not in (FOLD, COMPARISON) for stage in computed)
            if self.on_workers:
                end_lost_runs(self.instance, self.study)
