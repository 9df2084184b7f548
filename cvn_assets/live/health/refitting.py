"""Gathering a new model's terms from the home: the study's test rows, and the evidence so far."""

import logging
from contextlib import suppress
from typing import Any

import pandas as pd

from cvn_assets.dataset.fold import Fold
from cvn_assets.errors import InputError
from cvn_assets.events import log_event
from cvn_assets.live.health.skill import LEAST_LABELS, Watch
from cvn_assets.live.health.status import health_of
from cvn_assets.live.health.studied import later_record, predictions_of
from cvn_assets.live.health.terms import Terms
from cvn_assets.live.inputs import LiveInputs
from cvn_assets.live.judgement import FinishedStudy, Judgement
from cvn_assets.live.sameness import is_same_recipe
from cvn_assets.models.model import Model
from cvn_assets.settings.training import Recipe
from cvn_assets.store.model_versions import ModelLog, ModelVersion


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
    """That of the latest version with this label and these features, whatever came in between."""
    log, candles, step = ModelLog(inputs.home, crypto), inputs.candles(crypto), inputs.step(crypto)
    damaged = []
    for version in log.lineage():
        # Another seed or loss finds the same signal, so it must not wipe the evidence that this has died.
        is_alike = is_same_recipe(recipe.model_copy(update=dict(version.recipe.rows)), recipe)
        if is_alike and version.bar_seconds == step.total_seconds():
            try:
                if (model := _model_of(log, version)) is None:
                    damaged.append(version)
                    continue
                record = later_record(inputs, version, study)
                return health_of(version, model, candles, inputs.features(crypto, recipe), record).watch
            except InputError as error:
                _log_not_carried(crypto, error)
    return _watch_without_model(damaged[0], candles) if damaged else Watch()


def _model_of(log: ModelLog, version: ModelVersion) -> Model | None:
    try:
        return Model.from_bytes(log.read_model(version))
    except InputError as error:
        _log_not_carried(version.crypto, error)
        return None


def _watch_without_model(version: ModelVersion, candles: pd.DataFrame) -> Watch:
    """As it stood at the version's refit. The labels since then cannot be scored, and may hold a failure."""
    watch, unseen = Watch(), (candles.index >= version.candles_until).sum()
    with suppress(InputError):
        watch = terms.watch if (terms := Terms.stored_in(version)) else watch
    if watch.is_lost or unseen < LEAST_LABELS:
        return watch
    return watch.model_copy(update={"is_lost": True, "is_presumed": True, "evidence": 0.0})


def _log_not_carried(crypto: str, error: InputError) -> None:
    log_event("health_not_carried", level=logging.WARNING, crypto=crypto, reason=str(error))
