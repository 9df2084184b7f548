"""Training one variant on one fold."""

from functools import cache
from importlib.metadata import version

import numpy as np

from cvn_assets.data.fold import Fold, Split
from cvn_assets.errors import InputError
from cvn_assets.models.boosting import boost
from cvn_assets.models.columns import Columns
from cvn_assets.models.fit import Fit, Record
from cvn_assets.models.objective import Objective, buy_weight_ratio
from cvn_assets.settings.training import Loss, Trees


class TrainingData:
    """A fold, with the preparation that all its variants share."""

    def __init__(self, fold: Fold) -> None:
        self.fold = fold
        self.columns = Columns.of(fold)


def train_variant(data: TrainingData, loss: Loss, trees: Trees, *, trials: int = 0, threads: int = 1) -> Fit:
    fold = data.fold
    for name in ("train", "val"):
        _check_split(name, getattr(fold, name))
    objective = Objective(fold.train, fold.val, loss)
    forest, best, curve = boost(fold.train.features, fold.val.features, objective, trees, threads)
    record = Record(
        columns=data.columns,
        loss=loss,
        trees=trees,
        trials=trials,
        best_iteration=best,
        learning_curve=curve,
        buy_weight_ratio=buy_weight_ratio(fold.train),
        bar_seconds=None,
        versions=_versions(),
    )
    test = None if fold.test is None else forest.margins(fold.test.features)
    return Fit(record, forest, forest.margins(fold.val.features), test)


def _check_split(name: str, split: Split) -> None:
    if not np.isin(split.label, (0, 1)).all():
        raise InputError(f"{name} has labels other than 0 and 1; smooth labels with eps_buy and eps_hold")


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("cvn-assets", "xgboost", "numpy", "scipy")}
