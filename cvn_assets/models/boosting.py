"""The boosting loop."""

import numpy as np
import xgboost

from cvn_assets.models.forest import Forest, finite


def boost(train, val, objective, trees, threads):  # type: ignore[no-untyped-def]
    rows = xgboost.QuantileDMatrix(finite(train), max_bin=trees.max_bin, nthread=1)
    held = xgboost.DMatrix(finite(val), nthread=1)
    params = trees.model_dump(exclude={"n_estimators", "early_stopping_rounds"})
    params |= {"objective": "binary:logitraw", "base_score": objective.base_margin, "nthread": threads}
    booster, curve = xgboost.Booster(params, [rows, held]), []
    for at in range(trees.n_estimators):
        gradient, hessian = objective.derivatives(booster.predict(rows, output_margin=True))
        booster.boost(rows, at, grad=gradient, hess=hessian)
        curve.append(objective.val_loss(booster.predict(held, output_margin=True)))
        if at - np.argmin(curve) >= trees.early_stopping_rounds:
            break
    best = int(np.argmin(curve)) + 1
    return Forest(bytes(booster[:best].save_raw("json"))), best, curve
