"""The launching side of a run whose steps go to Celery workers."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import dagster as dg

from cvn_assets.defs.failures import plain_failures
from cvn_assets.defs.jobs import STORED_CAPTURE_JOB
from cvn_assets.defs.partitions import PARTITION_TAG, partition_of
from cvn_assets.defs.today.names import STEP
from cvn_assets.pipeline.handover import offering
from cvn_assets.pipeline.preparing import prepare
from cvn_assets.pipeline.publishing import publish_partition
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.broker import broker_url, queue_executor
from cvn_assets.store.bucket import patiently
from cvn_assets.store.home import Cell, Home, Pool
from cvn_assets.store.leases import leased


def celery_executor(home: Home) -> dg.ExecutorDefinition:
    broker_url()  # A mistake in it should stop the definitions from loading, and not each run.

    @dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
    def on_workers(context: dg.InitExecutorContext) -> dg.Executor:
        """Runs each step on a Celery worker."""
        here = dg.in_process_executor
        assert here.executor_creation_fn
        settings = dg.InitExecutorContext(context.job, here, {"retries": {"enabled": {}}}, context.instance)
        return _OnWorkers(home, here.executor_creation_fn(settings))

    return on_workers


class _OnWorkers(dg.Executor):
    def __init__(self, home: Home, here: dg.Executor) -> None:
        self._home, self._here, self._queue = home, here, queue_executor()

    @property
    def retries(self) -> Any:
        return self._queue.retries

    def app_args(self) -> dict[str, Any]:
        """Celery's loop asks this of the run's executor."""
        return self._queue.app_args()

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        if STEP in execution_plan.step_keys_to_execute:
            # It reads the user's files, which workers lack.
            yield from self._here.execute(plan_context, execution_plan)
            return
        home, run = self._home, plan_context.dagster_run
        with (
            plain_failures(),
            patiently(),
            leased(home, "runs", run.run_id),
            _handing_over(home, run, execution_plan.step_keys_to_execute) if home.bucket else nullcontext(),
        ):
            yield from self._queue.execute(plan_context, execution_plan)


@contextmanager
def _handing_over(home: Home, run: dg.DagsterRun, steps: list[str]) -> Iterator[None]:
    study = Study(home)
    partition = partition_of(run.tags.get(PARTITION_TAG), study.stages_named(steps))
    on_last_capture = run.job_name == STORED_CAPTURE_JOB
    with offering(home, run.run_id, prepare(study, partition, on_last_capture=on_last_capture)):
        try:
            yield
        finally:
            # The workers have shown their work only in homes of their own.
            if isinstance(partition, Cell | Pool) and not on_last_capture:
                publish_partition(study.refreshed(), partition)
