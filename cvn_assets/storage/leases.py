"""Proof of life for running work: a file lock, which the system frees however its holder dies."""

import fcntl
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cvn_assets.storage.home import Home


@dataclass(frozen=True)
class Lease:
    path: Path
    run_id: str
    task_id: str
    """The Celery task that took it, if any."""
    is_held: bool
    is_broken: bool
    """Its holder died with it."""
    idle_seconds: float


@contextmanager
def leased(home: Home, run_id: str, task_id: str = "") -> Iterator[None]:
    """The file outlives the block, so that a run that never reports its end can still be found."""
    folder = home.root / "leases"
    folder.mkdir(exist_ok=True)
    path = folder / f"{run_id}.{task_id}.{uuid.uuid4().hex}.new"
    with path.open("wb") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        held = path.rename(path.with_suffix(".held"))
        try:
            yield
        finally:
            with suppress(FileNotFoundError):
                held.rename(path.with_suffix(".freed"))


def leases(home: Home) -> list[Lease]:
    found = []
    for path in (home.root / "leases").glob("*"):
        # A file that vanishes was just renamed by its living holder.
        with suppress(FileNotFoundError), path.open("r+b") as stream:
            try:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_held = False
            except BlockingIOError:
                is_held = True
            idle_seconds = time.time() - path.stat().st_ctime
            run_id, task_id, *_ = path.name.split(".")
            found.append(
                Lease(path, run_id, task_id, is_held, path.suffix == ".held" and not is_held, idle_seconds)
            )
    return found
