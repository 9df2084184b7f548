"""A study: settings over a home."""

from functools import cached_property
from pathlib import Path

from cvn_assets.errors import InputError
from cvn_assets.pipeline.placement import refuse_overlap
from cvn_assets.pipeline.sources import Source, source_of
from cvn_assets.settings.study import Settings
from cvn_assets.store.batch_lock import sole_batch
from cvn_assets.store.home import Home
from cvn_assets.store.stored_settings import StoredSettings


class Study:
    def __init__(self, home: Home, settings: Settings | None = None) -> None:
        self.home = home
        self.settings = settings or StoredSettings.read(home).settings

    @cached_property
    def source(self) -> Source:
        refuse_overlap(self.home, self.settings)
        return source_of(self.home, self.settings)

    @classmethod
    def adopt(cls, home: Home, config: Path | None, candles: Path | None, folds: Path | None) -> "Study":
        """Apply a command's arguments. The home remembers them only if the data can make the study."""
        if candles and folds:
            raise InputError("give either --candles or --folds, not both")
        stored = StoredSettings.read(home).updated(config, candles, folds)
        study = cls(home, stored.settings)
        for cell in study.source.cells:
            study.source.fingerprint(cell)
        stored.write(home)
        return study

    @classmethod
    def resume(cls, home: Home, config: Path | None, candles: Path | None, folds: Path | None) -> "Study":
        """As `adopt`, but if nothing changes it neither reads the data nor waits for a `cvn run`."""
        stored = StoredSettings.read(home)
        if (
            home.settings_file.exists()
            and not (candles and folds)
            and stored.updated(config, candles, folds) == stored
        ):
            return cls(home, stored.settings)
        with sole_batch(home):
            return cls.adopt(home, config, candles, folds)
