"""What `capture` learns from one training call, whichever library took it."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from cvn_assets.dataset.fold import Fold, Trial
from cvn_assets.recording.fold_parts import Part, as_series, fold_from_parts
from cvn_assets.recording.hooks import Hook


@dataclass(frozen=True, eq=False)
class RecordedFit:
    """The rows as a fold, and the parameters as a trial."""

    fold: Fold
    trial: Trial
    parts: Mapping[str, Part]
    """The rows before they were rounded to float32."""


Outcome = Callable[[Trial, Any], Trial]
"""The trial with its best round, given what the training call returned."""
Watcher = Callable[[Callable[[], RecordedFit], Callable[[], Any], Outcome], Any]
"""Called as `watch(describe, train, outcome)`. It records the fit, and returns what `train()` does."""

_cv_subsets: ContextVar[list[Any] | None] = ContextVar("cv_subsets", default=None)


def named_arguments(function: Callable[..., Any], args: Sequence, kwargs: Mapping) -> dict[str, Any]:
    bound = signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.arguments


def describe_fit(train: Part, watched: Sequence[Part], trial: Trial, notes: list[str]) -> RecordedFit:
    """Val is the set that XGBoost stops on, its last. LightGBM stops on any, so it is the first."""
    roles = [
        "train" if part is train else "train_copy" if _same(part, train) else "other" for part in watched
    ]
    parts = {"train": train}
    if others := [position for position, role in enumerate(roles) if role == "other"]:
        position = others[-1 if trial.library == "xgboost" else 0]
        roles[position], parts["val"] = "val", watched[position]
        if len(others) > 1:
            notes.append(f"The fit watched {len(others)} sets besides train; val is number {position + 1}.")
            trial = replace(trial, unrecorded=(*trial.unrecorded, "a second validation set"))
        names, train_names = parts["val"].features.columns, train.features.columns
        if not names.equals(train_names) and set(names) == set(train_names):
            notes.append("Val's columns came in another order than train's, and are kept so, as in the fit.")
    fold = fold_from_parts(parts, every_column_is_a_feature=True, notes=list(dict.fromkeys(notes)))
    return RecordedFit(fold, replace(trial, valid_sets=tuple(roles)), parts)


def weight_column(weight: Any, rows: int) -> dict[str, pd.Series]:
    """In float32, as both libraries hold it. Weights that are all 1 are no weights."""
    if weight is None or not len(weight):
        return {}
    values = as_series(weight, "weight", rows).astype(np.float32)
    return {} if (values == 1).all() else {"weight": values}


def note_cv_subset(subset: Any) -> Any:
    if (subsets := _cv_subsets.get()) is not None:
        subsets.append(subset)
    return subset


def cv_hook(watch: Watcher, describe: Callable[[dict[str, Any], Any, Any], RecordedFit]) -> Hook:
    """Record a `cv` call's last split, which in a walk-forward is the longest.

    Both libraries cut each split's train rows and then its val rows, which reach `note_cv_subset`.
    """

    def on_cv(cv: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        subsets: list[Any] = []
        token = _cv_subsets.set(subsets)
        try:
            history = cv(*args, **kwargs)
        finally:
            _cv_subsets.reset(token)

        def last_split() -> RecordedFit:
            fit = describe(named_arguments(cv, args, kwargs), *subsets[-2:])
            note = f"This is the last of a cross-validation's {len(subsets) // 2} splits."
            return RecordedFit(
                replace(fit.fold, notes=(*fit.fold.notes, note)),
                replace(fit.trial, unrecorded=(*fit.trial.unrecorded, "the other splits")),
                fit.parts,
            )

        def outcome(trial: Trial, _: Any) -> Trial:
            # An early stop cuts the history at the best round.
            return replace(trial, best_round=next((len(history[key]) for key in history), None))

        return watch(last_split, lambda: history, outcome)

    return on_cv


def _same(part: Part, other: Part) -> bool:
    return part.features.equals(other.features) and np.array_equal(part.label, other.label, equal_nan=True)
