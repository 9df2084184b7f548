"""One model from one fold, with the adopted loss and the same safeguards as a cell of the study."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cvn_assets.dataset.fold import Fold, Split
from cvn_assets.dataset.fold_exits import exits_of
from cvn_assets.errors import NotClearedError
from cvn_assets.events import log_event
from cvn_assets.forensics.diagnosis import diagnose
from cvn_assets.metrics.probability import ece_hold, log_loss
from cvn_assets.metrics.ranking import roc_auc
from cvn_assets.metrics.thresholds import f1_buy
from cvn_assets.metrics.trade_threshold import trade_threshold
from cvn_assets.models.fit import Fit
from cvn_assets.models.model import Model, calibrate
from cvn_assets.models.proof import prove_derivatives
from cvn_assets.models.provenance import Provenance
from cvn_assets.models.training import TrainingData, train_variant
from cvn_assets.registry.baseline import resolve_loss
from cvn_assets.settings.limits import ForensicLimits
from cvn_assets.store.home import Home
from cvn_assets.store.opening import open_used_home
from cvn_assets.store.stored_settings import StoredSettings


def train_model(
    fold: Fold, home: Path, config: Path | None, *, check: bool, crypto: str | None = None
) -> tuple[Model, dict[str, Any]]:
    """The model and a summary. A lock's trees, tuning and calibration stand unless `config` is given."""
    chosen = resolve_loss(home)
    settings = StoredSettings.read(open_used_home(home) or Home.at(home)).updated(config, None, None).settings
    locked = chosen.locked
    if locked and not config:
        trees, tuning, method = locked.trees, locked.tuning, locked.calibration
    else:
        # The study's own file must give the locked variant the trees that it was judged with.
        variant = locked.variant if locked else ""
        trees = settings.trees_of(variant) if variant in settings.variant_names else settings.trees
        tuning, method = settings.tuning, settings.calibration.method
    for note in fold.notes:
        log_event("fold_note", note=note)
    if check:
        _require_sound(fold, settings.forensics)
    prove_derivatives().require()
    fit = train_variant(TrainingData(fold), chosen.loss, trees, trials=tuning.trials)
    model = calibrate(fit, fold.val, method)
    model.require_varying()
    cost = settings.trading.round_trip_cost
    theta_trade = trade_threshold(exits_of(fold, fold.val), model.probabilities(fit.val_margins), cost)
    model = replace(model, theta_trade=theta_trade, provenance=Provenance.of(fold, crypto))
    return model, {
        "loss": chosen.loss.function,
        **chosen.loss.model_dump(),
        "source": chosen.source,
        "best_iteration": fit.best_iteration,
        "calibration": method,
        "theta": model.theta,
        "theta_trade": model.theta_trade,
        "test": _test_scores(fit, model, fold.test),
    }


def _require_sound(fold: Fold, limits: ForensicLimits) -> None:
    verdict = diagnose(fold, **limits.model_dump())
    if verdict.status != "NO_DIVERGENCE":
        raise NotClearedError(
            f"the fold is blocked by forensics: {verdict.notes} --force trains on it anyway."
        )
    log_event("fold_checked", status=verdict.status, notes=verdict.notes)


def _test_scores(fit: Fit, model: Model, test: Split | None) -> dict[str, float | None] | None:
    """Test rows whose outcome is not yet known are left out."""
    if test is None or fit.test_margins is None:
        return None
    known = np.isin(test.label, (0, 1))
    labels, margins = test.label[known], fit.test_margins[known]
    if len(np.unique(labels)) < 2:
        return None
    probability = model.probabilities(margins)
    return {
        "auc": roc_auc(labels, margins),
        "log_loss": log_loss(labels, probability),
        "ece_hold": ece_hold(labels, probability),
        "f1_buy": f1_buy(labels, probability >= model.theta),
        "always_buy_f1": f1_buy(labels, np.ones(len(labels), bool)),
    }
