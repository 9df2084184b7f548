"""A process that does `cvn`'s imports once, and forks a command for each request from `tests.warm`.

It never runs a command itself, so each starts with empty caches and has read no study.
"""

import atexit
import fcntl
import gc
import multiprocessing.forkserver
import multiprocessing.resource_tracker
import multiprocessing.util
import os
import runpy
import signal
import socket
import sys
import threading
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import pairwise
from multiprocessing.connection import Connection
from pathlib import Path
from unittest import mock

import sqlalchemy

from cvn_assets.garbage import collect_garbage_seldom
from tests.warm import Forked

IMPORTS = (
    "cvn_assets.runtime.warm_up",
    "cvn_assets.cli.main",
    "cvn_assets.cli.run_output",
    "cvn_assets.runtime.runner",
    "cvn_assets.pipeline.single_model",
    "cvn_assets.runtime.servers",
    "dagster._cli",
    "dagster_webserver.app",
    "sympy",
)


def warm_up():
    collect_garbage_seldom()
    for module in IMPORTS:
        import_module(module)
    keep_sqlite_engines()
    gc.freeze()


def serve(requests):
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
    command, folder, environment, new_session = test.recv()
    if new_session:
        os.setsid()
    test.send(os.getpid())
    test.close()
    for standard, stream in enumerate((os.open(os.devnull, os.O_RDONLY), *streams)):
        os.dup2(stream, standard)
        os.close(stream)
    start_afresh(folder, environment)
    match command:
        case [_, "-m", module, *arguments]:
            sys.argv = [module, *arguments]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *arguments]:
            sys.argv, sys.path[0] = command, str(Path(script).parent)
            if arguments[:1] == ["run"]:
                fork_the_pools_server()
            elif arguments[:1] in (["ui"], ["serve"]):
                fork_the_groups_leader()
            runpy.run_path(script, run_name="__main__")


def start_afresh(folder, environment):
    """What a new Python and its imports would take from their surroundings."""
    os.chdir(folder or ".")
    os.environ.clear()
    os.environ.update(environment)
    sys.modules["numpy"].random.seed()
    sys.modules["cvn_assets.runtime"].tune_own_process()


# The commands start new Pythons of their own. Each is forked before the command begins, to know as little.


def fork_the_pools_server():
    from cvn_assets.runtime.processes import start_importing

    def fork(_, command, descriptors):
        return in_a_fork(run_code, command, descriptors)

    multiprocessing.resource_tracker.ensure_running()
    with mock.patch("multiprocessing.util.spawnv_passfds", fork), mock.patch.dict(os.environ):
        start_importing()


def fork_the_groups_leader():
    multiprocessing.resource_tracker.ensure_running()
    ours, theirs = socket.socketpair()
    pid, spawn = in_a_fork(await_the_lead, theirs), multiprocessing.util.spawnv_passfds
    theirs.close()

    def wake(_, command, descriptors):
        multiprocessing.util.spawnv_passfds = spawn
        socket.send_fds(ours, [b"!"], descriptors)
        with Connection(ours.detach()) as leader:
            leader.send((command, descriptors, dict(os.environ)))
        return pid

    multiprocessing.util.spawnv_passfds = wake


def await_the_lead(parent):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    close_all_but(parent.fileno())
    _, received, _, _ = socket.recv_fds(parent, 1, 16)
    if not received:
        return
    command, descriptors, environment = Connection(parent.detach()).recv()
    # Out of the way first, as the command names them by their numbers in the parent.
    moved = [fcntl.fcntl(each, fcntl.F_DUPFD, max(descriptors) + 1) for each in received]
    for each, number in zip(moved, descriptors, strict=True):
        os.dup2(each, number)
    start_afresh(None, environment)
    setsid = os.setsid

    def start_the_group():
        os.setsid = setsid
        setsid()
        fork_the_code_servers()
        fork_the_pools_server()

    os.setsid = start_the_group
    run_code(command, descriptors)


def fork_the_code_servers():
    """From a server like this one, in the leader's group."""
    ours, theirs = socket.socketpair()
    in_a_fork(lambda: (close_all_but(theirs.fileno()), serve(theirs)))
    theirs.close()
    import_module("dagster._grpc.server").open_ipc_subprocess = partial(Forked, ours, stdout=1, stderr=2)


def run_code(command, descriptors):
    """As `python -c`."""
    close_all_but(*descriptors)
    multiprocessing.forkserver._forkserver.__init__()
    code, *arguments = command[command.index("-c") + 1 :]
    sys.argv = ["-c", *arguments]
    exec(code, {})


def close_all_but(*descriptors):
    for below, above in pairwise([2, *sorted(descriptors), os.sysconf("SC_OPEN_MAX")]):
        os.closerange(below + 1, above)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        warm_up()
        serve(socket.socket(fileno=0))
    os._exit(0)
