"""Counting what has been judged on a study's test rows: variants against its baseline, and models in all."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cvn_assets.dataset.fold import with_test_split
from cvn_assets.dataset.fold_table import fold_from_bytes
from cvn_assets.errors import InputError, StaleError
from cvn_assets.evaluation.tries import WiderSearch
from cvn_assets.events import log_event
from cvn_assets.pipeline.branches import Branch, branches_of
from cvn_assets.pipeline.capturing import fold_file_name
from cvn_assets.pipeline.cell_status import CellStatus, cell_results, cell_statuses
from cvn_assets.pipeline.names import FOLD
from cvn_assets.pipeline.stage import Origin
from cvn_assets.settings.dataset import Features
from cvn_assets.settings.study import Settings
from cvn_assets.settings.tables import flattened
from cvn_assets.settings.training import Recipe
from cvn_assets.store import ledger
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.history import Manifest, list_studies
from cvn_assets.store.home import Cell, Home, crypto_of, folder_of
from cvn_assets.store.judged_rows import JudgedRows

if TYPE_CHECKING:
    from cvn_assets.pipeline.study import Study

_TestRows = Mapping[Cell, tuple[NDArray, NDArray]]
"""Each cell's times, and whether each row is BUY."""


class Judged(NamedTuple):
    cells: Sequence[CellStatus]
    tries: int
    wider: WiderSearch


def judged_cells(study: "Study", _: None) -> Origin | None:
    """The cells' results and the counts of tries. None until the study itself is in the ledger."""
    cells, tries, wider = cell_results(study, None), 0, WiderSearch()
    if (judging := _of_study(study, cells.value)).cells:
        entries = ledger.read_entries(study.home)
        own = entries.get((judging.baseline, judging.name))
        if not (own and all(entries.values()) and ledger.covers_history(study.home)):
            return None
        variants, models = defaultdict[str, list[ledger.Try]](list), []
        for (baseline, _name), entry in entries.items():
            if entry and entry.has_rows_of(own):
                variants[baseline] += entry.tries
                models += entry.models
        tries = ledger.count_distinct(variants.pop(judging.baseline))
        wider = WiderSearch(
            variants=sum(map(ledger.count_distinct, variants.values())),
            models=max(ledger.count_distinct(models) - tries - 1, 0),
        )
    return Origin((cells.key, tries, wider.variants, wider.models), Judged(cells.value, tries, wider))


def enter_study(study: "Study", _: None) -> None:
    """Before the decision is taken, so that a run which is then stopped has counted too."""
    home, judging = study.home, _of_study(study, cell_statuses(study))
    judging.enter(home)
    is_damaged = not all(ledger.read_entries(home).values())
    if is_damaged:
        ledger.note_history(home, is_covered=False)
    enter_history(home)
    if is_damaged:
        ledger.discard_damaged(home)


def enter_history(home: Home) -> None:
    """Enter the studies that finished before the home had a ledger."""
    if ledger.covers_history(home):
        return
    for manifest in list_studies(home):
        try:
            _of_manifest(manifest).enter(home)
        except (InputError, StaleError) as error:
            log_event("study_not_counted", level=logging.WARNING, study=manifest.study, why=error)
    ledger.note_history(home, is_covered=True)


@dataclass(frozen=True)
class _Judging:
    """What one study judged."""

    settings: Settings
    cells: Sequence[Cell]
    """Those that were scored."""
    capture: Callable[[Branch, Cell], str]
    """The stored object that holds a cell's rows."""

    def enter(self, home: Home) -> None:
        if self.cells and not ledger.has_entry(home, self.baseline, self.name):
            tests = self._test_rows(home)
            entry = ledger.Entry(
                tries=self._tries,
                models=[self._model(name, tests) for name in self.settings.variant_names],
                label=fingerprint(
                    self.settings.recipe_of(self.settings.gate.baseline).label.model_dump(
                        mode="json", exclude_defaults=True
                    )
                ),
                rows=_by_crypto(tests),
            )
            ledger.add_entry(home, self.baseline, self.name, entry)

    @cached_property
    def baseline(self) -> str:
        """Not the trees, tuning or calibration that all variants share, or a nudge would clear the count."""
        recipe = self.settings.recipe_of(self.settings.gate.baseline)
        own_trees = sorted(set(recipe.trees) - set(self.settings.trees))
        stated = {key: value for key, value in _stated(recipe).items() if key[0] != "trees"}
        return fingerprint(sorted(stated.items()), own_trees, file_names(recipe.features))

    @cached_property
    def name(self) -> str:
        recipes = sorted(_digest(self.settings.recipe_of(name)) for name in self.settings.variant_names)
        return fingerprint(self._tries, recipes, self._captures(self.settings.gate.baseline))

    @cached_property
    def _tries(self) -> list[ledger.Try]:
        names = [name for name in self.settings.variant_names if name != self.settings.gate.baseline]
        return sorted(map(self._try, names), key=fingerprint)

    def _try(self, variant: str) -> ledger.Try:
        baseline = self.settings.gate.baseline
        recipe, to_beat = self.settings.recipe_of(variant), self.settings.recipe_of(baseline)
        own, other = _stated(recipe), _stated(to_beat)
        changes = [(key, own.get(key)) for key in sorted(own | other) if own.get(key) != other.get(key)]
        has_files = file_names(recipe.features) and recipe.rows != to_beat.rows
        pairs = zip(self._captures(baseline), self._captures(variant), strict=True) if has_files else ()
        return ledger.Try(
            # Another seed is another throw of the dice, even if the baseline gets it too.
            changes=fingerprint(changes, recipe.trees.seed),
            sources=file_names(recipe.features),
            captures=dict(pairs),
        )

    def _model(self, variant: str, tests: _TestRows) -> ledger.Try:
        recipe = self.settings.recipe_of(variant)
        # The baseline's captures cannot name the cells here, as they change with the baseline.
        places = [f"{cell} from {times[0]}" for cell, (times, _) in tests.items()]
        sources = file_names(recipe.features)
        pairs = zip(places, self._captures(variant), strict=True) if sources else ()
        return ledger.Try(changes=_digest(recipe), sources=sources, captures=dict(pairs))

    def _test_rows(self, home: Home) -> _TestRows:
        tests = {}
        for cell, stored in zip(self.cells, self._captures(self.settings.gate.baseline), strict=True):
            test = with_test_split(fold_from_bytes(home.store.read(stored))).test
            assert test is not None
            tests[cell] = np.arange(len(test)) if test.timestamp is None else test.timestamp, test.label == 1
        return tests

    def _captures(self, variant: str) -> list[str]:
        return [self.capture(self._branches[variant].unpooled, cell) for cell in self.cells]

    @cached_property
    def _branches(self) -> Mapping[str, Branch]:
        return branches_of(self.settings)


def _by_crypto(tests: _TestRows) -> dict[str, JudgedRows]:
    parts = defaultdict(list)
    for cell, (times, is_buy) in tests.items():
        # Row numbers may start again in each fold.
        parts[cell.crypto if times.dtype.kind == "M" else str(cell)].append((times, is_buy))
    return {crypto: JudgedRows.of(folds) for crypto, folds in parts.items()}


def _digest(recipe: Recipe) -> str:
    """Of all that makes it another model, whichever baseline it is set against."""
    shared = recipe.model_dump(mode="json", include={"tuning", "calibration"}, exclude_defaults=True)
    return fingerprint(sorted((_stated(recipe) | flattened(shared)).items()))


def _stated(recipe: Recipe) -> dict[tuple[str, ...], object]:
    """Its settings without paths. Defaults are left out, so that a release may add a setting."""
    stated = recipe.model_dump(mode="json", exclude={"tuning", "calibration"}, exclude_defaults=True)
    features = stated.get("features", {})
    features.pop("extra", None)
    features["series"] = dict.fromkeys(recipe.features.series, True)
    return flattened(stated | {"features": features, "trees": dict(recipe.trees)})


def file_names(features: Features) -> list[str]:
    """Of the files that they are read from, without the folders, which change when a project moves."""
    return [PurePath(path).name for path in (features.extra, *features.series.values()) if path]


def _of_study(study: "Study", cells: Sequence[CellStatus]) -> _Judging:
    def capture(branch: Branch, cell: Cell) -> str:
        return study.require(branch.name(FOLD), cell).objects[fold_file_name(cell)]

    return _Judging(study.settings, sorted(status.cell for status in cells if status.scores), capture)


def _of_manifest(manifest: Manifest) -> _Judging:
    def capture(branch: Branch, cell: Cell) -> str:
        if (path := folder_of(cell) + branch.folder + fold_file_name(cell)) not in manifest.files:
            raise StaleError(f"it has no {path}")
        return manifest.files[path]

    return _Judging(Settings.checked(manifest.settings), sorted(_scored_cells(manifest)), capture)


def _scored_cells(manifest: Manifest) -> Iterator[Cell]:
    for path in manifest.files:
        match PurePosixPath(path).parts:
            case ("cells", key, fold, "scores.bin"):
                yield Cell(crypto_of(key), int(fold))
