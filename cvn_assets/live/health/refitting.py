"""Gathering a new model's terms from the home: the study's test rows, and the evidence so far."""

import logging
from io import BytesIO
from typing import Any

import pandas as pd

from cvn_assets.dataset.fold import Fold
from cvn_assets.errors import InputError
from cvn_assets.events import log_event
from cvn_assets.live.health.skill import Watch
from cvn_assets.live.health.status import health_of
from cvn_assets.live.health.terms import Terms
from cvn_assets.live.inputs import LiveInputs
from cvn_assets.live.judgement import judgement_of
from cvn_assets.live.sameness import is_same_recipe
from cvn_assets.market.quality import bar_step
from cvn_assets.models.model import Model
from cvn_assets.settings.training import Recipe
from cvn_assets.store.home import PREDICTIONS
from cvn_assets.store.model_versions import ModelLog


def expectation(inputs: LiveInputs, crypto: str, recipe: Recipe, model: Model, fold: Fold) -> dict[str, Any]:
    """What a new model's health will be judged against, as plain JSON."""
    earlier, tests = _watch_so_far(inputs, crypto, recipe), _test_rows(inputs, crypto, recipe)
    terms = Terms.of(model, fold, inputs.features(crypto, recipe), tests, recipe.label.horizon_bars, earlier)
    return terms.model_dump(mode="json")


def _test_rows(inputs: LiveInputs, crypto: str, recipe: Recipe) -> pd.DataFrame | None:
    judgement = judgement_of(inputs.home, recipe, crypto, inputs=inputs)
    if not (judgement.manifest and judgement.variant):
        return None
    return pd.read_parquet(
        BytesIO(inputs.home.store.read(judgement.manifest.files[PREDICTIONS])),
        columns=["fold", "timestamp", "label", "raw_margin"],
        filters=[("crypto", "==", crypto), ("variant", "==", judgement.variant)],
    )


def _watch_so_far(inputs: LiveInputs, crypto: str, recipe: Recipe) -> Watch:
    """That of the recipe's latest version, even if another recipe came in between."""
    log, candles = ModelLog(inputs.home, crypto), inputs.candles(crypto)
    step = bar_step(pd.DatetimeIndex(candles.index))
    for version in log.lineage():
        if is_same_recipe(version.recipe, recipe) and version.bar_seconds == step.total_seconds():
            try:
                model = Model.from_bytes(log.read_model(version))
                return health_of(version, model, candles, inputs.features(crypto, recipe)).watch
            except InputError as error:
                log_event("health_not_carried", level=logging.WARNING, crypto=crypto, reason=str(error))
    return Watch()
