"""The other cryptos and the series that a caller gives a model, as the `Context` of its features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from cvn_assets.dataset.context import Context
from cvn_assets.dataset.feature_choice import columns_of
from cvn_assets.dataset.series_file import read_series, series_path
from cvn_assets.errors import InputError
from cvn_assets.market.candles import read_candle_files, read_candles
from cvn_assets.market.folder import find_candle_files
from cvn_assets.market.frames import checked_candles
from cvn_assets.market.quality import bar_step
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.models.scoring.crypto_names import is_same_crypto
from cvn_assets.settings.dataset import Features
from cvn_assets.settings.durations import duration_name


@dataclass(frozen=True)
class GivenContext:
    """The arguments of `Model.predict_candles` that go by these names."""

    crypto: str | None
    any_crypto: bool
    market: Mapping[str, pd.DataFrame | Path | str] | Path | str
    series: Mapping[str, pd.DataFrame | pd.Series | Path | str]

    def context(
        self, provenance: Provenance, needed: Features, candles: pd.DataFrame, known: Sequence[str]
    ) -> Context:
        """`known` names the model's columns that had values in training."""
        crypto = self._name_in_study(provenance)

        @cache
        def read(name: str) -> pd.DataFrame:
            return candles if name == crypto else self._candles(name, pd.DatetimeIndex(candles.index))

        series = {name: self._series(name, crypto, bool(columns_of(name, known))) for name in needed.series}
        return Context(crypto, read, series)

    def _name_in_study(self, provenance: Provenance) -> str | None:
        """A file may spell it in another way."""
        known = [name for name in (provenance.crypto, *provenance.cryptos) if name]
        same = [name for name in known if self.crypto and is_same_crypto(name, self.crypto)]
        if same and self.crypto not in known:
            return same[0]
        return self.crypto if self.any_crypto else provenance.crypto or self.crypto

    def _candles(self, name: str, times: pd.DatetimeIndex) -> pd.DataFrame:
        if isinstance(self.market, Path | str):
            folder = Path(self.market).expanduser()
            if paths := find_candle_files(folder, duration_name(bar_step(times))).files.get(name):
                return read_candle_files(paths)
            raise InputError(f"the model reads the candles of {name}, and {folder} holds none; add them")
        if name not in self.market:
            raise InputError(
                f"the model reads the candles of {name}; give them with --market FOLDER or market="
            )
        given = self.market[name]
        return checked_candles(given, name) if isinstance(given, pd.DataFrame) else read_candles(given)

    def _series(self, name: str, crypto: str | None, is_required: bool) -> pd.DataFrame:
        given = self.series.get(name)
        if isinstance(given, pd.DataFrame | pd.Series):
            return read_series(given, title=f"the series {name!r}")
        path = None if given is None else series_path(str(given), crypto or "{crypto}").expanduser()
        if not is_required and not (path and path.exists()):
            return pd.DataFrame({name: []}, pd.DatetimeIndex([], tz="UTC"))
        if path is None:
            raise InputError(
                f"the model reads the series {name!r}; give it with --series {name}=FILE or series="
            )
        return read_series(path)
