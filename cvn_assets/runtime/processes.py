"""The pool of processes in which `cvn run` works on cells. Importing this does not import Dagster."""

import multiprocessing
import multiprocessing.forkserver
import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
"""Cells parallelise better than trees, so they go side by side, one to a core."""


def start_importing() -> None:
    """Have one process import the libraries, beside the caller's own work. The pool is forked from it."""
    # A safe path keeps a script of the user's, such as lightgbm.py, from being taken for the library.
    os.environ.update(ONE_THREAD, PYTHONSAFEPATH="1")
    multiprocessing.set_forkserver_preload(["cvn_assets.runtime.warm_up"])
    # Ctrl-C is the caller's to handle, and new processes inherit an ignored signal.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    multiprocessing.forkserver.ensure_running()
    signal.signal(signal.SIGINT, handler)


@contextmanager
def process_pool(count: int, start: Callable[[], None]) -> Iterator[ProcessPoolExecutor]:
    """However the block ends, no process of the pool outlives it."""
    start_importing()
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("forkserver"), start)
    try:
        yield pool
    finally:
        for process in multiprocessing.active_children():
            process.kill()
        pool.shutdown(cancel_futures=True)
