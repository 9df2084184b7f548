"""How `capture` reads LightGBM's training calls. The scikit-learn API ends in `lightgbm.train` too."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import lightgbm as lgb
import numpy as np
import pandas as pd

from cvn_assets.data.capture_fit import (
    Fit,
    Watcher,
    cv_hook,
    describe_fit,
    named_arguments,
    note_cv_subset,
    train_hook,
    weight_column,
)
from cvn_assets.data.fold import Trial
from cvn_assets.data.fold_parts import Part, as_frame, as_series, index_of
from cvn_assets.data.fold_values import read_labels
from cvn_assets.data.hooks import hooked_function, hooked_method
from cvn_assets.data.trial_params import PATIENCE_NAMES, ROUNDS_NAMES, first_given, plain_params
from cvn_assets.errors import InputError

Inputs = WeakKeyDictionary[lgb.Dataset, tuple[Any, Any]]

_estimator_call: ContextVar[dict[str, Any] | None] = ContextVar("estimator_call", default=None)


@contextmanager
def watching_lightgbm(watch: Watcher) -> Iterator[None]:
    # A Dataset lets go of X, and of y's index, when it is constructed.
    inputs: Inputs = WeakKeyDictionary()

    def on_construct(construct: Callable[..., Any], dataset: lgb.Dataset) -> Any:
        if dataset.data is not None:
            inputs.setdefault(dataset, (dataset.data, dataset.label))
        return construct(dataset)

    def on_subset(subset: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return note_cv_subset(subset(*args, **kwargs))

    def describe_cv(call: dict[str, Any], train: lgb.Dataset, val: lgb.Dataset) -> Fit:
        params = {**call["params"], **({"metric": call["metrics"]} if call["metrics"] else {})}
        return _describe(call | {"params": params, "train_set": train, "valid_sets": [val]}, inputs)

    with (
        hooked_method(lgb.Dataset, "subset", on_subset),
        hooked_function(lgb.cv, cv_hook(watch, describe_cv)),
        hooked_method(lgb.Dataset, "construct", on_construct),
        hooked_method(lgb.LGBMClassifier, "fit", _on_classifier_fit),
        hooked_function(lgb.train, train_hook(watch, lambda call: _describe(call, inputs), _best_round)),
    ):
        yield


def _on_classifier_fit(fit: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The classifier encodes y before training, so its index and its words are only to be had here."""
    call = None
    # Wrong arguments are for LightGBM to report.
    with suppress(TypeError):
        call = named_arguments(fit, args, kwargs)
    token = _estimator_call.set(call)
    try:
        return fit(*args, **kwargs)
    finally:
        _estimator_call.reset(token)


def _best_round(booster: lgb.Booster) -> int | None:
    return booster.best_iteration or None


def _describe(call: dict[str, Any], inputs: Inputs) -> Fit:
    train_set, valid_sets = call["train_set"], call["valid_sets"] or []
    valid_sets = [valid_sets] if isinstance(valid_sets, lgb.Dataset) else valid_sets
    trial, notes = _trial(call), []
    parts = {dataset: _part(dataset, inputs) for dataset in dict.fromkeys([train_set, *valid_sets])}
    if estimator := _estimator_call.get():
        labels = dict(zip([*valid_sets, train_set], [*_eval_labels(estimator), estimator["y"]], strict=True))
        flipped = _buy_is_class_zero(estimator["y"], parts[train_set])
        for dataset, part in parts.items():
            label = 1 - part.label if flipped else part.label
            parts[dataset] = replace(part, label=label, label_index=index_of(labels[dataset]))
        class_weight = estimator["self"].class_weight
        trial = replace(
            trial, class_weight=str(class_weight) if class_weight else None, buy_is_class_zero=flipped
        )
        if flipped:
            notes.append(
                "LGBMClassifier sorts text labels, which made BUY its class 0: scale_pos_weight and "
                "predict_proba(X)[:, 1] are about NOT_BUY. Give it 1 and 0. In this fold BUY is 1."
            )
    parts[train_set] = _with_declared_categories(parts[train_set], train_set, trial)
    watched = [parts[dataset] for dataset in valid_sets]
    return describe_fit(parts[train_set], watched, trial, notes)


def _trial(call: dict[str, Any]) -> Trial:
    given = {**call["train_set"].get_params(), **call["params"]}
    params = plain_params(given)
    patience = first_given(params, PATIENCE_NAMES)
    stopping = {
        "first_metric_only": params.get("first_metric_only"),
        "min_delta": params.get("early_stopping_min_delta"),
    }
    for callback in call["callbacks"] or ():
        if hasattr(callback, "stopping_rounds"):
            patience = callback.stopping_rounds
            stopping = {name: getattr(callback, name) for name in stopping}
    unrecorded = {
        "a custom objective": callable(given.get("objective")),
        "a custom metric": bool(call["feval"]),
        "an initial model": call["init_model"] is not None,
        "initial scores": call["train_set"].init_score is not None,
    }
    return Trial(
        "lightgbm",
        params,
        rounds=int(first_given(params, ROUNDS_NAMES) or call["num_boost_round"]),
        patience=int(patience) if patience and patience > 0 else None,
        stopping={name: value for name, value in plain_params(stopping).items() if value},
        unrecorded=tuple(name for name, used in unrecorded.items() if used),
    )


def _part(dataset: Any, inputs: Inputs) -> Part:
    if dataset.used_indices is not None:
        return _part(dataset.reference, inputs).take(np.asarray(dataset.used_indices))
    X, y = inputs.get(dataset, (dataset.data, dataset.label))
    if X is None:
        raise InputError(
            "a Dataset was constructed before the block and has freed its rows; "
            "create it inside the block, or with free_raw_data=False"
        )
    named = isinstance(dataset.feature_name, list) and not isinstance(X, pd.DataFrame)
    features = as_frame(X, "the Dataset's data", dataset.feature_name if named else None)
    label = as_series(dataset.label, "the label", len(features))
    return Part(features, label, index_of(X), index_of(y), weight_column(dataset.weight, len(label)))


def _with_declared_categories(part: Part, dataset: Any, trial: Trial) -> Part:
    declared = dataset.categorical_feature
    if declared == "auto":
        declared = trial.params.get("categorical_feature")
    if isinstance(declared, str):
        declared = [
            int(name) if name.isdigit() else name for name in declared.removeprefix("name:").split(",")
        ]
    if not declared:
        return part
    columns = part.features.columns
    chosen = [name for position, name in enumerate(columns) if name in declared or position in declared]
    return replace(part, features=part.features.astype(dict.fromkeys(chosen, "category")))


def _eval_labels(estimator: dict[str, Any]) -> list[Any]:
    if (pairs := estimator["eval_set"]) is not None:
        return [y for _, y in ([pairs] if isinstance(pairs, tuple) else pairs)]
    labels = estimator.get("eval_y")
    return [] if labels is None else list(labels) if isinstance(labels, tuple) else [labels]


def _buy_is_class_zero(y: Any, encoded: Part) -> bool:
    try:
        meant = read_labels(as_series(y, "y", len(encoded.label)), "y", [])
    except InputError:
        return False
    return np.array_equal(meant, 1 - encoded.label.to_numpy())
