"""Boosting a recipe's trees on one fold. Test rows are only ever scored."""

from functools import cache, cached_property
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray

from cvn_assets.dataset.fold import Fold, Split
from cvn_assets.errors import InputError
from cvn_assets.models.learners.booster import LEARNERS, Booster, require_learner
from cvn_assets.models.learners.early_stopping import Callback, EarlyStopping
from cvn_assets.models.learners.learner import Learner
from cvn_assets.models.losses.objective import Objective
from cvn_assets.models.model_file.record import TrainingRecord, usual_step_seconds
from cvn_assets.models.model_file.schema import FeatureSchema
from cvn_assets.models.training.booster_fit import BoosterFit, BoostingRun
from cvn_assets.models.training.recency import recency_weights
from cvn_assets.settings.training import Recipe, Trees

# Threads meet dozens of times a round. On a busy machine that made fits of a usual size 20 times slower.
_VALUES_PER_THREAD = 5_000_000

_version = cache(version)


class TrainingData:
    """A fold, with the preparation that all its variants share. Each part is made on first use."""

    def __init__(self, fold: Fold) -> None:
        self.fold = fold
        self._learners: dict[str, Learner] = {}

    @cached_property
    def schema(self) -> FeatureSchema:
        return FeatureSchema.of(self.fold)

    def learner(self, name: str) -> Learner:
        if name not in self._learners:
            self._learners[name] = LEARNERS[name](
                self.features(self.fold.train), self.features(self.fold.val)
            )
        return self._learners[name]

    def features(self, split: Split) -> NDArray[np.float32]:
        return self.schema.recoded(split.features, self.fold.categories)


def fit_booster(data: TrainingData, recipe: Recipe, threads: int = 1) -> BoosterFit:
    """Boost on train and stop on val. The recipe's calibration plays no part."""
    require_learner(recipe)
    fold = data.fold
    if not fold.feature_names:
        raise InputError("the fold has no feature columns")
    _check_split("train", fold.train)
    _check_split("val", fold.val)
    half_life = recipe.weights.half_life
    recency = recency_weights(fold.train, half_life) if half_life else None
    objective = Objective(fold.train, fold.val, recipe.loss, recency)
    learner = data.learner(recipe.learner)
    threads = max(1, min(threads, fold.train.features.size // _VALUES_PER_THREAD))

    def boost(trees: Trees, callback: Callback | None = None) -> BoostingRun:
        stopping = EarlyStopping(objective, trees, callback)
        return BoostingRun(trees, learner.boost(objective, trees, stopping, threads), stopping)

    best = boost(recipe.trees.changed(**dict.fromkeys(learner.lacks, 0)))
    if recipe.tuning.trials:
        from cvn_assets.models.training.tuning import tune

        best = tune(boost, best, recipe.tuning.trials, fixed=learner.lacks)
    booster = Booster(recipe.learner, best.content)
    record = TrainingRecord(
        columns=data.schema,
        loss=recipe.loss,
        trees=best.trees,
        trials=recipe.tuning.trials,
        best_iteration=best.stopping.best_round,
        learning_curve=tuple(best.stopping.learning_curve),
        buy_weight_ratio=objective.buy_weight_ratio,
        bar_seconds=usual_step_seconds(fold.train.timestamp),
        versions={name: _version(name) for name in ("cvn-assets", learner.library, "numpy", "scipy")},
        importance=booster.importance(len(fold.feature_names)),
    )
    test_margins = None if fold.test is None else booster.margins(data.features(fold.test))
    return BoosterFit(record, booster, best.stopping.best_margins, test_margins)


def _check_split(name: str, split: Split) -> None:
    is_buy, is_hold = split.label == 1, split.label == 0
    if len(odd := split.label[~(is_buy | is_hold)]):
        raise InputError(
            f"{name} has labels other than 0 and 1, such as {odd[0]:g};"
            " name the class that means BUY with --buy-class, or for soft labels give"
            " hard ones and set eps_buy and eps_hold"
        )
    if split.weight is not None:
        if not (np.isfinite(split.weight) & (split.weight >= 0)).all():
            raise InputError(f"{name} has weights that are negative, missing or infinite")
        is_buy, is_hold = is_buy & (split.weight > 0), is_hold & (split.weight > 0)
    for label, rows in (("BUY", is_buy), ("NOT_BUY", is_hold)):
        if not rows.any():
            weighed = "" if split.weight is None else " with a weight above zero"
            raise InputError(f"{name} has no {label} row{weighed}; one class is not enough to train on")
