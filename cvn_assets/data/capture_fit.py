"""What `capture` learns from one training call, whichever library took it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, Protocol

from cvn_assets.data.fold import Fold, Trial
from cvn_assets.data.fold_parts import Part, fold_from_parts


@dataclass(frozen=True, eq=False)
class Fit:
    """The rows as a fold, and the parameters as a trial."""

    fold: Fold
    trial: Trial


class Watcher(Protocol):
    def __call__(self, describe: Callable[[], Fit], train: Callable[[], Any], best_round: Callable[[Any], int | None]) -> Any:
        """Record `describe()`, run `train()`, record the best round of the model, and return the model."""


def named_arguments(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    bound = signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.arguments


def describe_fit(train: Part, watched: Sequence[Part], trial: Trial, notes: list[str], *, last_is_val: bool) -> Fit:
    """Pick val among the `watched` sets: the first that is not the train rows, or the last."""
    roles = ["train" if part is train else "train_copy" if _same_rows(part, train) else "other" for part in watched]
    parts = {"train": train}
    if others := [position for position, role in enumerate(roles) if role == "other"]:
        position = others[-1 if last_is_val else 0]
        roles[position], parts["val"] = "val", watched[position]
        if len(others) > 1:
            notes.append(f"The fit watched {len(others)} sets besides train; val is number {position + 1} in its list.")
        names, train_names = parts["val"].features.columns, train.features.columns
        if not names.equals(train_names) and set(names) == set(train_names):
            notes.append("Val's columns came in another order than train's. They are kept so, as in the fit.")
    fold = fold_from_parts(parts, every_column_is_a_feature=True, notes=notes)
    return Fit(fold, replace(trial, valid_sets=tuple(roles)))


def _same_rows(part: Part, other: Part) -> bool:
    return part.features.shape == other.features.shape and part.features.equals(other.features)
