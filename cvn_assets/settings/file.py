"""Reading a settings file."""

import os
import tomllib
from pathlib import Path

from cvn_assets.errors import SettingsError
from cvn_assets.settings.study import Settings


def load_settings(path: Path) -> Settings:
    """Read and validate a TOML file. Paths in it are relative to the file."""
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(f"{path}: {error}") from None
    return anchored(Settings.checked(given, str(path)), path.parent)


def anchored(settings: Settings, folder: Path) -> Settings:
    """Make every path absolute, so that the study means the same from any working directory."""
    folders = {
        key: _absolute(folder, path) for key in ("candles", "folds") if (path := getattr(settings.data, key))
    }
    extra = settings.features.extra
    if extra:
        where, _, function = extra.rpartition(":")
        if where.endswith(".py"):
            extra = f"{_absolute(folder, where)}:{function}"
    return settings.changed(data=settings.data.changed(**folders), features={"extra": extra})


def _absolute(folder: Path, path: Path | str) -> Path:
    # Path.expanduser raises on an unknown user, where this leaves a path that is then not found.
    return (folder / os.path.expanduser(path)).resolve()  # noqa: PTH111
