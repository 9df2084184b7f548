"""The study's folder, and where each thing lives in it."""

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from cvn_assets.files import SCRATCH_FILES
from cvn_assets.registry import BASELINE_FILE
from cvn_assets.store.artefacts import Store
from cvn_assets.store.bucket import Bucket, bucket_from_environment
from cvn_assets.store.mirror import Mirror

REPORT = "report.html"
RESULTS = "finetune_results.parquet"
RESULTS_CSV = "finetune_results.csv"
DECISION = "gate_decision.json"
PROOF = "focal_derivatives.json"
PREDICTIONS = "cells/predictions.parquet"
TOP_FILES = (REPORT, RESULTS, RESULTS_CSV, DECISION, PROOF)
"""The latest study's files in the home itself, which may be a folder that a user also works in."""
OWN_FOLDERS = ("cells", "dagster", "dagster-postgres", "leases", "locks", "store")
DATABASE_VARIABLE = "CVN_DATABASE_URL"
_OLDEST_LIVE_WRITE_SECONDS = 3600


class Cell(NamedTuple):
    """One crypto in one fold."""

    crypto: str
    fold: int

    def __str__(self) -> str:
        return f"{self.crypto} fold {self.fold}"


class Pool(NamedTuple):
    """All cryptos in one fold."""

    fold: int

    def __str__(self) -> str:
        return f"pooled fold {self.fold}"


Partition = Cell | Pool | str | None
"""What a stage works on: a cell, a pool, a crypto, or the study as a whole."""


def key_of(crypto: str) -> str:
    """A spelling of any name that is safe as a folder name and as a partition key."""
    return re.sub(r"[^\w-]", lambda odd: "".join(f"%{byte:02X}" for byte in odd[0].encode()), crypto)


def crypto_of(key: str) -> str:
    return unquote(key)


def folder_of(partition: Partition) -> str:
    """Where in the home a partition's files are shown, with a closing slash unless it is the home itself."""
    if isinstance(partition, Cell):
        return f"cells/{key_of(partition.crypto)}/{partition.fold}/"
    if isinstance(partition, Pool):
        return f"cells/@pooled/{partition.fold}/"
    return "" if partition is None else f"cells/{key_of(partition)}/"


@dataclass(frozen=True)
class Home:
    root: Path
    bucket: Bucket | None = None
    """Where the study is kept, if the folder is only a cache."""

    @classmethod
    def at(cls, root: Path) -> "Home":
        """The home that `root` names, with nothing read or written."""
        return cls(Path(os.path.realpath(root.expanduser())), bucket_from_environment())

    @property
    def local(self) -> "Home":
        """The folder alone."""
        return Home(self.root)

    @property
    def spans_machines(self) -> bool:
        """Whether other homes, out of reach of file locks, may share its study and run history."""
        return self.bucket is not None and bool(os.environ.get(DATABASE_VARIABLE))

    def manages(self, path: Path) -> bool:
        """Whether `path` is in one of the folders that cvn fills and prunes."""
        return any(path.is_relative_to(os.path.realpath(self.root / name)) for name in OWN_FOLDERS)

    @property
    def mirror(self) -> Mirror:
        return Mirror(self.root, self.bucket)

    @property
    def store(self) -> Store:
        return Store(self.root / "store", self.mirror)

    @property
    def stamp(self) -> Path:
        return self.root / "home.json"

    @property
    def settings_file(self) -> Path:
        return self.root / "settings.toml"

    @property
    def baseline_file(self) -> Path:
        return self.root / BASELINE_FILE

    @property
    def results_database(self) -> Path:
        return self.root / "results.db"

    @property
    def cells(self) -> Path:
        return self.root / "cells"

    def lock_file(self, name: str) -> Path:
        return self.root / "locks" / f"{name}.lock"

    def remove_abandoned_writes(self) -> None:
        """Delete scratch files that killed processes left behind."""
        inside = (path for folder in (self.cells, self.store.root) for path in folder.rglob(SCRATCH_FILES))
        for scratch in [*self.root.glob(SCRATCH_FILES), *inside]:
            with suppress(FileNotFoundError):
                if time.time() - scratch.stat().st_mtime > _OLDEST_LIVE_WRITE_SECONDS:
                    scratch.unlink()
