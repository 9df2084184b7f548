"""Which recipe to train outside a study: the adopted one, or else the baseline, unless the user names one."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from cvn_assets.errors import SettingsError, StaleError
from cvn_assets.events import log_event
from cvn_assets.pipeline.relocating import at_present_paths
from cvn_assets.registry.adoption import Adoption, evidence_of, has_own_rows
from cvn_assets.registry.baseline import adoption_in_force, baseline_path, named_recipe
from cvn_assets.registry.loss_variables import overridden_loss
from cvn_assets.settings.dataset import Rows
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import BASELINE, Recipe
from cvn_assets.store.history import latest_study
from cvn_assets.store.home import DECISION, Home

_DEFAULT = "default"


@dataclass(frozen=True)
class Choice:
    variant: str
    recipe: Recipe
    source: str
    """Where it was taken from, in words."""
    has_own_rows: bool
    adoption: Adoption | None = None
    evidence: dict[str, Any] | None = None
    """What a study said of this very recipe, such as `is_profitable`. None if none has judged it."""
    notes: list[str] = field(default_factory=list)


def recipe_in_force(home: Home, settings: Settings) -> Choice:
    """The adopted recipe with its lock's evidence, or else the baseline with the latest study's."""
    if (locked := adoption_in_force(home.root)) is None:
        name = settings.gate.baseline
        return _of_study(home, settings, name, _DEFAULT if name == BASELINE else f"the baseline ({name})")
    recipe = at_present_paths(
        locked.recipe(Rows(features=settings.features, label=settings.label)), home, settings
    )
    on_synthetic = ", on the synthetic market" if locked.synthetic else ""
    source = f"{baseline_path(home.root)} ({locked.variant}{on_synthetic})"
    return Choice(locked.variant, recipe, source, locked.has_own_rows, locked, locked.evidence)


def recipe_to_train(home: Home, settings: Settings, variant: str | None, *, has_config: bool) -> Choice:
    """For `cvn train`: `variant` or the recipe in force, under `--config` and the `CVN_*` variables."""
    if variant:
        choice = _of_study(home, settings, variant, f"the study's settings ({variant})")
    elif (choice := recipe_in_force(home, settings)).adoption and has_config:
        choice = _changed(choice, _as_configured(choice, settings), "--config")
    elif choice.source == _DEFAULT:
        choice = _changed(choice, choice.recipe.changed(trees=settings.trees), "The study's [trees] table")
    loss, variables = overridden_loss(choice.recipe.loss)
    if variables:
        over = "" if choice.source == _DEFAULT else f" over {choice.source}"
        choice = _changed(choice, choice.recipe.changed(loss=loss), "The environment")
        choice = replace(choice, source=f"environment ({', '.join(variables)}){over}")
    log_event("loss_resolved", loss=loss.function, gamma=loss.gamma, alpha=loss.alpha, source=choice.source)
    return choice


def _as_configured(choice: Choice, settings: Settings) -> Recipe:
    """The study's own file must give the locked variant the trees that it was judged with."""
    trees = settings.trees_of(choice.variant) if choice.variant in settings.variant_names else settings.trees
    return choice.recipe.changed(trees=trees, tuning=settings.tuning, calibration=settings.calibration)


def _changed(choice: Choice, recipe: Recipe, cause: str) -> Choice:
    """What was shown of one recipe is not shown of another."""
    if not (parts := [name for name, value in recipe if value != dict(choice.recipe)[name]]):
        return choice
    note = f"{cause} changes the {' and '.join(parts)} that {choice.variant} was judged with."
    return replace(choice, recipe=recipe, evidence=None, notes=choice.notes + [note] * bool(choice.evidence))


def _of_study(home: Home, settings: Settings, variant: str, source: str) -> Choice:
    recipe = named_recipe(settings, variant)
    evidence = _latest_evidence(home, variant, recipe)
    return Choice(variant, recipe, source, has_own_rows(recipe, settings), evidence=evidence)


def _latest_evidence(home: Home, variant: str, recipe: Recipe) -> dict[str, Any] | None:
    with suppress(SettingsError, StaleError):
        if (latest := latest_study(home)) and named_recipe(
            Settings.checked(latest.settings), variant
        ) == recipe:
            decision = json.loads(home.store.read(latest.files[DECISION]))
            return {"fingerprint": latest.study, **evidence_of(decision, variant)}
    return None
