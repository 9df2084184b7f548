"""Training one variant on one fold. Test rows are only ever scored."""

from functools import cache, cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cvn_assets.dataset.fold import Fold, Split
from cvn_assets.errors import InputError
from cvn_assets.models.columns import Columns
from cvn_assets.models.fit import Fit, Record, usual_step_seconds
from cvn_assets.models.forest import finite
from cvn_assets.models.objective import Objective, buy_weight_ratio
from cvn_assets.settings.training import Loss, Trees

# XGBoost imports scikit-learn, which costs a second that a run with nothing to train should not pay.
if TYPE_CHECKING:
    import xgboost

# Threads meet dozens of times a round. On a busy machine that made fits of a usual size 20 times slower.
_CELLS_PER_THREAD = 5_000_000


class TrainingData:
    """A fold, with the preparation that all its variants share. Each part is made on first use."""

    def __init__(self, fold: Fold) -> None:
        self.fold = fold
        self.columns = Columns.of(fold)
        self._quantised: dict[int, xgboost.DMatrix] = {}

    def train_matrix(self, max_bin: int) -> "xgboost.DMatrix":
        from cvn_assets.models.bins import quantise

        if max_bin not in self._quantised:
            self._quantised[max_bin] = quantise(self.features(self.fold.train), max_bin)
        return self._quantised[max_bin]

    @cached_property
    def val_matrix(self) -> "xgboost.DMatrix":
        import xgboost

        return xgboost.DMatrix(finite(self.features(self.fold.val)), nthread=1)

    def features(self, split: Split) -> NDArray[np.float32]:
        return self.columns.recoded(split.features, self.fold.categories)


def train_variant(data: TrainingData, loss: Loss, trees: Trees, *, trials: int = 0, threads: int = 1) -> Fit:
    """Boost on train and stop on val. With `trials`, that many other tree settings are tried as well."""
    from cvn_assets.models.boosting import Boosted, Watch, boost

    fold = data.fold
    if not fold.feature_names:
        raise InputError("the fold has no feature columns")
    _check_split("train", fold.train)
    _check_split("val", fold.val)
    threads = max(1, min(threads, fold.train.features.size // _CELLS_PER_THREAD))
    objective = Objective(fold.train, fold.val, loss)

    def fit(settings: Trees, watch: Watch | None = None) -> Boosted:
        return boost(
            data.train_matrix(settings.max_bin), data.val_matrix, objective, settings, threads, watch
        )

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
    test_margins = None if fold.test is None else boosted.forest.margins(data.features(fold.test))
    return Fit(record, boosted.forest, boosted.val_margins, test_margins)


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
