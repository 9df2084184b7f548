"""Training one variant on one fold. Test rows are only ever scored."""

from collections.abc import Callable
from functools import cache, cached_property
from importlib.metadata import version

import numpy as np
import xgboost
from numpy.typing import NDArray

from cvn_assets.data.fold import Fold, Split
from cvn_assets.errors import InputError
from cvn_assets.models.bins import quantise
from cvn_assets.models.boosting import Boosted, boost
from cvn_assets.models.columns import Columns
from cvn_assets.models.fit import Fit, Record
from cvn_assets.models.forest import finite
from cvn_assets.models.objective import Objective, buy_weight_ratio
from cvn_assets.settings.training import Loss, Trees


class TrainingData:
    """A fold, with the preparation that all its variants share. Each part is made on first use."""

    def __init__(self, fold: Fold) -> None:
        self.fold = fold
        self.columns = Columns.of(fold)
        self._quantised: dict[int, xgboost.DMatrix] = {}

    def train_matrix(self, max_bin: int) -> xgboost.DMatrix:
        if max_bin not in self._quantised:
            self._quantised[max_bin] = quantise(self._features(self.fold.train), max_bin)
        return self._quantised[max_bin]

    @cached_property
    def val_matrix(self) -> xgboost.DMatrix:
        return xgboost.DMatrix(self.val_features, nthread=1)

    @cached_property
    def val_features(self) -> NDArray[np.float32]:
        return finite(self._features(self.fold.val))

    @cached_property
    def test_features(self) -> NDArray[np.float32] | None:
        return None if self.fold.test is None else finite(self._features(self.fold.test))

    def _features(self, split: Split) -> NDArray[np.float32]:
        return self.columns.recoded(split.features, self.fold.categories)


def train_variant(data: TrainingData, loss: Loss, trees: Trees, *, trials: int = 0, threads: int = 1) -> Fit:
    """Boost on train and stop on val. With `trials`, that many other tree settings are tried as well."""
    fold = data.fold
    if not fold.feature_names:
        raise InputError("the fold has no feature columns")
    _check_split("train", fold.train)
    _check_split("val", fold.val)
    objective = Objective(fold.train, fold.val, loss)

    def fit(settings: Trees, watch: Callable[[list[float]], None] | None = None) -> Boosted:
        return boost(data.train_matrix(settings.max_bin), data.val_matrix, objective, settings, threads, watch)

    boosted = fit(trees)
    if trials:
        from cvn_assets.models.tuning import tune

        trees, boosted = tune(fit, trees, boosted, trials)
    record = Record(
        columns=data.columns,
        loss=loss,
        trees=trees,
        trials=trials,
        best_iteration=boosted.best_round,
        learning_curve=tuple(boosted.learning_curve),
        buy_weight_ratio=buy_weight_ratio(fold.train),
        bar_seconds=usual_step_seconds(fold.train.timestamp),
        versions=_versions(),
    )
    forest, test = boosted.forest, data.test_features
    return Fit(record, forest, boosted.val_margins, None if test is None else forest.margins(test))


def usual_step_seconds(times: NDArray | None) -> int | None:
    """The commonest time between rows. None where rows have no times."""
    if times is None or times.dtype.kind != "M":
        return None
    steps, counts = np.unique(np.diff(np.unique(times[~np.isnat(times)])), return_counts=True)
    return int(steps[counts.argmax()] / np.timedelta64(1, "s")) if len(steps) else None


def _check_split(name: str, split: Split) -> None:
    is_buy, is_hold = split.label == 1, split.label == 0
    if len(odd := split.label[~(is_buy | is_hold)]):
        raise InputError(
            f"{name} has labels other than 0 and 1, such as {odd[0]:g};"
            " for soft labels, give hard ones and set eps_buy and eps_hold"
        )
    if split.weight is not None:
        if not (np.isfinite(split.weight) & (split.weight >= 0)).all():
            raise InputError(f"{name} has weights that are negative, missing or infinite")
        is_buy, is_hold = is_buy & (split.weight > 0), is_hold & (split.weight > 0)
    for label, rows in (("BUY", is_buy), ("NOT_BUY", is_hold)):
        if not rows.any():
            weighed = "" if split.weight is None else " with a weight above zero"
            raise InputError(f"{name} has no {label} row{weighed}; one class is not enough to train on")


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("cvn-assets", "xgboost", "numpy", "scipy")}
