"""The study's folder, and where each thing lives in it."""

import json
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from cvn_assets.errors import InputError
from cvn_assets.files import SCRATCH_FILES, in_the_way, write_atomically

HOME_FORMAT = 1
_RECORDS = ".records"
_OWN_FOLDERS = (_RECORDS, "cells", "dagster", "dagster-postgres", "leases", "locks")
_ARTEFACTS = (
    "finetune_results.csv",
    "finetune_results.parquet",
    "focal_derivatives.json",
    "gate_decision.json",
    "report.html",
)
_OWN_NAMES = (*_OWN_FOLDERS, *_ARTEFACTS, "results.db", "results.db-journal", "settings.toml")
_OLDEST_LIVE_WRITE_SECONDS = 3600


class Cell(NamedTuple):
    crypto: str
    fold: int

    def __str__(self) -> str:
        return f"{self.crypto} fold {self.fold}"


def key_of(crypto: str) -> str:
    """A spelling of any name that is safe as a folder name and as a partition key."""
    return re.sub(r"[^\w-]", lambda odd: "".join(f"%{byte:02X}" for byte in odd[0].encode()), crypto)


def crypto_of(key: str) -> str:
    return unquote(key)


def record_path(artefact: Path) -> Path:
    return artefact.parent / _RECORDS / f"{artefact.name}.json"


def claim_path(artefact: Path) -> Path:
    """Stands in for the record during a first write, so that a crash leaves no file that looks foreign."""
    return record_path(artefact).with_suffix(".claim")


def is_foreign(artefact: Path) -> bool:
    """Whether something lies under this name though cvn never wrote there."""
    return os.path.lexists(artefact) and not (
        artefact.is_file() and (claim_path(artefact).exists() or record_path(artefact).exists())
    )


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def at(cls, root: Path) -> "Home":
        """The home that `root` names, with nothing read or written."""
        return cls(Path(os.path.realpath(root.expanduser())))

    @classmethod
    def open(cls, root: Path) -> "Home":
        """Create the home if it is new. Refuse one that a newer release wrote."""
        home = cls.at(root)
        stamp = home.stamp
        # Listed before the stamp is looked for, because another process may be creating the home right now.
        taken = [home.root / name for name in _OWN_NAMES if os.path.lexists(home.root / name)]
        if not os.path.lexists(stamp):
            if taken:
                raise in_the_way(taken[0])
            write_atomically(stamp, json.dumps({"format": HOME_FORMAT}).encode())
        try:
            is_newer = json.loads(stamp.read_bytes())["format"] > HOME_FORMAT
        except (ValueError, KeyError, TypeError, FileNotFoundError):
            raise InputError(f"{stamp} is damaged or belongs to another program; move it away") from None
        if is_newer:
            raise InputError(f"{home.root} was written by a newer release of cvn; upgrade to open it")
        return home

    @classmethod
    def from_environment(cls) -> "Home":
        return cls.open(Path(os.environ.get("CVN_HOME") or ".cvn"))

    def refuse_foreign_files(self) -> None:
        """Find, before any long work, what a user has put under the home's names since it was made."""
        for name in _OWN_NAMES:
            path = self.root / name
            if (path.is_symlink() and not path.exists()) or (name in _ARTEFACTS and is_foreign(path)):
                raise in_the_way(path)

    def manages(self, path: Path) -> bool:
        """Whether `path` is in one of the folders that cvn fills and prunes."""
        return any(path.is_relative_to(os.path.realpath(self.root / name)) for name in _OWN_FOLDERS)

    @property
    def stamp(self) -> Path:
        return self.root / "home.json"

    @property
    def settings_file(self) -> Path:
        return self.root / "settings.toml"

    @property
    def results_database(self) -> Path:
        return self.root / "results.db"

    @property
    def cells(self) -> Path:
        return self.root / "cells"

    def cell(self, cell: Cell) -> Path:
        return self.cells / key_of(cell.crypto) / str(cell.fold)

    def models_folder(self, cell: Cell) -> Path:
        return self.cell(cell) / "models"

    def candles_file(self, crypto: str) -> Path:
        return self.cells / key_of(crypto) / "candles.parquet"

    def lock_file(self, name: str) -> Path:
        return self.root / "locks" / f"{name}.lock"

    def remove_abandoned_writes(self) -> None:
        """Delete scratch files that killed processes left behind."""
        for scratch in [*self.root.glob(SCRATCH_FILES), *self.cells.rglob(SCRATCH_FILES)]:
            with suppress(FileNotFoundError):
                if time.time() - scratch.stat().st_mtime > _OLDEST_LIVE_WRITE_SECONDS:
                    scratch.unlink()
