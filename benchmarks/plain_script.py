"""The script that a competent user would write instead of `cvn run --folds`: it only trains the models.

    python -m benchmarks.plain_script FOLDS_DIR [--workers N]

It has the same tree settings, stopping rule and loss scaling, a `DMatrix` per fit with the default bins, a
float64 NumPy objective and isotonic calibration. Folds go to one process per core, which is faster than
giving XGBoost the threads. It imports nothing from cvn_assets.
"""

import argparse
import json
import os
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from scipy.optimize import minimize_scalar
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

VARIANTS = {
    "none": (0, 0.5),
    "mild_focus": (1, 0.25),
    "standard": (2, 0.25),
    "aggressive_focus": (4, 0.25),
    "class_balanced": (2, 0.75),
}
TREES = {"max_depth": 4, "eta": 0.05, "subsample": 0.8, "colsample_bytree": 0.5, "min_child_weight": 20}
NOT_FEATURES = ["split", "label", "timestamp", "label_timestamp", "label_end", "trade_return", "weight"]


def focal_loss(labels, margins, gamma, alpha):
    p = 1 / (1 + np.exp(-np.float64(margins)))
    p_t, alpha_t = np.where(labels == 1, p, 1 - p), np.where(labels == 1, alpha, 1 - alpha)
    return np.mean(-alpha_t * (1 - p_t) ** gamma * np.log(p_t))


def focal_derivatives(labels, margins, gamma, alpha):
    p = 1 / (1 + np.exp(-np.float64(margins)))
    p_t, alpha_t = np.where(labels == 1, p, 1 - p), np.where(labels == 1, alpha, 1 - alpha)
    q, log_p = 1 - p_t, np.log(p_t)
    focus = alpha_t * q**gamma
    gradient = (2 * labels - 1) * focus * (gamma * p_t * log_p - q)
    hessian = focus * p_t * ((2 * gamma + 1) * q - gamma * log_p * (gamma * p_t - q))
    return gradient, np.maximum(hessian, 1e-7)


def train(features, labels, gamma, alpha):
    matrices = {name: xgboost.DMatrix(features[name], labels[name], nthread=1) for name in ("train", "val")}
    params, custom = {**TREES, "nthread": 1, "objective": "binary:logistic"}, {}
    if (gamma, alpha) != VARIANTS["none"]:
        y = labels["train"]
        start = minimize_scalar(lambda margin: focal_loss(y, margin, gamma, alpha), bounds=(-5, 5)).x
        scale = y.mean() * (1 - y.mean()) / focal_derivatives(y, start, gamma, alpha)[1].mean()
        params |= {"objective": "binary:logitraw", "base_score": start, "disable_default_eval_metric": True}
        custom = {
            "obj": lambda margins, _: [scale * d for d in focal_derivatives(y, margins, gamma, alpha)],
            "custom_metric": lambda margins, _: ("focal", focal_loss(labels["val"], margins, gamma, alpha)),
        }
    booster = xgboost.train(
        params,
        matrices["train"],
        400,
        evals=[(matrices["val"], "val")],
        early_stopping_rounds=30,
        maximize=False,
        verbose_eval=False,
        **custom,
    )
    return booster[: booster.best_iteration + 1]


def run_fold(path):
    splits = dict(list(pd.read_parquet(path).groupby("split")))
    labels = {name: rows["label"].to_numpy(np.float64) for name, rows in splits.items()}
    features = {
        name: rows.drop(columns=NOT_FEATURES, errors="ignore").to_numpy(np.float32)
        for name, rows in splits.items()
    }
    results = []
    for variant, (gamma, alpha) in VARIANTS.items():
        booster = train(features, labels, gamma, alpha)
        val, test = (
            booster.inplace_predict(features[name], predict_type="margin") for name in ("val", "test")
        )
        probabilities = IsotonicRegression(out_of_bounds="clip").fit(val, labels["val"]).predict(test)
        results.append(
            {
                "variant": variant,
                "auc": roc_auc_score(labels["test"], test),
                "brier": brier_score_loss(labels["test"], probabilities),
                "rounds": booster.num_boosted_rounds(),
            }
        )
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folds", type=Path)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    paths = sorted(arguments.folds.glob("captured-fold-*.parquet"))
    if not paths:
        parser.error(f"{arguments.folds} holds no captured-fold-*.parquet")
    start = time.perf_counter()
    with ProcessPoolExecutor(arguments.workers) as pool:
        results = pd.DataFrame([row for rows in pool.map(run_fold, paths) for row in rows])
    summary = {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": sum(os.times()[:4]),
        "fits": len(results),
        "mean_test_auc": results["auc"].mean(),
        "mean_test_brier": results["brier"].mean(),
        "mean_best_round": results["rounds"].mean(),
        "test_auc_by_variant": results.groupby("variant")["auc"].mean().to_dict(),
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
