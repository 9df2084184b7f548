"""Starting `cvn` without paying for its imports, which cost more than most commands' work.

The command is still a process of its own, with its own folder, environment, streams and exit code. It is
forked from `warm_server.py`. Where that could make a difference it is started cold, as a user starts it.
"""

import atexit
import inspect
import os
import re
import socket
import subprocess
import sys
import threading
from functools import cache, partial
from multiprocessing import Pipe
from pathlib import Path

from cvn_assets.runtime.processes import ONE_THREAD

CVN = Path(sys.executable).with_name("cvn")
_READ_AT_START_UP = re.compile(r"PYTHON(?!SAFEPATH).*|LANG|LC_.*|TZ|TMPDIR|.*_NUM_THREADS")
_FIRST_ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("CVN_")}


def start_cvn(*arguments, cwd, env, cold=False, **options):
    """A `Popen` that reads text from pipes, unless `options` say otherwise."""
    is_forkable = options.keys() <= {"stdout", "stderr", "start_new_session"} and _starts_alike(env)
    start = partial(Forked, _server()) if is_forkable and not cold else subprocess.Popen
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return start([str(CVN), *map(str, arguments)], cwd=cwd, env=env, text=True, **options)


def _starts_alike(environment):
    changed = (environment.items() ^ _FIRST_ENVIRONMENT.items()) - ONE_THREAD.items()
    return not any(_READ_AT_START_UP.fullmatch(name) for name, _ in changed)


class Forked(subprocess.Popen):
    """The process is not a child of this one, so its id and exit code come through a connection."""

    def __init__(self, server, *arguments, **options):
        self._server, self._reading = server, threading.Lock()
        super().__init__(*arguments, **options)

    def _execute_child(self, *arguments):
        given = inspect.signature(super()._execute_child).bind(*arguments).arguments
        self._news, theirs = Pipe()
        with theirs:
            socket.send_fds(self._server, [b"!"], [theirs.fileno(), given["c2pwrite"], given["errwrite"]])
        self._close_pipe_fds(
            *(given[pipe + end] for pipe in ("p2c", "c2p", "err") for end in ("read", "write"))
        )
        self._news.send((self.args, given["cwd"], dict(given["env"]), given["start_new_session"]))
        self.pid = self._news.recv()

    def poll(self, timeout=0):
        if self.returncode is None and self._news.poll(timeout):
            with self._reading:
                if self.returncode is None:
                    self.returncode = self._news.recv()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode


@cache
def _server():
    """It ends when this process does."""
    ours, theirs = socket.socketpair()
    with theirs:
        command, root = [sys.executable, "-m", "tests.warm_server"], Path(__file__).parents[1]
        environment = _FIRST_ENVIRONMENT | ONE_THREAD | {"PYTHONSAFEPATH": ""}
        server = subprocess.Popen(command, stdin=theirs, cwd=root, env=environment)
    atexit.register(server.wait)
    atexit.register(ours.shutdown, socket.SHUT_WR)
    return ours
