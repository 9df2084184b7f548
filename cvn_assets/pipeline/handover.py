"""What a worker is told of a run's study, in place of the settings file and the data that it cannot see."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from cvn_assets.errors import StaleError
from cvn_assets.settings.study import Settings
from cvn_assets.store.home import Cell, Home, Partition
from cvn_assets.store.latest_files import show


class Observation(BaseModel):
    """What `[features]` gave for one crypto when its files were last read."""

    values: str
    """A digest of the columns that it adds."""
    notes: list[str]
    cryptos_read: dict[str, str]
    """The version of each crypto's candles that was asked for."""


class Handover(BaseModel):
    format: Literal[2] = 2
    settings: Settings
    description: str
    is_synthetic: bool
    cells: list[Cell]
    notes: list[str]
    digests: list[tuple[Partition, dict[Path, str]]]
    """Of each partition's files."""
    observations: dict[str, Observation]
    """In place of the files that features are made from."""
    partition: Partition
    """The run's own."""
    problem: str | None
    """Why that partition's rows could not be made."""
    unusable: str | None
    """Why the settings file or the data cannot make the study. Only a run of the whole study asks."""
    shown: dict[str, str]
    """The stored objects that the run needs at their paths in the home."""


_received = ContextVar[Handover | None]("handover", default=None)


def received() -> Handover | None:
    """On a worker, that of the step which it is running."""
    return _received.get()


@contextmanager
def offering(home: Home, run_id: str, handover: Handover) -> Iterator[None]:
    home.mirror.write(path := _path(home, run_id), handover.model_dump_json().encode(), durable=False)
    try:
        yield
    finally:
        home.mirror.delete(path)


@contextmanager
def receiving(home: Home, run_id: str) -> Iterator[None]:
    try:
        handover = Handover.model_validate_json(home.mirror.peek(_path(home, run_id)) or b"")
    except ValidationError:
        raise StaleError(
            f"{home.bucket} holds nothing for this run; "
            "give the workers and the machine that launched it the same CVN_STORE_URL and version of cvn"
        ) from None
    home.store.fetch(handover.shown.values())
    show(home, handover.shown)
    token = _received.set(handover)
    try:
        yield
    finally:
        _received.reset(token)


def forget_handovers(home: Home) -> None:
    """Delete those that killed runs left behind. Call it while no run is at work."""
    for path in home.mirror.sizes(_folder(home), "*.json"):
        home.mirror.delete(path)


def _path(home: Home, run_id: str) -> Path:
    return _folder(home) / f"{run_id}.json"


def _folder(home: Home) -> Path:
    return home.store.root / "handovers"
