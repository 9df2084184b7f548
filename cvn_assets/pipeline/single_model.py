"""One model from one fold, with the adopted recipe and the same safeguards as a cell of the study."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cvn_assets.dataset.feature_choice import with_chosen_features
from cvn_assets.dataset.fold import Fold, Split
from cvn_assets.dataset.fold_folder import parquet_name
from cvn_assets.dataset.pooling import pool_folds
from cvn_assets.errors import InputError, NotClearedError
from cvn_assets.events import log_event
from cvn_assets.forensics.diagnosis import diagnose
from cvn_assets.metrics.probability import ece_hold, log_loss
from cvn_assets.metrics.ranking import roc_auc
from cvn_assets.metrics.thresholds import f1_buy
from cvn_assets.models.losses.proof import prove_derivatives
from cvn_assets.models.model import Model
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.models.scoring.crypto_names import is_same_crypto
from cvn_assets.models.training.boosting import TrainingData, fit_booster
from cvn_assets.models.training.recipe import TrainedRecipe, complete_model
from cvn_assets.pipeline.choosing import Choice, recipe_to_train
from cvn_assets.pipeline.given_folds import GivenFold, match_rows
from cvn_assets.pipeline.scoring import scored_on
from cvn_assets.settings.limits import ForensicLimits
from cvn_assets.store.home import Home
from cvn_assets.store.opening import open_used_home
from cvn_assets.store.stored_settings import StoredSettings


def train_model(
    given: Sequence[GivenFold],
    home: Path,
    config: Path | None,
    *,
    check: bool,
    variant: str | None = None,
    crypto: str | None = None,
) -> tuple[Model, dict[str, Any]]:
    """The model and a summary. Several folds are pooled, and `crypto` is then the one to calibrate for."""
    if crypto and not given[1:]:
        _require_of_crypto(given[0], crypto)
    opened = open_used_home(home) or Home.at(home)
    settings = StoredSettings.read(opened).updated(config, None, None).settings
    choice = recipe_to_train(opened, settings, variant, has_config=config is not None)
    recipe = choice.recipe
    notes = [*choice.notes, *match_rows(opened, choice, given, is_named=variant is not None)]
    for note in (note for one in given for note in one.fold.notes):
        log_event("fold_note", note=note)
    members = [with_chosen_features(one.fold, recipe.features) for one in given]
    fold = _pooled(choice, given, members) if given[1:] else members[0]
    if recipe.pooled and not _may_be_pooled(fold):
        notes.append(
            f"{choice.variant} was judged on the rows of every crypto together, and this model learns from "
            "one; give each crypto's file of this fold."
        )
    for note in notes:
        log_event("recipe_not_as_judged", level=logging.WARNING, note=note)
    if check:
        for one, member in zip(given, members, strict=True):
            _require_sound(member, str(one.path) if given[1:] else "the fold", settings.forensics)
        if given[1:]:
            _require_sound(fold, "the pool", settings.forensics)
    prove_derivatives().require()

    fit, own = fit_booster(TrainingData(fold), recipe), given[0]
    if given[1:] and crypto:
        own = _fold_of(crypto, given)
        crypto, fold = own.crypto, with_chosen_features(own.fold, recipe.features)
        fit = scored_on(fold, fit)
    provenance = Provenance.of(fold, crypto or own.crypto, *own.label_and_extra)
    provenance = provenance.as_pooled() if given[1:] else provenance
    trained = complete_model(fit, fold, recipe.calibration.method, provenance, trading=settings.trading)
    model = trained.model
    model.require_varying()
    return model, {
        "variant": choice.variant,
        "recipe": recipe.model_dump(mode="json"),
        "loss": recipe.loss.function,
        **recipe.loss.model_dump(),
        "source": choice.source,
        "best_iteration": fit.best_iteration,
        "calibration": recipe.calibration.method,
        "theta": model.theta,
        "theta_trade": model.theta_trade,
        "test": _test_scores(trained, fold.test),
        "notes": notes,
    }


def _pooled(choice: Choice, given: Sequence[GivenFold], members: Sequence[Fold]) -> Fold:
    if not choice.recipe.pooled:
        raise InputError(
            f"{choice.variant} is not pooled, so it trains on one fold; give one, or name a pooled --variant"
        )
    by_crypto: dict[str, Fold] = {}
    for one, member in zip(given, members, strict=True):
        if not (one.crypto or member.cryptos):
            raise InputError(f"{one.path} does not say its crypto; name it as {parquet_name('BTC_USDT', 1)}")
        if (name := one.crypto or str(one.path)) in by_crypto:
            raise InputError(f"two of the files are of {name}; give one for each crypto, all of one fold")
        by_crypto[name] = member
    pool = pool_folds(dict(sorted(by_crypto.items())))
    for note in pool.notes:
        log_event("fold_note", note=note)
    return pool


def _may_be_pooled(fold: Fold) -> bool:
    """Cryptos that a table does not name still show as rows that share a time."""
    times = fold.train.timestamp
    return bool(fold.cryptos) or times is None or len(np.unique(times)) < len(times)


def _require_of_crypto(given: GivenFold, crypto: str) -> None:
    """`--crypto` may correct what a file's name suggests, but not what the study recorded."""
    known = given.provenance.crypto if given.provenance else None
    if known and known != crypto and not is_same_crypto(known, crypto):
        raise InputError(f"--crypto is {crypto!r}, and the fold is of {known}; give a fold of that crypto")


def _fold_of(crypto: str, given: Sequence[GivenFold]) -> GivenFold:
    single = {one.crypto: one for one in given if one.crypto and not one.fold.cryptos}
    for name, one in single.items():
        if is_same_crypto(name, crypto):
            return one
    raise InputError(f"--crypto is {crypto!r}, and the folds are of {', '.join(single)}; name one of those")


def _require_sound(fold: Fold, name: str, limits: ForensicLimits) -> None:
    verdict = diagnose(fold, **limits.model_dump())
    if verdict.status != "NO_DIVERGENCE":
        raise NotClearedError(f"{name} is blocked by forensics: {verdict.notes} --force trains on it anyway.")
    log_event("fold_checked", status=verdict.status, notes=verdict.notes)


def _test_scores(trained: TrainedRecipe, test: Split | None) -> dict[str, float | None] | None:
    """Test rows whose outcome is not yet known are left out."""
    if test is None or trained.fit.test_margins is None or trained.test_probability is None:
        return None
    known = np.isin(test.label, (0, 1))
    labels, probability = test.label[known], trained.test_probability[known]
    if len(np.unique(labels)) < 2:
        return None
    return {
        "auc": roc_auc(labels, trained.fit.test_margins[known]),
        "log_loss": log_loss(labels, probability),
        "ece_hold": ece_hold(labels, probability),
        "f1_buy": f1_buy(labels, probability >= trained.model.theta),
        "always_buy_f1": f1_buy(labels, np.ones(len(labels), bool)),
    }
