"""Small folds whose true probabilities are known."""

import numpy as np
import pandas as pd
from scipy.special import expit

from cvn_assets.dataset.fold import Fold, Split
from cvn_assets.models.training.boosting import TrainingData, fit_booster
from cvn_assets.models.training.recipe import calibrate
from cvn_assets.settings.training import BUILT_IN_VARIANTS, Loss, Recipe, Trees

NAMES = ("%-rsi_BTC/USDT:USDT_5m", "rsi<30", "bb[20]", "größe", "noise")
QUICK = Trees(learning_rate=0.2, n_estimators=40, early_stopping_rounds=8)
LOG_LOSS = Loss(gamma=0, alpha=0.5)
VARIANTS = {name: Loss(**fields) for name, fields in BUILT_IN_VARIANTS.items()}


def true_probability(features):
    return expit(features[:, 0] - 0.7 * features[:, 1] + 0.4 * features[:, 2] - 2)


def made_up_split(rows, seed):
    random = np.random.default_rng(seed)
    features = np.asfortranarray(random.normal(size=(rows, len(NAMES))), np.float32)
    return Split(features, (random.random(rows) < true_probability(features)) * 1.0)


def made_up_fold(rows=4000):
    return Fold(NAMES, made_up_split(rows, 0), made_up_split(rows // 2, 1), made_up_split(rows // 2, 2))


def table_of(split):
    return pd.DataFrame(split.features, columns=list(NAMES))


def fit_on(fold, loss=VARIANTS["standard"], *, learner="xgboost", trials=0, threads=1, **trees):
    recipe = Recipe(learner=learner, loss=loss, trees=QUICK.changed(**trees), tuning={"trials": trials})
    return fit_booster(TrainingData(fold), recipe, threads)


def model_on(fold, method="focal_inverse"):
    return calibrate(fit_on(fold), fold.val, method)
