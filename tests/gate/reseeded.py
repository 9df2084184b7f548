"""Baselines on real folds that differ only by seed, so that no true lift exists between any two."""

import numpy as np
import pandas as pd
import xgboost

from cvn_assets.metrics.thresholds import best_threshold
from cvn_assets.settings.training import Trees


def reseeded_predictions(folds, seeds, trees=None):
    """Test rows for `compare`, with a variant `seed_N` for each seed. `folds` yields (crypto, number, fold)."""
    trees = trees or Trees()
    params = trees.model_dump(exclude={"n_estimators", "early_stopping_rounds"})
    parts = []
    for crypto, number, fold in folds:
        train = xgboost.QuantileDMatrix(fold.train.features, fold.train.label, max_bin=trees.max_bin)
        val = xgboost.QuantileDMatrix(fold.val.features, fold.val.label, max_bin=trees.max_bin, ref=train)
        shared = {
            name: getattr(fold.test, name) for name in ("timestamp", "label", "trade_return", "label_end")
        }
        for seed in seeds:
            booster = xgboost.train(
                {**params, "objective": "binary:logistic", "seed": seed, "nthread": 1},
                train,
                trees.n_estimators,
                evals=[(val, "val")],
                early_stopping_rounds=trees.early_stopping_rounds,
                verbose_eval=False,
            )
            booster = booster[: booster.best_iteration + 1]
            theta, _ = best_threshold(fold.val.label, booster.inplace_predict(fold.val.features))
            probability = booster.inplace_predict(fold.test.features).astype(np.float64)
            own = {"variant": f"seed_{seed}", "probability": probability, "signal": probability >= theta}
            parts.append(pd.DataFrame({"crypto": crypto, "fold": number, **own, **shared}))
    return pd.concat(parts, ignore_index=True)
