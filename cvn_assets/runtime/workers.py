"""Celery workers, which take the steps of runs from Redis."""

import json
import os
from collections.abc import Mapping
from contextlib import nullcontext
from datetime import timedelta
from typing import Any

import dagster as dg

from cvn_assets.errors import StorageError
from cvn_assets.pipeline.adopting import as_adopted
from cvn_assets.pipeline.handover import receiving
from cvn_assets.runtime.broker import BROKER_VARIABLE, celery_app
from cvn_assets.runtime.cancelling import interrupted_with_its_run
from cvn_assets.store.bucket import patiently
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.home import Home
from cvn_assets.store.leases import leased, leases

# A ping reaches only those that listen already, and a worker may be just starting.
_PING_SECONDS = (1, 2, 3)
_LONGEST_STEP = timedelta(days=30)


def require_workers() -> None:
    """Without a worker, runs would wait in silence."""
    app = celery_app()
    from kombu.exceptions import OperationalError

    try:
        answers = any(app.control.ping(timeout=seconds, limit=1) for seconds in _PING_SECONDS)
    except OperationalError as error:
        raise StorageError(f"the broker in {BROKER_VARIABLE} cannot be reached: {error}") from None
    if not answers:
        raise StorageError("no Celery worker answers; start one with `cvn serve worker`")


def work(home: Home, processes: int) -> None:
    """Take steps from the queue until stopped, each under a lease."""
    app = celery_app()
    from celery import Task
    from celery.exceptions import Ignore
    from dagster_celery.tasks import create_task

    class Step(Task):
        def __call__(self, execute_step_args_packed: dict[str, Any], executable_dict: dict[str, Any]) -> Any:
            with patiently(), leased(home, "tasks", self.request.id):
                # Redis hands out again any step that outlasts its visibility time-out.
                if not app.backend.client.set(f"cvn-started-{self.request.id}", 1, _LONGEST_STEP, nx=True):
                    raise Ignore
                step: Any = dg.deserialize_value(json.dumps(execute_step_args_packed))
                with (
                    receiving(home, step.run_id) if home.bucket else nullcontext(),
                    interrupted_with_its_run(step.run_id),
                ):
                    return self.run(execute_step_args_packed, _for_present_settings(home, executable_dict))

    create_task(app, base=Step, shared=False)
    name = f"cvn-{os.getpid()}@%h"
    app.worker_main(["worker", "--loglevel=WARNING", f"--hostname={name}", f"--concurrency={processes}"])


def give_up_lost_tasks(home: Home) -> None:
    """A run waits for each of its tasks, and nothing else tells it that one died with its worker."""
    for lease in leases(home, "tasks"):
        if lease.is_broken:
            celery_app().backend.mark_as_revoked(lease.work_id, "the worker that ran this step was lost")
        if lease.is_broken or lease.is_freed:
            lease.forget()


def _for_present_settings(home: Home, job: Mapping[str, Any]) -> dict[str, Any]:
    """Dagster keeps the last job that it built until it is asked for another, and settings shape the job."""
    context = {"cvn_settings": fingerprint(as_adopted(home).settings)}
    return {**job, "repository": {**job["repository"], "container_context": context}}
