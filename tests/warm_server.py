"""A process that does `cvn`'s imports once, and forks a command for each request from `tests.warm`.

It never runs a command itself, so each starts with empty caches and has read no study.
"""

import atexit
import gc
import multiprocessing.forkserver
import multiprocessing.resource_tracker
import os
import runpy
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module
from itertools import pairwise
from multiprocessing.connection import Connection
from pathlib import Path
from unittest import mock

import sqlalchemy

from cvn_assets.garbage import collect_garbage_seldom

IMPORTS = (
    "cvn_assets.runtime.warm_up",
    "cvn_assets.cli.main",
    "cvn_assets.cli.run_output",
    "cvn_assets.runtime.runner",
    "cvn_assets.pipeline.single_model",
    "sympy",
)


def serve(requests):
    collect_garbage_seldom()
    for module in IMPORTS:
        import_module(module)
    keep_sqlite_engines()
    gc.freeze()
    while True:
        _, descriptors, _, _ = socket.recv_fds(requests, 1, 3)
        if not descriptors:
            return
        in_a_fork(supervise, *descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        reap()


def keep_sqlite_engines():
    """Dagster builds one for each query, which is a fifth of a small run. An engine holds no connection."""
    engines = {}

    def create_engine(url, **options):
        if (key := repr((url, options))) not in engines:
            engines[key] = sqlalchemy.create_engine(url, **options)
        return engines[key]

    for storage in ("event_log.sqlite.sqlite_event_log", "runs.sqlite.sqlite_run_storage"):
        import_module(f"dagster._core.storage.{storage}").create_engine = create_engine


def reap():
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def in_a_fork(function, *arguments):
    """The new process ends as Python does, but for freeing its modules one by one."""
    if pid := os.fork():
        return pid
    code = 0
    try:
        function(*arguments)
    except SystemExit as request:
        if isinstance(request.code, int | None):
            code = request.code or 0
        else:
            code = 1
            print(request.code, file=sys.stderr)
    except BaseException:
        code = 1
        sys.excepthook(*sys.exc_info())
    try:
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(code)


def supervise(descriptor, *streams):
    """Only a process's parent can learn how it ended."""
    test = Connection(descriptor)
    pid = in_a_fork(run_command, test, streams)
    for stream in streams:
        os.close(stream)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(OSError):
        test.send(code)
    os._exit(0)


def run_command(test, streams):
    sys.argv, folder, environment, new_session = test.recv()
    if new_session:
        os.setsid()
    test.send(os.getpid())
    test.close()
    for standard, stream in enumerate((os.open(os.devnull, os.O_RDONLY), *streams)):
        os.dup2(stream, standard)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    sys.modules["numpy"].random.seed()
    if sys.argv[1:2] == ["run"]:
        fork_the_pools_server()
    runpy.run_path(sys.argv[0], run_name="__main__")


def fork_the_pools_server():
    """`cvn run` would start it as a new Python. Forked before the command begins, it knows as little."""
    from cvn_assets.runtime.processes import start_importing

    def fork(_, command, descriptors):
        return in_a_fork(run_code, command[-1], descriptors)

    multiprocessing.resource_tracker.ensure_running()
    with mock.patch("multiprocessing.util.spawnv_passfds", fork), mock.patch.dict(os.environ):
        start_importing()


def run_code(code, descriptors):
    """As `python -c`, which would inherit no other descriptors."""
    for below, above in pairwise([2, *sorted(descriptors), os.sysconf("SC_OPEN_MAX")]):
        os.closerange(below + 1, above)
    multiprocessing.forkserver._forkserver.__init__()
    exec(code, {})


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        serve(socket.socket(fileno=0))
    os._exit(0)
