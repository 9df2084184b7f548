"""The user's files that `[features]` reads: other cryptos' candles, outside series and the extra function."""

from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from cvn_assets.dataset.context import Context
from cvn_assets.dataset.series_file import read_series, series_path
from cvn_assets.errors import InputError
from cvn_assets.forensics.probe import listing
from cvn_assets.market.candles import read_candle_files
from cvn_assets.market.synthetic import synthetic_candles
from cvn_assets.pipeline.recent_tables import RECENT
from cvn_assets.pipeline.sources import Source
from cvn_assets.settings.dataset import Features
from cvn_assets.store.fingerprints import file_digest, fingerprint, unchanged


class FeatureInputs:
    """Each instance looks at a file once, so that fingerprints and reads speak of the same bytes."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._digests: dict[Path, str] = {}
        self._series: dict[str, dict[str, Path]] = {}

    def files(self, features: Features) -> list[Path]:
        """Those that exist. A function with `context` may read any crypto's candles."""
        cryptos = self._source.offered if features.extra else features.market
        paths = [path for name in cryptos for path in self._source.candle_files(name)]
        paths += [path for name in features.series for path in self._series_files(features, name).values()]
        return [*dict.fromkeys(paths), *_extra_file(features)]

    def version(self, features: Features, crypto: str) -> object:
        """Plain values that change with any file that `features` names for this crypto. It parses none."""
        where, _, function = (features.extra or "").rpartition(":")
        return (
            [self.candles_version(name) for name in features.market],
            [
                list(map(self._digest, self._own_and_first(features, name, crypto)))
                for name in features.series
            ],
            [crypto in self._series_files(features, name) for name in features.series],
            list(map(self._digest, _extra_file(features))) or where,
            function,
        )

    def candles_version(self, name: str) -> str:
        """Of any crypto in the data, even one that the study leaves out."""
        if name not in self._source.offered:
            near = get_close_matches(name.upper(), self._source.offered, n=1)
            hint = f"did you mean {near[0]}?" if near else f"there are {listing(self._source.offered)}"
            raise InputError(f"features: {name} is not in {self._source.description}; {hint}")
        if self._source.is_synthetic:
            return fingerprint(name, self._source.settings.synthetic)
        return fingerprint([(path.name, self._digest(path)) for path in self._source.candle_files(name)])

    def context(self, features: Features, crypto: str, notes: list[str] | None = None) -> Context:
        series = {}
        for name in features.series:
            series[name], said = self._read_series(features, name, crypto)
            if notes is not None:
                notes += [f"The series {name!r} {note}" for note in said]
        return Context(crypto, self._candles, series)

    def _candles(self, name: str) -> pd.DataFrame:
        def read() -> pd.DataFrame:
            if self._source.is_synthetic:
                return synthetic_candles(self._source.settings.synthetic, name)
            paths = self._source.candle_files(name)
            with unchanged({path: self._digest(path) for path in paths}):
                return read_candle_files(paths)

        return RECENT.get(self.candles_version(name), read)

    def _read_series(self, features: Features, name: str, crypto: str) -> tuple[pd.DataFrame, list[str]]:
        """Every crypto gets the columns of the first file, so that their rows can be pooled."""
        paths = self._own_and_first(features, name, crypto)
        own, first = map(self._series_table, paths)
        if crypto not in self._series_files(features, name):
            return first.iloc[:0], ["has no file, so its features are left empty."]
        if set(own) != set(first) and (own.shape[1], first.shape[1]) != (1, 1):
            raise InputError(
                f"features.series.{name}: {paths[0]} has the columns {listing(list(own.columns))},"
                f" but {paths[1]} has {listing(list(first.columns))};"
                " give every crypto's file the same"
            )
        return own if own.shape[1] == 1 else own[first.columns], own.attrs["notes"]

    def _series_table(self, path: Path) -> pd.DataFrame:
        def read() -> pd.DataFrame:
            notes: list[str] = []
            with unchanged({path: self._digest(path)}):
                table = read_series(path, notes)
            table.attrs["notes"] = notes
            return table

        return RECENT.get(self._digest(path), read)

    def _own_and_first(self, features: Features, name: str, crypto: str) -> tuple[Path, Path]:
        if not (files := self._series_files(features, name)):
            example = series_path(features.series[name], self._source.cryptos[0])
            others = ", nor is any other crypto's" if "{crypto}" in features.series[name] else ""
            raise InputError(f"features.series.{name}: {example} is not a file{others}; check the path")
        first = next(iter(files.values()))
        return files.get(crypto, first), first

    def _series_files(self, features: Features, name: str) -> dict[str, Path]:
        if (pattern := features.series[name]) not in self._series:
            paths = {crypto: series_path(pattern, crypto) for crypto in self._source.cryptos}
            self._series[pattern] = {crypto: path for crypto, path in paths.items() if path.is_file()}
        return self._series[pattern]

    def _digest(self, path: Path) -> str:
        if path not in self._digests:
            self._digests[path] = file_digest(path)
        return self._digests[path]


def _extra_file(features: Features) -> list[Path]:
    where = (features.extra or "").rpartition(":")[0]
    return [Path(where)] if where.endswith(".py") and Path(where).is_file() else []
