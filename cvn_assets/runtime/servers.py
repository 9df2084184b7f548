"""Dagster's web UI, its daemon and a Celery worker, each on a home."""

import logging
import os
import socket
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import dagster as dg
import uvicorn
from joblib import cpu_count

from cvn_assets.defs.partitions import sync_partitions
from cvn_assets.errors import CvnError, InputError
from cvn_assets.events import log_event
from cvn_assets.pipeline.adopting import resume
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.dagster_internals import (
    Workspace,
    open_workspace,
    running_daemon,
    web_app,
)
from cvn_assets.runtime.instance import open_instance
from cvn_assets.runtime.notices import alert_targets
from cvn_assets.runtime.process_group import run_in_group
from cvn_assets.runtime.processes import ONE_THREAD, start_importing
from cvn_assets.runtime.report_routes import report_routes
from cvn_assets.runtime.ui_address import remember_ui
from cvn_assets.runtime.warm_launcher import RUN_ENDED
from cvn_assets.runtime.workers import work
from cvn_assets.store.fingerprints import file_digest
from cvn_assets.store.home import Home

_LOCATION = "cvn_assets.definitions"
# Dagster imports from its working directory, where a script of the user's could hide a library.
_WORKING_DIRECTORY = sysconfig.get_path("purelib")
_WATCH_SECONDS = 2

_HealthCheck = Callable[[], None]
"""Raises if a part of the server has stopped."""


def serve_ui(study: Study, host: str, port: int, workers: int | None, *, with_daemon: bool) -> int:
    _require_free(host, port)
    alert_targets()  # A mistyped target is better found now than when there is something to report.
    with open_instance(study.home, workers) as instance, suppress(InputError):
        # The UI is where broken data is looked into, so it starts all the same.
        sync_partitions(instance, study.source)
    remember_ui(study.home, host, port)
    log_event("ui_starting", url=f"http://{host}:{port}", home=study.home.root)
    return run_in_group(partial(_serve, study.home, (host, port), with_daemon))


def serve_daemon(home: Home, workers: int | None) -> int:
    alert_targets()
    open_instance(home, workers).dispose()
    return run_in_group(partial(_serve, home, None, with_daemon=True))


def serve_worker(home: Home, workers: int | None) -> int:
    open_instance(home).dispose()
    os.environ.update(ONE_THREAD)
    work(home, workers or cpu_count())
    return 0


def _serve(home: Home, address: tuple[str, int] | None, with_daemon: bool) -> None:
    """The web server and the daemon share one code location, so they never differ on the graph."""
    if with_daemon:
        start_importing()
    loaded, checks = file_digest(home.settings_file), []
    with dg.DagsterInstance.get() as instance, ExitStack() as stack:
        workspace = stack.enter_context(open_workspace(instance, _LOCATION, _WORKING_DIRECTORY))
        stack.callback(instance.run_launcher.dispose)
        if with_daemon:
            checks.append(stack.enter_context(running_daemon(workspace, RUN_ENDED)).check_daemon_threads)
        if address:
            checks.append(stack.enter_context(_web_server(workspace, home, *address)))
        _follow_settings(home, workspace, loaded, checks)


def _follow_settings(home: Home, workspace: Workspace, loaded: str, checks: list[_HealthCheck]) -> None:
    complaint = ""
    while True:
        time.sleep(_WATCH_SECONDS)
        for check in checks:
            check()
        try:
            resume(home, None, None, None)
            complaint = ""
        except (CvnError, OSError) as error:
            if complaint != str(error):
                log_event("settings_not_applied", level=logging.WARNING, why=(complaint := str(error)))
        # The variants and the source shape the graph, and `cvn run` can change them at any time.
        if (stored := file_digest(home.settings_file)) != loaded or workspace.needs_code_server():
            workspace.reload_code_location(_LOCATION)
            loaded = stored


@contextmanager
def _web_server(workspace: Workspace, home: Home, host: str, port: int) -> Iterator[_HealthCheck]:
    app = web_app(workspace)
    # Ahead of Dagster's, whose last route takes every path.
    app.router.routes[:0] = report_routes(home)
    server = uvicorn.Server(uvicorn.Config(app, host, port, log_level="warning", timeout_graceful_shutdown=2))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield lambda: None if thread.is_alive() else sys.exit("error: the web server has stopped")
    finally:
        server.should_exit = True
        thread.join()


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}:{port} ({error.strerror}); choose another with --port"
        ) from None
