"""The user's candles and series as they are now, cut at the clock. It needs no study, and writes nothing."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import pandas as pd

from cvn_assets.dataset.context import Context
from cvn_assets.dataset.feature_table import feature_table
from cvn_assets.errors import InputError
from cvn_assets.forensics.probe import listing
from cvn_assets.market.quality import bar_step
from cvn_assets.models.scoring.crypto_names import is_same_crypto
from cvn_assets.pipeline.feature_inputs import FeatureInputs
from cvn_assets.pipeline.recent_tables import RECENT
from cvn_assets.pipeline.sources import source_of
from cvn_assets.settings.dataset import Features
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import Recipe
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.home import Home

_CLOCK_ERROR = timedelta(minutes=2)


class NotListedError(InputError):
    """A crypto's candles begin after the clock."""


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
        self.is_past = at is not None
        self.source = source_of(settings, lambda: None)
        self._files = FeatureInputs(self.source)
        self._finished: dict[str, pd.DataFrame] = {}
        self._in_future: dict[str, pd.Timestamp] = {}
        self._features: dict[str, pd.DataFrame] = {}
        self._read: dict[str, dict[str, pd.DataFrame]] = {}

    @property
    def cryptos(self) -> list[str]:
        """Those that `data.include` and `data.exclude` leave."""
        return self.source.cryptos

    def candles(self, crypto: str) -> pd.DataFrame:
        """Its finished bars. Raises `InputError` if they cannot be read, or are fewer than two."""
        if crypto not in self.source.offered:
            bars = " ".join(filter(None, [self.settings.data.timeframe, "candles"]))
            where = self.settings.data.candles or self.source.description
            raise InputError(f"there are no {bars} of {crypto} in {where}")
        if len(candles := self._finished_bars(crypto)) < 2:
            raise NotListedError(f"the candles of {crypto} do not begin before {self.clock:%F %R} UTC")
        return candles

    def step(self, crypto: str) -> pd.Timedelta:
        """The length of its bars."""
        return bar_step(pd.DatetimeIndex(self.candles(crypto).index))

    def why_in_future(self, crypto: str) -> str | None:
        """A bar that has not opened yet shows that the times or the clock are wrong. `at` excuses it."""
        self._finished_bars(crypto)
        if self.is_past or self.source.is_synthetic or crypto not in self._in_future:
            return None
        return (
            f"the candles of {crypto} run to {self._in_future[crypto]:%F %R} UTC, which is in the future"
            " (their time zone is not UTC, or this machine's clock is wrong)"
        )

    def context(self, crypto: str, recipe: Recipe) -> Context:
        """The other cryptos and the series, as far as they were known by the clock."""
        series = self._files.context(recipe.features, crypto).series
        known = {name: table.loc[: self.clock] for name, table in series.items()}
        return Context(crypto, self._finished_bars, known)

    def features(self, crypto: str, recipe: Recipe) -> pd.DataFrame:
        """The study's own `feature_table` of the finished bars."""

        def make() -> pd.DataFrame:
            context = self.context(crypto, recipe).noting(self._read.setdefault(key, {}))
            return feature_table(self.candles(crypto), recipe.features, context)

        if (key := fingerprint(crypto, recipe.features)) not in self._features:
            made_from = self.features_fingerprint(crypto, recipe)
            self._features = {key: RECENT.get(made_from, make) if made_from else make()}
        return self._features[key]

    def others(self, crypto: str, recipe: Recipe) -> dict[str, pd.DataFrame]:
        """The finished bars of the other cryptos that `features` reads."""
        self.features(crypto, recipe)
        names = [*recipe.features.market, *self._read.get(fingerprint(crypto, recipe.features), ())]
        return {name: self._finished_bars(name) for name in names if name != crypto}

    def features_fingerprint(self, crypto: str, recipe: Recipe) -> str | None:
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
            # Not `clock`, as a file may rightly gain bars during a long refit.
            if opens[-1] > datetime.now(UTC) + _CLOCK_ERROR:
                self._in_future[crypto] = opens[-1]
            # A file that was saved during its last bar holds part of that bar, however much time has passed.
            if written and opens[-1].value <= max(written) < (opens[-1] + step).value:
                candles = candles.iloc[:-1]
            self._finished[crypto] = candles.loc[: self.clock - step]
        return self._finished[crypto]


def crypto_named(name: str, known: Sequence[str]) -> str:
    """The one of `known` that a user means by a name such as BTC_USDT, BTC/USDT or btc."""
    matches = [name] if name in known else [crypto for crypto in known if is_same_crypto(crypto, name)]
    if len(matches) != 1:
        fault = "fits several cryptos" if matches else "is no crypto of this home"
        raise InputError(f"{name!r} {fault}; use one of {listing(matches or list(known))}")
    return matches[0]
