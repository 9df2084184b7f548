"""One fit of a captured trial, with the library that the user used."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvn_assets.data.fold import Fold, Split, Trial
from cvn_assets.data.trial_params import replayable_params
from cvn_assets.errors import TrainingError

MOST_ROUNDS = 200
"""A replay asks whether training gets past its first rounds, so it need not run to the end."""

METRIC_KEY = {"lightgbm": "metric", "xgboost": "eval_metric"}
LOG_LOSS = {"lightgbm": "binary_logloss", "xgboost": "logloss"}
_BINARY = {"lightgbm": "binary", "xgboost": "binary:logistic"}
_NO_METRIC = {"none", "null", "na", "custom"}


@dataclass(frozen=True)
class Setup:
    """Everything that one replay may change."""

    library: str
    params: Mapping[str, Any]
    rounds: int
    patience: int
    valid_sets: tuple[str, ...]
    stopping: Mapping[str, Any]
    weighted: bool
    buy_is_class_zero: bool

    @classmethod
    def of(cls, trial: Trial) -> "Setup":
        params = replayable_params(trial)
        metric_key = METRIC_KEY[trial.library]
        two_outputs = str(params.get("objective")).startswith(("multi", "softmax"))
        if two_outputs or "a custom objective" in trial.unrecorded:
            params["objective"] = _BINARY[trial.library]
        if two_outputs or str(params.get(metric_key)).strip("[']").lower() in _NO_METRIC:
            params[metric_key] = LOG_LOSS[trial.library]
        return cls(
            library=trial.library,
            params=params,
            rounds=min(trial.rounds, MOST_ROUNDS),
            patience=trial.patience or MOST_ROUNDS,
            valid_sets=tuple(dict.fromkeys(name for name in trial.valid_sets if name != "other")),
            stopping=trial.stopping,
            weighted=True,
            buy_is_class_zero=trial.buy_is_class_zero,
        )


@dataclass(frozen=True, eq=False)
class Refit:
    best_round: int
    probabilities: NDArray
    """P(BUY) of each val row, at the best round."""
    curves: dict[str, list[float]]
    """Each metric that can stop the fit, on val, round by round."""


def refit(fold: Fold, setup: Setup) -> Refit:
    """Raises `TrainingError` when the library refuses the data or the parameters."""
    fit = _fit_lightgbm if setup.library == "lightgbm" else _fit_xgboost
    best_round, scores, curves = fit(fold, setup)
    scores = np.clip(scores, 0, 1)
    return Refit(best_round, 1 - scores if setup.buy_is_class_zero else scores, curves)


def _fit_lightgbm(fold: Fold, setup: Setup) -> tuple[int, NDArray, dict[str, list[float]]]:
    import lightgbm as lgb

    def dataset(split: Split, **options: Any) -> lgb.Dataset:
        return lgb.Dataset(split.features, **_targets(split, setup), **options)

    categorical = [position for position, name in enumerate(fold.feature_names) if name in fold.categories]
    train = dataset(fold.train, categorical_feature=categorical)
    sets = {"train": train, "val": dataset(fold.val, reference=train)}
    sets["train_copy"] = lgb.Dataset(fold.train.features, _targets(fold.train, setup)["label"], reference=train)
    first_only = bool(setup.stopping.get("first_metric_only"))
    history: dict[str, Any] = {}
    try:
        booster = lgb.train(
            {**setup.params, "verbosity": -1, "deterministic": True, "force_col_wise": True},
            train,
            setup.rounds,
            valid_sets=[sets[name] for name in setup.valid_sets],
            valid_names=list(setup.valid_sets),
            callbacks=[
                lgb.early_stopping(setup.patience, first_only, False, setup.stopping.get("min_delta", 0.0)),
                lgb.record_evaluation(history),
            ],
        )
        curves = dict(list(history["val"].items())[: 1 if first_only else None])
    except (lgb.basic.LightGBMError, ValueError, TypeError, KeyError) as error:
        raise TrainingError(_first_line(error)) from None
    return booster.best_iteration or setup.rounds, np.asarray(booster.predict(fold.val.features)), curves


def _fit_xgboost(fold: Fold, setup: Setup) -> tuple[int, NDArray, dict[str, list[float]]]:
    import xgboost as xgb

    def matrix(split: Split, **targets: Any) -> xgb.DMatrix:
        kinds = ["c" if name in fold.categories else "q" for name in fold.feature_names]
        return xgb.DMatrix(split.features, **targets, feature_types=kinds, enable_categorical=True)

    history: dict[str, Any] = {}
    try:
        sets = {name: matrix(fold.splits[name], **_targets(fold.splits[name], setup)) for name in ("train", "val")}
        if "train_copy" in setup.valid_sets:
            sets["train_copy"] = matrix(fold.train, label=sets["train"].get_label())
        stopper = xgb.callback.EarlyStopping(
            rounds=setup.patience,
            **{key: setup.stopping[key] for key in ("metric_name", "maximize", "min_delta") if key in setup.stopping},
        )
        booster = xgb.train(
            {**setup.params, "verbosity": 0},
            sets["train"],
            setup.rounds,
            evals=[(sets[name], name) for name in setup.valid_sets],
            evals_result=history,
            verbose_eval=False,
            callbacks=[stopper],
        )
        metric = stopper.metric_name or list(history["val"])[-1]
    except (ValueError, TypeError, KeyError) as error:
        raise TrainingError(_first_line(error)) from None
    best_round = booster.best_iteration + 1
    scores = booster.predict(sets["val"], iteration_range=(0, best_round))
    return best_round, scores, {metric: history["val"][metric]}


def _targets(split: Split, setup: Setup) -> dict[str, Any]:
    label = 1 - split.label if setup.buy_is_class_zero else split.label
    return {"label": label, "weight": split.weight if setup.weighted else None}


def _first_line(error: Exception) -> str:
    """Without XGBoost's clock time and stack trace, so that the same fold gives the same verdict."""
    line = str(error).strip().partition("\n")[0]
    return line.partition("] ")[2] if line.startswith("[") else line
