"""Dagster's web UI, its daemon and a Celery worker, each on a home."""

import logging
import os
import signal
import socket
import subprocess
import sysconfig
from contextlib import suppress
from pathlib import Path

from joblib import cpu_count

from cvn_assets.defs.partitions import sync_partitions
from cvn_assets.errors import CvnError, InputError
from cvn_assets.events import log_event
from cvn_assets.pipeline.adopting import resume
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.instance import open_instance
from cvn_assets.runtime.notices import alert_targets
from cvn_assets.runtime.processes import ONE_THREAD
from cvn_assets.runtime.workers import work
from cvn_assets.store.fingerprints import file_digest
from cvn_assets.store.home import Home

_LOCATION = "cvn_assets.definitions"
# Dagster imports from its working directory, where a script of the user's could hide a library.
_CODE = ("--module-name", _LOCATION, "--working-directory", sysconfig.get_path("purelib"))
_WATCH_SECONDS = 2


def serve_ui(study: Study, host: str, port: int, workers: int | None, *, with_daemon: bool) -> int:
    _require_free(host, port)
    alert_targets()  # A mistyped target is better found now than when there is something to report.
    with open_instance(study.home, workers) as instance, suppress(InputError):
        # The UI is where broken data is looked into, so it starts all the same.
        sync_partitions(instance, study.source.cells)
    program = ("dagster", "dev") if with_daemon else ("dagster-webserver",)
    server = _start(*program, *_CODE, "--host", host, "--port", str(port), "--log-level", "warning")
    log_event("ui_starting", url=f"http://{host}:{port}", home=study.home.root)
    loaded, complaint = file_digest(study.home.settings_file), ""
    while True:
        with suppress(subprocess.TimeoutExpired):
            return server.wait(_WATCH_SECONDS)
        try:
            resume(study.home, None, None, None)
            complaint = ""
        except (CvnError, OSError) as error:
            if complaint != str(error):
                log_event("settings_not_applied", level=logging.WARNING, why=(complaint := str(error)))
        # The variants and the source shape the graph, and `cvn run` can change them at any time.
        if (stored := file_digest(study.home.settings_file)) != loaded and _reload(host, port):
            loaded = stored


def serve_daemon(home: Home, workers: int | None) -> int:
    alert_targets()
    open_instance(home, workers).dispose()
    return _start("dagster-daemon", "run", *_CODE, "--log-level", "warning").wait()


def serve_worker(home: Home, workers: int | None) -> int:
    open_instance(home).dispose()
    os.environ.update(ONE_THREAD)
    work(home, workers or cpu_count())
    return 0


def _start(program: str, *arguments: str) -> subprocess.Popen[bytes]:
    # Set before the child starts: one that is started with `&` would inherit an ignored SIGINT.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: server.send_signal(signal.SIGINT))
    # The advice to use `dg dev` is for this project, not for its users.
    environment = {"PYTHONWARNINGS": "ignore:Function `dev_command`", **os.environ, **ONE_THREAD}
    server = subprocess.Popen([Path(sysconfig.get_path("scripts"), program), *arguments], env=environment)
    return server


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}:{port} ({error.strerror}); choose another with --port"
        ) from None


def _reload(host: str, port: int) -> bool:
    from dagster_graphql import DagsterGraphQLClient, DagsterGraphQLClientError

    try:
        DagsterGraphQLClient(host, port).reload_repository_location(_LOCATION)
    except DagsterGraphQLClientError:
        return False
    return True
