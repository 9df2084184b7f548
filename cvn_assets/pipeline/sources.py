"""Where a study's rows come from: candle files, the synthetic market or users' own fold files."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from itertools import product
from pathlib import Path

from cvn_assets.dataset.coverage import Coverage
from cvn_assets.dataset.fold_folder import find_fold_files
from cvn_assets.errors import InputError
from cvn_assets.forensics.probe import listing
from cvn_assets.market.folder import CandleFolder, find_candle_files
from cvn_assets.market.synthetic import synthetic_names
from cvn_assets.pipeline.handover import Handover, received
from cvn_assets.settings.calendar import USUAL_FOLDS
from cvn_assets.settings.study import Settings
from cvn_assets.store.fingerprints import file_digest
from cvn_assets.store.home import Cell, Partition

CoverageLookup = Callable[[], Coverage | None]


class Source(ABC):
    """The cells that the data offers, and the files behind them. Each instance looks at the files once."""

    description: str
    is_synthetic = False
    is_at_hand = True
    """Whether this process can see the user's files."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._digests: dict[Path, str] = {}

    @cached_property
    def cryptos(self) -> list[str]:
        data, found = self.settings.data, self._found_cryptos
        if not (included := [crypto for crypto in found if crypto in data.include or not data.include]):
            raise InputError(f"data.include names none of the cryptos in the data: {listing(found)}")
        if kept := [crypto for crypto in included if crypto not in data.exclude]:
            return kept
        raise InputError("data.exclude leaves no crypto to study")

    @property
    @abstractmethod
    def cells(self) -> list[Cell]: ...

    @property
    def files(self) -> list[Path]:
        return [path for partition, paths in self._files_of.items() if self.has(partition) for path in paths]

    @property
    def notes(self) -> list[str]:
        data = self.settings.data
        return [
            f"data.{key} names {name}, which is not in the data."
            for key, names in (("include", data.include), ("exclude", data.exclude))
            for name in names
            if name not in self._found_cryptos
        ]

    @cached_property
    def offered(self) -> list[str]:
        """Every crypto in the data, with those that the study leaves out."""
        return self._found_cryptos

    def candle_files(self, crypto: str) -> list[Path]:
        return self._files_of.get(crypto, [])

    def all_digests(self) -> list[tuple[Partition, dict[Path, str]]]:
        return [
            (partition, self.digests_of(partition)) for partition in self._files_of if self.has(partition)
        ]

    def require_read(self, partition: Partition) -> None:  # noqa: B027
        """Where another machine reads the files, raise what it met in this partition's."""

    def has(self, partition: Partition) -> bool:
        if isinstance(partition, Cell):
            return self._has_cell(partition)
        return partition is None or partition in self.cryptos

    def digests_of(self, partition: Partition) -> dict[Path, str]:
        """Of its files, fixed at the first look, so that fingerprints and reads speak of the same bytes."""
        if not self.has(partition):
            raise InputError(f"{partition} is not in {self.description}")
        paths = self._files_of[partition]
        self._digests |= {path: file_digest(path) for path in paths if path not in self._digests}
        return {path: self._digests[path] for path in paths}

    def _has_cell(self, cell: Cell) -> bool:
        return cell in self._cell_set

    @cached_property
    def _cell_set(self) -> set[Cell]:
        return set(self.cells)

    @property
    @abstractmethod
    def _found_cryptos(self) -> list[str]: ...

    @property
    @abstractmethod
    def _files_of(self) -> dict[Partition, list[Path]]: ...


class FoldFiles(Source):
    def __init__(self, settings: Settings, folder: Path) -> None:
        super().__init__(settings)
        self.folder = folder
        self.description = f"captured folds in {folder}"

    @cached_property
    def cells(self) -> list[Cell]:
        return [cell for cell in self._found if cell.crypto in self.cryptos]

    @property
    def notes(self) -> list[str]:
        grid = product(self.cryptos, sorted({cell.fold for cell in self.cells}))
        holes = [str(Cell(*key)) for key in grid if key not in self._found]
        return super().notes + ([f"No file, so not in the study: {listing(holes)}."] if holes else [])

    @cached_property
    def _found(self) -> dict[Cell, Path]:
        return {Cell(*key): path for key, path in sorted(find_fold_files(self.folder).items())}

    @property
    def _found_cryptos(self) -> list[str]:
        return list(dict.fromkeys(cell.crypto for cell in self._found))

    @cached_property
    def _files_of(self) -> dict[Partition, list[Path]]:
        return {cell: [path] for cell, path in self._found.items()}


class Market(Source):
    """Its cells are those that its candles cover. Until they are all read, any cell may be one."""

    def __init__(self, settings: Settings, coverage: CoverageLookup) -> None:
        super().__init__(settings)
        self._coverage = coverage

    @property
    def cells(self) -> list[Cell]:
        if coverage := self._coverage():
            return [Cell(*cell) for cell in coverage.cells]
        folds = range(1, (self.settings.walk_forward.folds or USUAL_FOLDS) + 1)
        return [Cell(crypto, fold) for crypto in self.cryptos for fold in folds]

    def _has_cell(self, cell: Cell) -> bool:
        return super()._has_cell(cell) if self._coverage() else cell.crypto in self.cryptos and cell.fold > 0


class CandleFiles(Market):
    def __init__(self, settings: Settings, folder: Path, coverage: CoverageLookup) -> None:
        super().__init__(settings, coverage)
        self.folder = folder
        self.description = f"candles in {folder}"

    @property
    def notes(self) -> list[str]:
        ignored = [f"{path.name} ({reason})" for path, reason in self._found.ignored.items()]
        return (
            super().notes + self._found.notes + ([f"Files not used: {listing(ignored)}."] if ignored else [])
        )

    @cached_property
    def _found(self) -> CandleFolder:
        return find_candle_files(self.folder, self.settings.data.timeframe)

    @property
    def _found_cryptos(self) -> list[str]:
        return sorted(self._found.files)

    @cached_property
    def _files_of(self) -> dict[Partition, list[Path]]:
        return {crypto: list(paths) for crypto, paths in self._found.files.items()}


class SyntheticMarket(Market):
    description = "the built-in synthetic market (invented data)"
    is_synthetic = True

    @property
    def _found_cryptos(self) -> list[str]:
        return synthetic_names(self.settings.synthetic)

    @property
    def _files_of(self) -> dict[Partition, list[Path]]:
        return {}


class HandedOver(Source):
    """What the machine that launched the run saw. It has put the rows in the store."""

    is_at_hand = False

    def __init__(self, settings: Settings, handover: Handover) -> None:
        super().__init__(settings)
        self._handover = handover
        self.description, self.is_synthetic = handover.description, handover.is_synthetic
        self._digests = {path: found for _, digests in handover.digests for path, found in digests.items()}

    @property
    def cells(self) -> list[Cell]:
        return self._handover.cells

    @property
    def notes(self) -> list[str]:
        return list(self._handover.notes)

    def require_read(self, partition: Partition) -> None:
        if self._handover.problem and partition == self._handover.partition:
            raise InputError(self._handover.problem)

    @property
    def _found_cryptos(self) -> list[str]:
        # A crypto may have candles and no cell.
        with_files = (partition for partition in self._files_of if isinstance(partition, str))
        return list(dict.fromkeys([*with_files, *(cell.crypto for cell in self.cells)]))

    @cached_property
    def _files_of(self) -> dict[Partition, list[Path]]:
        return {partition: list(digests) for partition, digests in self._handover.digests}


def source_of(settings: Settings, coverage: CoverageLookup) -> Source:
    if handover := received():
        return HandedOver(settings, handover)
    if settings.data.folds:
        return FoldFiles(settings, settings.data.folds)
    if settings.data.candles:
        return CandleFiles(settings, settings.data.candles, coverage)
    return SyntheticMarket(settings, coverage)
