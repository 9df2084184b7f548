"""What a colleague needs to run the study again: its files and settings, with no path of this machine."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from cvn_assets.settings.file import with_feature_paths
from cvn_assets.settings.tables import flattened, nested

_LOCAL_SECTIONS = ("alerts", "execution")
_FEATURES_FOLDER = "features"


@dataclass(frozen=True)
class Reproduction:
    settings_toml: str
    folder: str | None
    """Where those settings look for the data. None for the synthetic market."""
    checksums: str
    """As `sha256sum` prints them."""
    feature_files: list[str]
    market: list[str]
    """The cryptos whose candles some variant's features read."""


def reproduction(settings_toml: str, checksums: Mapping[str, str]) -> Reproduction:
    settings = tomllib.loads(settings_toml)
    folder = next((kind for kind in ("candles", "folds") if kind in settings["data"]), None)
    if folder:
        settings["data"][folder] = folder
    moved = _portable_paths(settings)
    kept = {
        name: table
        for name, table in with_feature_paths(settings, moved.__getitem__).items()
        if name not in _LOCAL_SECTIONS
    }
    flat = flattened(kept)  # It leaves out the empty tables.
    return Reproduction(
        tomli_w.dumps(nested(flat)),
        folder,
        "".join(f"{digest}  {folder}/{name}\n" for name, digest in checksums.items()),
        sorted(moved.values()),
        sorted({name for key, names in flat.items() if key[-2:] == ("features", "market") for name in names}),
    )


def _portable_paths(settings: dict[str, Any]) -> dict[str, str]:
    """The features' files keep their places relative to one another."""
    paths: dict[str, str] = {}
    with_feature_paths(settings, lambda path: paths.setdefault(path, path))
    # A folder that is named after each crypto must stay in the path.
    root = os.path.commonpath([Path(path.partition("{")[0] + "_").parent for path in paths] or [Path()])
    return {path: (_FEATURES_FOLDER / Path(path).relative_to(root)).as_posix() for path in paths}
