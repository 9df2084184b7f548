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
from cvn_assets.files import PARTIAL_SUFFIX, write_atomically

HOME_FORMAT = 1
_OWN_NAMES = (
    "cells",
    "dagster",
    "dagster-postgres",
    "finetune_results.*",
    "leases",
    "report.html",
    "results.db",
    "settings.toml",
)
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


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def open(cls, root: Path) -> "Home":
        """Create the home if it is new. Refuse one that a newer release wrote."""
        home = cls(root.expanduser().resolve())
        stamp = home.root / "home.json"
        # Listed before the stamp is looked for, because another process may be creating the home right now.
        taken = [path.name for name in _OWN_NAMES for path in home.root.glob(name)]
        if not stamp.exists():
            if taken:
                raise InputError(
                    f"{home.root} is not a study's home, and its {taken[0]} would be overwritten; "
                    "give --home a new folder"
                )
            write_atomically(stamp, json.dumps({"format": HOME_FORMAT}).encode())
        try:
            is_newer = json.loads(stamp.read_bytes())["format"] > HOME_FORMAT
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{stamp} is damaged or belongs to another program; move it away") from None
        if is_newer:
            raise InputError(f"{home.root} was written by a newer release of cvn; upgrade to open it")
        return home

    @classmethod
    def from_environment(cls) -> "Home":
        return cls.open(Path(os.environ.get("CVN_HOME") or ".cvn"))

    @property
    def settings_file(self) -> Path:
        return self.root / "settings.toml"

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
        for scratch in [*self.root.glob(f".*{PARTIAL_SUFFIX}"), *self.cells.rglob(f".*{PARTIAL_SUFFIX}")]:
            with suppress(FileNotFoundError):
                if time.time() - scratch.stat().st_mtime > _OLDEST_LIVE_WRITE_SECONDS:
                    scratch.unlink()
