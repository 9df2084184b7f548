"""Gathering a new model's terms from the home: the study's test rows, and the evidence so far."""

import logging
from typing import Any

from cvn_assets.dataset.fold import Fold
from cvn_assets.errors import InputError
from cvn_assets.events import log_event
from cvn_assets.live.health.skill import Watch
from cvn_assets.live.health.status import health_of
from cvn_assets.live.health.studied import later_record, predictions_of
from cvn_assets.live.health.terms import Terms
from cvn_assets.live.inputs import LiveInputs
from cvn_assets.live.judgement import FinishedStudy, Judgement
from cvn_assets.live.sameness import is_same_recipe
from cvn_assets.models.model import Model
from cvn_assets.settings.training import Recipe
from cvn_assets.store.model_versions import ModelLog


def expectation(
    inputs: LiveInputs,
    crypto: str,
    recipe: Recipe,
    model: Model,
    fold: Fold,
    study: FinishedStudy | None,
    judgement: Judgement,
) -> dict[str, Any]:
    """What a new model's health will be judged against, as plain JSON."""
    tests = predictions_of(study, crypto, judgement.variant) if study and judgement.variant else None
    earlier = _watch_so_far(inputs, crypto, recipe, study)
    terms = Terms.of(model, fold, inputs.features(crypto, recipe), tests, recipe.label.horizon_bars, earlier)
    return terms.model_dump(mode="json")


def _watch_so_far(inputs: LiveInputs, crypto: str, recipe: Recipe, study: FinishedStudy | None) -> Watch:
    """That of the recipe's latest version, even if another recipe came in between."""
    log, candles, step = ModelLog(inputs.home, crypto), inputs.candles(crypto), inputs.step(crypto)
    for version in log.lineage():
        if is_same_recipe(version.recipe, recipe) and version.bar_seconds == step.total_seconds():
            try:
                model = Model.from_bytes(log.read_model(version))
                record = later_record(inputs, version, study)
                return health_of(version, model, candles, inputs.features(crypto, recipe), record).watch
            except InputError as error:
                log_event("health_not_carried", level=logging.WARNING, crypto=crypto, reason=str(error))
    return Watch()
