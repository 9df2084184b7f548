"""A cheap look at all that a crypto's signal rests on. It reads no candles and no model."""

from datetime import datetime, timedelta
from functools import cached_property

from cvn_assets.defs.today.board import Lateness, Seen
from cvn_assets.errors import CvnError, InputError
from cvn_assets.pipeline.adopting import as_adopted
from cvn_assets.pipeline.observing import feature_files
from cvn_assets.pipeline.study import Study
from cvn_assets.settings.schedule import Schedule
from cvn_assets.store.fingerprints import file_version, fingerprint
from cvn_assets.store.history import latest_study
from cvn_assets.store.home import Home
from cvn_assets.store.model_versions import ModelLog, cryptos_with_models
from cvn_assets.store.stored_settings import StoredSettings

GRACE = timedelta(minutes=20)
"""How late a bar may be. Every bar is missing for a moment after its close, and that deserves no alert."""


class Look:
    """Take it before the work, so that a change during the work counts as the next one."""

    def __init__(self, home: Home, clock: datetime) -> None:
        self.home, self.clock, self._adopted = home, clock, as_adopted(home)
        self.cryptos = list(filter(self.is_wanted, cryptos_with_models(home)))
        """Those that have a model, also if their files are gone."""

    def is_wanted(self, crypto: str) -> bool:
        data = self._adopted.settings.data
        return crypto not in data.exclude and (crypto in data.include or not data.include)

    @property
    def schedule(self) -> Schedule:
        return self._adopted.settings.schedule

    @cached_property
    def delivery(self) -> datetime:
        """Every bar that had finished by then should have arrived."""
        return self.schedule.last_delivery(self.clock - GRACE)

    def inputs(self, crypto: str) -> str:
        log = ModelLog(self.home, crypto)
        try:
            entry = next(log.entries(), None)
            model = entry and (entry.at, entry.version.number, bool(log.read_model(entry.version)))
            fault = repr(log.last_fault())
        except InputError as error:
            return fingerprint(self._shared, str(error))
        return fingerprint(self._shared, self.schedule.is_on, model, fault)

    def lateness(self, next_close: datetime | None) -> Lateness:
        """No file tells of it."""
        if next_close is None:
            return Lateness()
        return Lateness(next_close <= self.clock - GRACE, next_close <= self.delivery)

    def differs(self, crypto: str, seen: Seen | None) -> bool:
        return seen is None or (seen.inputs, seen.lateness) != (
            self.inputs(crypto),
            self.lateness(seen.next_close),
        )

    @cached_property
    def _shared(self) -> str:
        """Any crypto's features may read any other's candles."""
        latest = latest_study(self.home)
        try:
            study = Study(self.home, StoredSettings.read(self.home).updated(None, None, None).settings)
            candles = [path for crypto in study.source.offered for path in study.source.candle_files(crypto)]
            files = [(path, file_version(path)) for path in [*candles, *feature_files(study)]]
        except (CvnError, OSError) as error:
            return str(error)
        return fingerprint(study.settings.unscheduled, files, latest and latest.study)
