"""What the latest finished study says of a recipe's profit, and whether it speaks for today's inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache

import pandas as pd

from cvn_assets.dataset.walk_forward import window_of
from cvn_assets.errors import CvnError
from cvn_assets.evaluation.results import Outcome
from cvn_assets.live.inputs import LiveInputs
from cvn_assets.live.sameness import is_same_recipe, what_differs
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.pipeline.branches import branches_of
from cvn_assets.pipeline.capturing import PROVENANCE_FILE
from cvn_assets.settings.limits import Trading
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import Recipe
from cvn_assets.store.history import Manifest, manifests
from cvn_assets.store.home import DECISION, Cell, Home, folder_of


@dataclass(frozen=True)
class Judgement:
    variant: str | None
    """The name under which the study judged this very recipe, on these candles."""
    why_not: str | None
    """Why its profit is not shown. None if it is."""
    may_be_reused: bool = True
    """False if a file that the verdict rests on could not be read."""


class FinishedStudy:
    def __init__(self, home: Home, manifest: Manifest, older: Iterator[Manifest]) -> None:
        self.home, self.manifest, self._older = home, manifest, older

    def and_earlier(self) -> Iterator["FinishedStudy"]:
        """Newest first. Each is read once, and only if it is asked for."""
        study: FinishedStudy | None = self
        while study:
            yield study
            study = study._previous

    @cached_property
    def _previous(self) -> "FinishedStudy | None":
        return _first_of(self.home, self._older)

    @property
    def identity(self) -> tuple[object, ...]:
        """Of its manifest, which is never rewritten."""
        return self.manifest.study, self.manifest.finished, self.manifest.files.get(DECISION)

    @cached_property
    def settings(self) -> Settings:
        return Settings.checked(self.manifest.settings)

    @cached_property
    def outcome(self) -> Outcome:
        return _outcome(self.home.store.read(self.manifest.files[DECISION]))

    @cached_property
    def end(self) -> pd.Timestamp:
        """Of its last test window. Without a calendar, it may have seen all up to the time it finished."""
        folds = [int(part) for path in self.manifest.files if (part := _fold_in(path)).isdigit()]
        if not (folds and self.settings.walk_forward.first_test):
            return pd.Timestamp(self.manifest.finished)
        return window_of(self.settings.walk_forward, max(folds))[-1]

    @cached_property
    def recipes(self) -> dict[str, Recipe]:
        return {name: self.settings.recipe_of(name) for name in self.settings.variant_names}

    def provenance(self, cell: Cell, variant: str) -> Provenance | None:
        stored = self.manifest.files.get(folder_of(cell) + self._folders[variant] + PROVENANCE_FILE)
        return Provenance.model_validate_json(self.home.store.read(stored)) if stored else None

    @cached_property
    def _folders(self) -> dict[str, str]:
        return {name: branch.folder for name, branch in branches_of(self.settings).items()}


class Studies:
    """The home's finished studies."""

    def __init__(self, home: Home) -> None:
        self._home = home

    def latest(self, at: datetime | None = None) -> FinishedStudy | None:
        """Of those whose test rows had all ended by `at`."""
        studies = self._newest.and_earlier() if self._newest else ()
        return next((study for study in studies if at is None or study.end <= at), None)

    @cached_property
    def _newest(self) -> FinishedStudy | None:
        return _first_of(self._home, (manifest for _, manifest in manifests(self._home)))


def _first_of(home: Home, unread: Iterator[Manifest]) -> FinishedStudy | None:
    return next((FinishedStudy(home, manifest, unread) for manifest in unread), None)


def judge(study: FinishedStudy | None, recipe: Recipe, crypto: str, inputs: LiveInputs) -> Judgement:
    if study is None:
        return Judgement(None, "no finished study shows that the recipe is profitable")
    try:
        return Judgement(*_verdict(study, recipe, crypto, inputs))
    except (CvnError, OSError) as error:
        why_not = f"the study's verdict cannot be checked: {error}"
        return Judgement(None, why_not, may_be_reused=False)


def _verdict(
    study: FinishedStudy, recipe: Recipe, crypto: str, inputs: LiveInputs
) -> tuple[str | None, str | None]:
    if not study.settings.walk_forward.first_test:
        return None, "the study is of fold files, or of an earlier release"
    if not (names := [name for name, judged in study.recipes.items() if is_same_recipe(judged, recipe)]):
        return None, "the study does not judge this recipe"
    if not (folds := [int(cell.fold) for cell in study.outcome.cells if cell.crypto == crypto]):
        return None, "the study scored no fold of this crypto"
    # Recipes that differ only in where their files lie are told apart by their values.
    table, cell = inputs.features(crypto, recipe), Cell(crypto, max(folds))
    for name in names:
        provenance = study.provenance(cell, name)
        if provenance is None:
            return None, "the study kept no record of its rows"
        if not (difference := what_differs(provenance, table.columns.tolist(), table, recipe.features)):
            return name, _why_no_profit(study, name, inputs.settings.trading)
    return None, f"the study is of other data, as {difference}"


def why_too_cheap(assumed: Trading, stated: Trading) -> str | None:
    """What pays at one cost also pays at a lower one, but need not at a higher."""
    if assumed.cost_bps >= stated.cost_bps:
        return None
    return f"costs of {assumed.cost_bps:g} bps, and trading.cost_bps is now {stated.cost_bps:g}"


def _why_no_profit(study: FinishedStudy, variant: str, trading: Trading) -> str | None:
    outcome = study.outcome
    if variant in outcome.profitable:
        costs = why_too_cheap(study.settings.trading, trading)
        return costs and f"the study assumed {costs} (`cvn run` judges it anew)"
    profit = next(model.profit for model in outcome.models if model.variant == variant)
    return f"the study does not list '{variant}' as profitable" + (f" ({profit.reason})" if profit else "")


def _fold_in(path: str) -> str:
    """Of `cells/<crypto>/<fold>/...`."""
    return "".join(path.split("/", 3)[2:3])


@lru_cache(maxsize=4)
def _outcome(content: bytes) -> Outcome:
    return Outcome.model_validate_json(content)
