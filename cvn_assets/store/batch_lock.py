"""One `cvn run` at a time works on a home."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from filelock import FileLock, Timeout

from cvn_assets.events import log_event
from cvn_assets.store.home import Home

# Sensors hold the lock for moments, which is no reason to tell the user to wait.
_QUIET_WAIT_SECONDS = 2


@contextmanager
def sole_batch(home: Home) -> Iterator[None]:
    """Wait for any other `cvn run` to end, then keep the home until the block ends."""
    lock = FileLock(home.lock_file("run"))
    try:
        held = lock.acquire(_QUIET_WAIT_SECONDS)
    except Timeout:
        log_event("waiting_for_another_run", home=home.root)
        held = lock.acquire()
    with held:
        yield


@contextmanager
def between_batches(home: Home) -> Iterator[bool]:
    """Yield whether no `cvn run` is at work. If none is, none starts until the block ends."""
    try:
        held = FileLock(home.lock_file("run")).acquire(_QUIET_WAIT_SECONDS)
    except Timeout:
        held = None
    with held or nullcontext():
        yield held is not None
