"""Where a home may be: apart from the study's data, and at a path that its databases can have."""

import re
from pathlib import Path

from cvn_assets.errors import InputError
from cvn_assets.io.formats import TABLE_SUFFIXES
from cvn_assets.settings.study import Settings
from cvn_assets.store.database import postgres_url
from cvn_assets.store.home import Home
from cvn_assets.store.opening import open_home, refuse_foreign_files
from cvn_assets.store.stored_settings import StoredSettings

# Control characters, and bytes that are no text.
_UNWRITABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")
# Dagster puts a SQLite file's path into a URL unquoted, where these would name another file.
_URL_SYNTAX = re.compile(r"\?|%[0-9a-fA-F]{2}")


def home_for_study(root: Path, config: Path | None, candles: Path | None, folds: Path | None) -> Home:
    """The home for a command that runs a study. A folder that is refused is left as it was."""
    home = Home.at(root)
    path = str(home.root)
    if odd := _UNWRITABLE.search(path) or (not postgres_url() and _URL_SYNTAX.search(path)):
        raise InputError(
            f"the run history cannot be kept in {path!r}, as its path holds {odd[0]!r}; "
            "rename that folder, or give --home another"
        )
    if not home.stamp.exists():
        settings = StoredSettings(Settings()).updated(config, candles, folds).settings
        refuse_overlap(home, settings)
        _refuse_hiding_candles(home, settings)
    refuse_foreign_files(open_home(root))
    return home


def refuse_overlap(home: Home, settings: Settings) -> None:
    """A home holds copies of the candles and folds, which must never come back as input."""
    candles, folds = settings.data.candles, settings.data.folds
    for folder in filter(None, (candles, folds)):
        if home.manages(folder):
            raise InputError(
                f"{folder} is among the home's own files; move the data, or give --home a new folder"
            )
    if candles == home.root:
        raise InputError(
            f"{candles} cannot be both the candle folder and the home; give --home a folder of its own"
        )
    if (
        candles
        and (other := Home(candles)).stamp.exists()
        and (other.cells.exists() or other.store.root.exists())
    ):
        raise InputError(
            f"{candles} is a study's home, whose own copies would be read as candles; "
            "keep the candles in a folder of their own"
        )


def _refuse_hiding_candles(home: Home, settings: Settings) -> None:
    """The search for candles passes over any home, so a new one must not be made on top of some."""
    candles = settings.data.candles
    if (
        candles
        and home.root.is_relative_to(candles)
        and not any(part.startswith(".") for part in home.root.relative_to(candles).parts)
        and any(path.suffix.lower() in TABLE_SUFFIXES for path in home.root.rglob("*"))
        # Another process may have made the home, and filled it, since the stamp was looked for.
        and not home.stamp.exists()
    ):
        raise InputError(
            f"{home.root} holds data of the candle folder, which a home there would hide; "
            "give --home a folder of its own"
        )
