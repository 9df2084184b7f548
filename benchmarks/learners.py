"""Each learner under log loss on folds of real candles, beside its library's own plain training call.

CVN_TEST_DATA=DIR python -m benchmarks.learners [FOLDS_PER_CRYPTO]
"""

import os
import sys
from pathlib import Path
from time import process_time

import catboost
import lightgbm
import pandas as pd
import xgboost

from cvn_assets import read_candles
from cvn_assets.metrics.ranking import roc_auc
from cvn_assets.models.training.boosting import TrainingData, fit_booster
from cvn_assets.settings.training import BUILT_IN_VARIANTS, Recipe, Trees
from tests.market import folds_of

TREES = Trees()
SHARED = TREES.model_dump(exclude={"seed", "early_stopping_rounds"})
PATIENCE = TREES.early_stopping_rounds


def plain_xgboost(train, val, test):
    model = xgboost.XGBClassifier(**SHARED, early_stopping_rounds=PATIENCE, n_jobs=1)
    model.fit(*train, eval_set=[val], verbose=False)
    return model.predict_proba(test)[:, 1], model.get_booster().num_boosted_rounds()


def plain_lightgbm(train, val, test):
    params = {**SHARED, "objective": "binary", "subsample_freq": 1, "n_jobs": 1, "verbosity": -1}
    rows, stop = lightgbm.Dataset(*train), lightgbm.early_stopping(PATIENCE, verbose=False)
    model = lightgbm.train(params, rows, valid_sets=[rows.create_valid(*val)], callbacks=[stop])
    return model.predict(test, num_threads=1), min(model.best_iteration + PATIENCE, TREES.n_estimators)


def plain_catboost(train, val, test):
    params = {key: SHARED[key] for key in SHARED.keys() - {"min_child_weight", "colsample_bytree"}}
    model = catboost.CatBoostClassifier(
        **params, rsm=TREES.colsample_bytree, thread_count=1, allow_writing_files=False, silent=True
    )
    model.fit(*train, eval_set=val, early_stopping_rounds=PATIENCE)
    return model.predict_proba(test, thread_count=1)[:, 1], len(model.evals_result_["learn"]["Logloss"])


PLAIN = {"xgboost": plain_xgboost, "lightgbm": plain_lightgbm, "catboost": plain_catboost}


def fold_scores(fold):
    data = TrainingData(fold)
    pairs = [(split.features, split.label) for split in (fold.train, fold.val)]
    for learner, plain in PLAIN.items():
        for way in ("first fit", "later fit", "plain call"):
            start = process_time()
            if way == "plain call":
                scores, rounds = plain(*pairs, fold.test.features)
            else:
                fit = fit_booster(data, Recipe(learner=learner, loss=BUILT_IN_VARIANTS["none"]))
                scores, rounds = fit.test_margins, len(fit.learning_curve)
            seconds = process_time() - start
            yield learner, way, roc_auc(fold.test.label, scores), seconds, rounds


def main():
    if not os.environ.get("CVN_TEST_DATA"):
        sys.exit("set CVN_TEST_DATA to the folder that holds candles/15m")
    count = int(sys.argv[1]) if sys.argv[1:] else 5
    paths = sorted(Path(os.environ["CVN_TEST_DATA"], "candles", "15m").glob("*.feather"))
    folds = [fold for path in paths for fold in folds_of(read_candles(path))[-count:]]
    list(fold_scores(folds[0]))  # Pays for the imports.
    rows = [row for fold in folds for row in fold_scores(fold)]
    scores = pd.DataFrame(rows, columns=["learner", "way", "auc", "cpu_seconds", "rounds"])
    print(scores.groupby(["learner", "way"], sort=False).mean().round(3))


if __name__ == "__main__":
    main()
