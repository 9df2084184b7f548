"""Where a study's folds come from: candle files, the synthetic market or users' own fold files."""

from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from itertools import product
from pathlib import Path

import pandas as pd

from cvn_assets.dataset.extra_features import extra_features, refuse_look_ahead
from cvn_assets.dataset.fold import Fold
from cvn_assets.dataset.fold_folder import find_fold_files
from cvn_assets.dataset.fold_table import read_fold
from cvn_assets.dataset.walk_forward import History, LabelledBars, Window, plan_windows, range_notes
from cvn_assets.errors import InputError
from cvn_assets.forensics.probe import listing
from cvn_assets.market.candles import read_candle_files
from cvn_assets.market.folder import CandleFolder, find_candle_files
from cvn_assets.market.synthetic import synthetic_candles, synthetic_names
from cvn_assets.pipeline.last_value import LastValue
from cvn_assets.settings.study import Settings
from cvn_assets.store.artefact import Artefact, Made
from cvn_assets.store.fingerprints import code_version, digest, file_digest, fingerprint, unchanged
from cvn_assets.store.home import Cell, Home

_LABELLED_BARS = LastValue[LabelledBars]()


class Source(ABC):
    """Each instance looks at the files once. Make a new one to see changes."""

    description: str
    is_synthetic = False

    def __init__(self, home: Home, settings: Settings) -> None:
        self.home, self.settings = home, settings
        self._digests: dict[Path, str] = {}

    def _digests_of(self, *paths: Path) -> dict[Path, str]:
        """Fixed at the first look, so that all fingerprints and reads speak of the same bytes."""
        self._digests |= {path: file_digest(path) for path in paths if path not in self._digests}
        return {path: self._digests[path] for path in paths}

    @property
    @abstractmethod
    def cells(self) -> list[Cell]: ...

    @property
    @abstractmethod
    def files(self) -> list[Path]: ...

    @abstractmethod
    def fingerprint(self, cell: Cell) -> str:
        """Changes when `fold(cell)` might. Raises `InputError` when the data cannot make the study."""

    @abstractmethod
    def fold(self, cell: Cell) -> Fold: ...

    @property
    def notes(self) -> list[str]:
        unknown = [name for name in self.settings.data.exclude if name not in self._found_cryptos]
        return [f"data.exclude names {name}, which is not in the data." for name in unknown]

    @property
    @abstractmethod
    def _found_cryptos(self) -> list[str]: ...

    @cached_property
    def cryptos(self) -> list[str]:
        if kept := [crypto for crypto in self._found_cryptos if crypto not in self.settings.data.exclude]:
            return kept
        raise InputError("data.exclude leaves no crypto to study")


class FoldFiles(Source):
    def __init__(self, home: Home, settings: Settings, folder: Path) -> None:
        super().__init__(home, settings)
        self.folder = folder
        self.description = f"captured folds in {folder}"

    @cached_property
    def _file_of(self) -> dict[Cell, Path]:
        return {Cell(*key): path for key, path in sorted(find_fold_files(self.folder).items())}

    @property
    def _found_cryptos(self) -> list[str]:
        return list(dict.fromkeys(cell.crypto for cell in self._file_of))

    @cached_property
    def cells(self) -> list[Cell]:
        return [cell for cell in self._file_of if cell.crypto in self.cryptos]

    @property
    def files(self) -> list[Path]:
        return [self._file_of[cell] for cell in self.cells]

    @property
    def notes(self) -> list[str]:
        grid = product(self.cryptos, sorted({cell.fold for cell in self.cells}))
        holes = [str(Cell(*key)) for key in grid if key not in self._file_of]
        return super().notes + ([f"No file, so not in the study: {listing(holes)}."] if holes else [])

    def fingerprint(self, cell: Cell) -> str:
        return fingerprint(code_version("capture"), *self._digests_of(self._file_of[cell]).values())

    def fold(self, cell: Cell) -> Fold:
        with unchanged(self._digests_of(self._file_of[cell])):
            return read_fold(self._file_of[cell])


class Market(Source):
    """Candles, from which features, labels and walk-forward folds are made."""

    def __init__(self, home: Home, settings: Settings) -> None:
        super().__init__(home, settings)
        self._extra_digests: dict[str, str] = {}

    @abstractmethod
    def _origin(self, crypto: str) -> object: ...

    @abstractmethod
    def _read(self, crypto: str, notes: list[str]) -> pd.DataFrame: ...

    @cached_property
    def cells(self) -> list[Cell]:
        folds = range(1, self.settings.walk_forward.folds + 1)
        return [Cell(crypto, fold) for crypto in self.cryptos for fold in folds]

    def expected_candles(self, crypto: str) -> Artefact:
        return Artefact(
            self.home.candles_file(crypto), fingerprint(code_version("capture"), self._origin(crypto))
        )

    def stored_candles(self, crypto: str) -> Made:
        """Clean candles, parsed once for each version of their files."""
        stored = self.expected_candles(crypto)
        if not (reused := stored.is_current()):
            notes: list[str] = []
            candles = self._read(crypto, notes)
            history = {name: str(value) for name, value in vars(History.of(candles)).items()}
            stored.write(candles.to_parquet(), **history, notes=notes)
        return Made(stored, reused)

    def candles(self, crypto: str) -> pd.DataFrame:
        return pd.read_parquet(BytesIO(self.stored_candles(crypto).artefact.read()))

    @cached_property
    def histories(self) -> dict[str, History]:
        facts = {crypto: self.stored_candles(crypto).artefact.record.facts for crypto in self.cryptos}
        return {
            crypto: History(pd.Timestamp(of["first"]), pd.Timestamp(of["last"]), pd.Timedelta(of["step"]))
            for crypto, of in facts.items()
        }

    @cached_property
    def windows(self) -> list[Window]:
        return plan_windows(self.histories, self.settings.walk_forward, self.settings.label)

    @property
    def notes(self) -> list[str]:
        try:
            return [*super().notes, *range_notes(self.histories, self.settings.walk_forward).values()]
        except InputError:
            return super().notes  # While a crypto's files are unreadable there is no shared range.

    def fingerprint(self, cell: Cell) -> str:
        return fingerprint(self._bars_fingerprint(cell.crypto), self.windows[cell.fold - 1])

    def fold(self, cell: Cell) -> Fold:
        bars = _LABELLED_BARS.get(
            self._bars_fingerprint(cell.crypto),
            lambda: LabelledBars(
                self.candles(cell.crypto), self.settings.label, self.settings.features.extra
            ),
        )
        return bars.fold(self.windows[cell.fold - 1])

    def _bars_fingerprint(self, crypto: str) -> str:
        if (extra := self.settings.features.extra) and crypto not in self._extra_digests:
            self._extra_digests[crypto] = self._checked_extra(crypto, extra)
        candles = self.expected_candles(crypto).fingerprint
        return fingerprint(candles, self.settings.label, self._extra_digests.get(crypto))

    def _checked_extra(self, crypto: str, extra: str) -> str:
        """Keyed by the values, not the code: the function may import other files or read other data."""
        candles = self.candles(crypto)
        values = extra_features(candles, extra)
        made_from = fingerprint(code_version("capture"), list(values), digest(values.to_numpy().tobytes()))
        passed = Artefact(self.home.candles_file(crypto).with_name("own_features.txt"), made_from)
        if not passed.is_current():
            refuse_look_ahead(candles, extra)
            passed.write("\n".join(values.columns).encode())
        return made_from


class CandleFiles(Market):
    def __init__(self, home: Home, settings: Settings, folder: Path) -> None:
        super().__init__(home, settings)
        self.folder = folder
        self.description = f"candles in {folder}"

    @cached_property
    def _found(self) -> CandleFolder:
        return find_candle_files(self.folder, self.settings.data.timeframe)

    @property
    def _found_cryptos(self) -> list[str]:
        return sorted(self._found.files)

    @property
    def files(self) -> list[Path]:
        return [path for crypto in self.cryptos for path in self._found.files[crypto]]

    @property
    def notes(self) -> list[str]:
        ignored = [f"{path.name} ({reason})" for path, reason in self._found.ignored.items()]
        notes = super().notes + self._found.notes
        for crypto in self.cryptos:
            with suppress(InputError):  # Unreadable files are reported as their crypto's failure.
                notes += self.stored_candles(crypto).artefact.record.facts["notes"]
        return notes + ([f"Files not used: {listing(ignored)}."] if ignored else [])

    def _origin(self, crypto: str) -> object:
        return list(self._digests_of(*self._found.files[crypto]).values())

    def _read(self, crypto: str, notes: list[str]) -> pd.DataFrame:
        with unchanged(self._digests_of(*self._found.files[crypto])):
            return read_candle_files(self._found.files[crypto], notes)


class SyntheticMarket(Market):
    description = "the built-in synthetic market (invented data)"
    is_synthetic = True

    @property
    def _found_cryptos(self) -> list[str]:
        return synthetic_names(self.settings.synthetic)

    @property
    def files(self) -> list[Path]:
        return []

    def _origin(self, crypto: str) -> object:
        return crypto, self.settings.synthetic.model_dump(exclude={"cryptos"})

    def _read(self, crypto: str, notes: list[str]) -> pd.DataFrame:
        return synthetic_candles(self.settings.synthetic, crypto)


def source_of(home: Home, settings: Settings) -> Source:
    if settings.data.folds:
        return FoldFiles(home, settings, settings.data.folds)
    if settings.data.candles:
        return CandleFiles(home, settings, settings.data.candles)
    return SyntheticMarket(home, settings)
