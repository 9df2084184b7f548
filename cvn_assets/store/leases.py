"""Proof of life for running work: a file lock, which the system frees however its holder dies."""

import fcntl
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cvn_assets.store.home import Home

Kind = Literal["runs", "tasks"]
"""Dagster's runs, or Celery's tasks."""


@dataclass(frozen=True)
class Lease:
    path: Path
    is_held: bool
    idle_seconds: float

    @property
    def work_id(self) -> str:
        return self.path.name.partition(".")[0]

    @property
    def is_broken(self) -> bool:
        """Its holder died with it."""
        return self.path.suffix == ".held" and not self.is_held


@contextmanager
def leased(home: Home, kind: Kind, work_id: str) -> Iterator[None]:
    """The file outlives the block, so that work that never reports its end can still be found."""
    path = home.root / "leases" / kind / f"{work_id}.{uuid.uuid4().hex}.new"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        held = path.rename(path.with_suffix(".held"))
        try:
            yield
        finally:
            with suppress(FileNotFoundError):
                held.rename(path.with_suffix(".freed"))


def leases(home: Home, kind: Kind) -> list[Lease]:
    found = []
    for path in (home.root / "leases" / kind).glob("*"):
        # A file that vanishes was just renamed by its living holder.
        with suppress(FileNotFoundError), path.open("r+b") as stream:
            try:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_held = False
            except BlockingIOError:
                is_held = True
            found.append(Lease(path, is_held, time.time() - path.stat().st_ctime))
    return found
