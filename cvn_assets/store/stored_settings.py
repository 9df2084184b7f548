"""The settings that a home remembers, so that the CLI and the UI see one study."""

import os
import tomllib
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import tomli_w

from cvn_assets.errors import SettingsError
from cvn_assets.settings.base import Section
from cvn_assets.settings.calendar import WalkForward
from cvn_assets.settings.file import anchored, load_settings, with_feature_paths
from cvn_assets.settings.study import Settings
from cvn_assets.store.fingerprints import file_digest
from cvn_assets.store.home import Home

DEFAULT_CONFIG = Path("cvn.toml")
SETTINGS_FORMAT = 3
_HEADER = "# Written by cvn. To change the study, edit your own settings file and pass it with --config.\n"


class KeptCalendar(Section):
    """A calendar that the home has planned, and the candles that it was last used with."""

    asked: WalkForward
    fixed: WalkForward
    start: datetime
    end: datetime
    step: timedelta
    synthetic_bars: int | None = None
    cause: str | None = None
    """Why it took another's place."""

    @classmethod
    def of(
        cls,
        asked: WalkForward,
        fixed: WalkForward,
        settings: Settings,
        start: datetime,
        end: datetime,
        step: timedelta,
    ) -> "KeptCalendar":
        bars = None if settings.data.candles else settings.synthetic.bars
        return cls(asked=asked, fixed=fixed, start=start, end=end, step=step, synthetic_bars=bars)


@dataclass(frozen=True)
class StoredSettings:
    settings: Settings
    config: Path | None = None
    """The user's file that they came from."""
    config_digest: str = ""
    config_source: str = ""
    """The data folder that the file named, which `--candles` or `--folds` may have replaced since."""
    calendars: tuple[KeptCalendar, ...] = ()
    """All that the home has planned, with the one that was last used at the end."""
    is_planned: bool = False
    """Whether the dates in `settings` are that one's, and not the user's own."""

    @classmethod
    def read(cls, home: Home) -> "StoredSettings":
        path = home.mirror.place(home.settings_file)
        if (content := home.mirror.read(home.settings_file)) is None:
            return cls(Settings())
        try:
            stored = tomllib.loads(content.decode("utf-8-sig"))
            stamp = stored.pop("stored")
            is_newer = stamp["format"] > SETTINGS_FORMAT
            if not is_newer:
                calendars = tuple(map(KeptCalendar.model_validate, stamp.get("calendars", ())))
                _follow_project(stored, stamp, home.root)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise SettingsError(
                f"{path} is damaged; delete it and name the data and settings again"
            ) from None
        if is_newer:
            raise SettingsError(f"{path} was written by a newer release of cvn; upgrade to open it")
        config = Path(stamp["config"]) if stamp["config"] else None
        origin = config, stamp["config_digest"], stamp["config_source"]
        return cls(Settings.checked(stored, path), *origin, calendars, stamp.get("is_planned", False))

    def write(self, home: Home) -> None:
        stamp = {
            "format": SETTINGS_FORMAT,
            "home": str(home.root),
            "config": str(self.config or ""),
            "config_digest": self.config_digest,
            "config_source": self.config_source,
            "is_planned": self.is_planned,
            "calendars": [one.model_dump(mode="json", exclude_none=True) for one in self.calendars],
        }
        content = f"{_HEADER}{as_toml(self.settings)}\n{tomli_w.dumps({'stored': stamp})}".encode()
        if home.mirror.read(home.settings_file) != content:
            home.mirror.write(home.settings_file, content)

    def updated(self, config: Path | None, candles: Path | None, folds: Path | None) -> "StoredSettings":
        """Lay a command's arguments over what is remembered. An edited settings file is read again."""
        stored = self
        if path := config or self._file_to_read():
            settings = load_settings(path)
            source = str(settings.data.candles or settings.data.folds or "")
            if not source or (source == self.config_source and not config):
                settings = _with_source(settings, self.settings.data.candles, self.settings.data.folds)
            stored = StoredSettings(settings, path.resolve(), file_digest(path), source, self.calendars)
            if self.calendar and settings.walk_forward == self.asked:
                stored = stored.keeping(self.calendar)
        if candles or folds:
            return replace(stored, settings=anchored(_with_source(stored.settings, candles, folds), Path()))
        return stored

    def keeping(self, calendar: KeptCalendar) -> "StoredSettings":
        """With that calendar in force."""
        others = [one for one in self.calendars if (one.asked, one.fixed) != (calendar.asked, calendar.fixed)]
        settings = self.settings.model_copy(update={"walk_forward": calendar.fixed})
        return replace(self, settings=settings, calendars=(*others, calendar), is_planned=True)

    @property
    def calendar(self) -> KeptCalendar | None:
        return self.calendars[-1] if self.is_planned and self.calendars else None

    @property
    def asked(self) -> WalkForward:
        """The user's own `[walk_forward]`."""
        return self.calendar.asked if self.calendar else self.settings.walk_forward

    @property
    def origin(self) -> str:
        if self.config is None:
            return "the defaults"
        return (
            str(self.config) if self.config.is_file() else f"as last read from {self.config}, which is gone"
        )

    def _file_to_read(self) -> Path | None:
        if self.config is None:
            return DEFAULT_CONFIG if DEFAULT_CONFIG.is_file() else None
        is_edited = self.config.is_file() and file_digest(self.config) != self.config_digest
        return self.config if is_edited else None


def as_toml(settings: Settings) -> str:
    return tomli_w.dumps(settings.model_dump(mode="json", exclude_none=True))


def _follow_project(stored: dict[str, Any], stamp: dict[str, Any], home: Path) -> None:
    """Point the paths at the project's new place, if it has been copied or moved with its home inside."""
    paths = [stamp["config"], stamp["config_source"], *map(stored["data"].get, ("candles", "folds"))]

    def noted(path: str) -> str:
        paths.append(path)
        return path

    with_feature_paths(stored, noted)
    moved = _moved_paths([Path(path) for path in paths if path], Path(stamp["home"]), home, stamp["config"])
    for table, keys in ((stamp, ("config", "config_source")), (stored["data"], ("candles", "folds"))):
        table.update({key: moved[table[key]] for key in keys if table.get(key) in moved})
    with_feature_paths(stored, lambda path: moved.get(path, path))


def _moved_paths(paths: list[Path], old_home: Path, home: Path, config: str) -> dict[str, str]:
    """The project is the folder that holds both the home and the settings file, or else the home's parent."""
    project = Path(os.path.commonpath([old_home, config])) if config else old_home.parent
    depth = len(old_home.relative_to(project).parts)
    moved: dict[Path, Path] = {}
    for old, new in ((project, Path(*home.parts[: max(len(home.parts) - depth, 1)])), (old_home, home)):
        moved |= {path: new / path.relative_to(old) for path in paths if path.is_relative_to(old)}
    # With none of them there, the home has moved alone.
    return {str(old): str(new) for old, new in moved.items()} if any(map(Path.exists, moved.values())) else {}


def _with_source(settings: Settings, candles: Path | None, folds: Path | None) -> Settings:
    return settings.changed(data={**settings.data.model_dump(), "candles": candles, "folds": folds})
