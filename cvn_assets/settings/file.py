"""Reading a settings file."""

import os
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cvn_assets.errors import SettingsError
from cvn_assets.settings.study import Settings

_MAX_CHARACTERS = 1_000_000
# tomllib's time and memory grow with the square of a dotted key's length.
_LONG_DOTTED_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")
_TOO_DEEP = "its keys or lists are nested too deeply; no setting lies more than five levels down"


def load_settings(path: Path) -> Settings:
    """Read and validate a TOML file. Paths in it are relative to the file."""
    return anchored(Settings.checked(read_toml(path), str(path)), path.parent)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as stream:
            text = stream.read(_MAX_CHARACTERS + 1)
        if len(text) > _MAX_CHARACTERS:
            raise ValueError("it is over the limit of 1 MB for settings; name the file that `cvn init` wrote")
        if _LONG_DOTTED_KEY.search(text):
            raise ValueError(_TOO_DEEP)
        return tomllib.loads(text)
    except RecursionError:
        raise SettingsError(f"{path}: {_TOO_DEEP}") from None
    except (OSError, ValueError) as error:
        raise SettingsError(f"{path}: {error}") from None


def anchored(settings: Settings, folder: Path) -> Settings:
    """Make every path absolute, so that the study means the same from any working directory."""
    folders = {
        key: _absolute(folder, path) for key in ("candles", "folds") if (path := getattr(settings.data, key))
    }
    anchored = settings.changed(data=settings.data.changed(**folders)).model_dump()
    return Settings.checked(with_feature_paths(anchored, lambda path: str(_absolute(folder, path))))


def with_feature_paths(settings: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """Dumped settings, with `change` made to the path of each file that features are read from."""
    for table in (settings, *settings["variants"].values()):
        features = table.get("features", {})
        where, _, function = (features.get("extra") or "").rpartition(":")
        if where.endswith(".py"):
            features["extra"] = f"{change(where)}:{function}"
        for name, path in (features.get("series") or {}).items():
            features["series"][name] = path and change(path)
    return settings


def _absolute(folder: Path, path: Path | str) -> Path:
    # Path.expanduser raises on an unknown user, where this leaves a path that is then not found.
    return (folder / os.path.expanduser(path)).resolve()  # noqa: PTH111
