"""Running steps on Celery workers, through the Redis server that `CVN_BROKER_URL` names."""

import os
import re
from contextlib import ExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING

import dagster as dg

from cvn_assets.errors import SettingsError, StorageError
from cvn_assets.store.home import Home
from cvn_assets.store.leases import leased, leases

if TYPE_CHECKING:
    from celery import Celery

_BROKER_VARIABLE = "CVN_BROKER_URL"
_PING_SECONDS = 3


def celery_executor() -> dg.ExecutorDefinition:
    _require_celery()
    from dagster_celery import celery_executor

    # By name, so that a password in the URL is never stored with a run.
    return celery_executor.configured(
        {"broker": {"env": _BROKER_VARIABLE}, "backend": {"env": _BROKER_VARIABLE}}
    )


def celery_app() -> "Celery":
    _require_celery()
    from dagster_celery.app import app

    url = os.environ[_BROKER_VARIABLE]
    app.conf.update(broker_url=url, result_backend=url, worker_prefetch_multiplier=1, task_acks_late=True)
    return app


def require_workers() -> None:
    """Without a worker, runs would wait in silence."""
    app = celery_app()
    from kombu.exceptions import OperationalError

    try:
        answers = app.control.ping(timeout=_PING_SECONDS, limit=1)
    except OperationalError as error:
        raise StorageError(f"the broker in {_BROKER_VARIABLE} cannot be reached: {error}") from None
    if not answers:
        raise StorageError("no Celery worker answers; start one with `cvn serve worker`")


def work(home: Home, processes: int) -> None:
    """Take steps from the queue until stopped, each under a lease."""
    app, running = celery_app(), ExitStack()
    from celery.signals import task_postrun, task_prerun

    task_prerun.connect(
        lambda task_id, **_: running.enter_context(leased(home, "tasks", task_id)), weak=False
    )
    task_postrun.connect(lambda **_: running.close(), weak=False)
    name = f"cvn-{os.getpid()}@%h"
    app.worker_main(["worker", "--loglevel=WARNING", f"--hostname={name}", f"--concurrency={processes}"])


def give_up_lost_tasks(home: Home) -> None:
    """A run waits for each of its tasks, and nothing else tells it that one died with its worker."""
    for lease in leases(home, "tasks"):
        if lease.is_broken:
            celery_app().backend.mark_as_revoked(lease.work_id, "the worker that ran this step was lost")
        if lease.is_broken or lease.path.suffix == ".freed":
            lease.path.unlink(missing_ok=True)


def _require_celery() -> None:
    if find_spec("dagster_celery") is None:
        raise SettingsError("Celery workers need the `celery` extra: install cvn_assets with [celery]")
    if missing := [name for name in ("CVN_DATABASE_URL", _BROKER_VARIABLE) if not os.environ.get(name)]:
        raise SettingsError(f"Celery workers share PostgreSQL and Redis: set {' and '.join(missing)}")
    # Celery's own complaint would quote the password.
    if not re.fullmatch(
        r"rediss?://([^/@?#]*@)?[\w.-]+(:\d{1,5})?(/\d*)?(\?[^@]*)?", os.environ[_BROKER_VARIABLE]
    ):
        raise SettingsError(
            f"{_BROKER_VARIABLE} must look like redis://:password@host:6379/0, any password percent-encoded"
        )
