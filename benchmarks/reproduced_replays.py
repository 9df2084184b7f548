"""How many configurations a replay reproduces, on real candles: `python -m benchmarks.reproduced_replays`."""

import sys
import warnings
from collections import Counter
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb

from benchmarks.sample_folds import barrier, indicators, levels, real_candles
from cvn_assets import capture
from cvn_assets.dataset.fold_table import read_fold
from cvn_assets.forensics.replay.match import mismatch
from cvn_assets.forensics.replay.training import ReplayConfig, replay

ROUNDS, PATIENCE = 40, 8


def lightgbm_configurations(names: list[str]) -> list[dict]:
    signs = [1, -1, 1] + [0] * (len(names) - 3)
    return [
        {},
        {"scale_pos_weight": 4.7},
        {"is_unbalance": True, "metric": "auc"},
        {"class_weight": "balanced"},
        {"min_samples_leaf": 200},
        {"min_data": 300, "min_data_per_leaf": 5},
        {"min_data_in_leaf": 150, "min_data": 5},
        {"eta": 0.9, "shrinkage_rate": 0.01},
        {"max_leaf_nodes": 4, "max_leaf": 6},
        {"min_hessian": 20, "l2_regularization": 50, "l1_regularization": 5},
        {"sub_row": 0.5, "bagging": 0.7, "subsample_freq": 1},
        {"pos_bagging": 0.9, "neg_bagging": 0.3, "bagging_freq": 2, "bagging_seed": 5},
        {"sub_feature": 0.4, "colsample_bynode": 0.6, "random_state": 3},
        {"monotone_constraints": signs},
        {"mc": signs, "mc_method": "advanced", "monotone_penalty": 1.5},
        {"interaction_constraints": [[0, 1], [2, 3, 4]]},
        {"interaction_constraints": "[0,2],[1,3]"},
        {"feature_contri": [0.2, 0.2] + [1.0] * (len(names) - 2)},
        {"linear_tree": True},
        {"linear_trees": True, "linear_lambda": 10},
        {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1},
        {"boost": "rf", "colsample_bytree": 0.5},
        {"data_sample_strategy": "goss", "top_rate": 0.3, "learning_rate": 0.3},
        {"extra_trees": True, "extra_seed": 9},
        {"use_quantized_grad": True, "num_grad_quant_bins": 8, "quant_train_renew_leaf": True},
        {"max_bin": 15, "min_data_in_bin": 20},
        {"max_bin_by_feature": [8] * len(names)},
        {"subsample_for_bin": 500, "data_seed": 4},
        {"use_missing": False, "enable_bundle": False},
        {"cegb_penalty_split": 0.002, "cegb_tradeoff": 0.9},
        {"path_smooth": 30, "max_delta_step": 0.5},
        {"max_cat_to_onehot": 30},
        {"max_cat_threshold": 2, "cat_smooth": 1, "min_data_per_group": 10},
        {"objective": "cross_entropy"},
        {"objective": "multiclass", "num_class": 2},
        {"objective": "huber", "alpha": 0.3},
        {"metric": ["average_precision", "binary_logloss"], "boost_from_average": False},
        {"metric": "binary_error", "sigmoid": 2},
    ]


def xgboost_configurations(names: list[str]) -> list[dict]:
    return [
        {},
        {"scale_pos_weight": 4.7, "base_score": 0.2},
        {"eta": 0.9, "learning_rate": 0.05},
        {"lambda": 200, "reg_lambda": 3, "alpha": 9, "reg_alpha": 1, "gamma": 9, "min_split_loss": 1},
        {"subsample": 0.6, "colsample_bytree": 0.5, "seed": 1, "random_state": 2},
        {"colsample_bylevel": 0.5, "colsample_bynode": 0.5, "seed_per_iteration": True},
        {"monotone_constraints": (1, -1, 1)},
        {"monotone_constraints": "(-1, 1, 0, 1)"},
        {"monotone_constraints": {names[0]: -1, names[2]: 1}},
        {"interaction_constraints": [names[:2], names[2:5]]},
        {"interaction_constraints": "[[0, 2], [1, 3]]"},
        {"booster": "dart", "rate_drop": 0.3, "skip_drop": 0.2, "normalize_type": "forest"},
        {"booster": "gblinear", "updater": "coord_descent", "reg_lambda": 0.1},
        {"booster": "gblinear"},
        {"num_parallel_tree": 3, "subsample": 0.6},
        {"tree_method": "approx"},
        {"tree_method": "exact"},
        {"grow_policy": "lossguide", "max_leaves": 6, "max_depth": 0},
        {"max_bin": 16, "min_child_weight": 30, "max_delta_step": 0.5},
        {"max_cat_to_onehot": 30},
        {"max_cat_to_onehot": 1, "max_cat_threshold": 2},
        {"colsample_bynode": 0.3, "feature_weights": np.arange(1.0, len(names) + 1)},
        {"objective": "binary:logitraw", "eval_metric": "auc"},
        {"objective": "reg:logistic"},
        {"objective": "multi:softprob", "num_class": 2},
        {"eval_metric": ["logloss", "aucpr"]},
        {"eval_metric": "error@0.2"},
    ]


def fit(library: str, params: dict, X_train, y_train, X_val, y_val) -> np.ndarray:
    """Train through the library's estimator, and return its P(BUY) for val."""
    if library == "lightgbm":
        model = lgb.LGBMClassifier(n_estimators=ROUNDS, early_stopping_rounds=PATIENCE, verbose=-1, n_jobs=1)
        return (
            model.set_params(**params)
            .fit(X_train, y_train, eval_set=[(X_val, y_val)])
            .predict_proba(X_val)[:, 1]
        )
    categorical = params.get("booster") != "gblinear" and params.get("tree_method") != "exact"
    if not categorical:
        X_train, X_val = (X.select_dtypes("number") for X in (X_train, X_val))
    common = {"n_estimators": ROUNDS, "early_stopping_rounds": PATIENCE, "max_depth": 3, "n_jobs": 1}
    other = xgb.XGBClassifier(**common | params, enable_categorical=categorical)
    return other.fit(X_train, y_train, eval_set=[(X_val, y_val)], verbose=False).predict_proba(X_val)[:, 1]


def table_of(candles: pd.DataFrame, features) -> tuple:
    """Float64 features with gaps, an ordered category and a plain one."""
    y = barrier(candles, 4)["label"].astype(int)
    range_ = (candles["high"] - candles["low"]) / candles["close"]
    X = features(candles).assign(
        mood=pd.qcut(range_, 5, labels=["dead", "calm", "usual", "lively", "wild"]),
        weekday=pd.Categorical(candles.index.day_name()),
    )
    X, cut = X.loc[y.index], len(y) * 3 // 4
    return X[: cut - 5], y[: cut - 5], X[cut:], y[cut:]


def main() -> None:
    warnings.simplefilter("ignore")
    timeframe = sys.argv[1] if sys.argv[1:] else "1h"
    counts = Counter[str]()
    for (crypto, candles), features in zip(real_candles(timeframe).items(), cycle((indicators, levels))):
        data = table_of(candles, features)
        for library, made in (("lightgbm", lightgbm_configurations), ("xgboost", xgboost_configurations)):
            for params in made(list(data[0].columns)):
                with TemporaryDirectory() as folder:
                    with capture(path := Path(folder) / "fold.parquet"):
                        fit(library, params, *data)
                    fold = read_fold(path)
                (trial,) = fold.trials
                result = replay(fold, ReplayConfig.of(trial, fold))
                reason = mismatch(trial, fold, result)
                counts[f"{library} | {'no' if reason else 'yes'}"] += 1
                if reason:
                    print(f"{crypto}, {library}, {str(params)[:80]}: {reason[:60]}", flush=True)
    print("\n| Library | Reproduced | Fits |\n| --- | --- | --- |")
    for outcome, count in sorted(counts.items()):
        print(f"| {outcome} | {count} |")


if __name__ == "__main__":
    main()
