"""The user's candles and series as they are now, cut at the clock. It needs no study, and writes nothing."""

from datetime import UTC, datetime

import pandas as pd

from cvn_assets.dataset.context import Context
from cvn_assets.dataset.feature_table import feature_table
from cvn_assets.errors import InputError
from cvn_assets.market.quality import bar_step
from cvn_assets.pipeline.feature_inputs import FeatureInputs
from cvn_assets.pipeline.recent_tables import RECENT
from cvn_assets.pipeline.sources import source_of
from cvn_assets.settings.dataset import Features
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import Recipe
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.home import Home


class LiveInputs:
    """Each instance looks at a file once. Its tables are shared, so the caller must not change them."""

    def __init__(self, home: Home, settings: Settings, at: datetime | None = None) -> None:
        if settings.data.folds:
            raise InputError(
                "the study runs on fold files, and today's model needs candles; name them with"
                " `cvn run --candles DIR`, or train on one fold with `cvn train`"
            )
        self.home, self.settings = home, settings
        self.clock = pd.Timestamp(at or datetime.now(UTC))
        self.source = source_of(settings, lambda: None)
        self._files = FeatureInputs(self.source)
        self._finished: dict[str, pd.DataFrame] = {}
        self._features: dict[str, pd.DataFrame] = {}

    @property
    def cryptos(self) -> list[str]:
        """Those that `data.include` and `data.exclude` leave."""
        return self.source.cryptos

    def candles(self, crypto: str) -> pd.DataFrame:
        """Its finished bars. Raises `InputError` if they cannot be read, or are fewer than two."""
        if crypto not in self.source.offered:
            raise InputError(f"{crypto} is not in the {self.source.description.removeprefix('the ')}")
        if len(candles := self._finished_bars(crypto)) < 2:
            raise InputError(f"the candles of {crypto} do not begin before {self.clock:%F %R} UTC")
        return candles

    def context(self, crypto: str, recipe: Recipe) -> Context:
        """The other cryptos and the series, as far as they were known by the clock."""
        series = self._files.context(recipe.features, crypto).series
        known = {name: table.loc[: self.clock] for name, table in series.items()}
        return Context(crypto, self._finished_bars, known)

    def features(self, crypto: str, recipe: Recipe) -> pd.DataFrame:
        """The study's own `feature_table` of the finished bars."""

        def make() -> pd.DataFrame:
            return feature_table(self.candles(crypto), recipe.features, self.context(crypto, recipe))

        if (key := fingerprint(crypto, recipe.features)) not in self._features:
            version = self.version(crypto, recipe)
            self._features = {key: RECENT.get(version, make) if version else make()}
        return self._features[key]

    def version(self, crypto: str, recipe: Recipe) -> str | None:
        """Changes whenever `features` may. None with `features.extra`, which may read anything."""
        if (features := recipe.features).extra:
            return None
        bars = [len(self.candles(crypto)), *(len(self._finished_bars(name)) for name in features.market)]
        own, others = self._files.candles_version(crypto), self._files.version(features, crypto)
        return fingerprint("live features", features, crypto, own, others, bars)

    def _finished_bars(self, crypto: str) -> pd.DataFrame:
        if crypto not in self._finished:
            # Before the read, so that a write in between cannot make an old bar look finished.
            written = [path.stat().st_mtime_ns for path in self.source.candle_files(crypto)]
            candles = self._files.context(Features(), crypto).read_candles(crypto)
            opens = pd.DatetimeIndex(candles.index)
            step = bar_step(opens)
            # A file that was saved during its last bar holds part of that bar, however much time has passed.
            if written and opens[-1].value <= max(written) < (opens[-1] + step).value:
                candles = candles.iloc[:-1]
            self._finished[crypto] = candles.loc[: self.clock - step]
        return self._finished[crypto]
