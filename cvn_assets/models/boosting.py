"""The boosting loop: XGBoost grows the trees; the objective supplies derivatives and says when to stop."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import xgboost
from numpy.typing import NDArray

from cvn_assets.errors import ConstantModelError, DivergedFitError
from cvn_assets.models.forest import Forest
from cvn_assets.models.objective import Objective
from cvn_assets.settings.training import Trees

# A fit has run away when even its best round has this many times the val loss of a constant.
_RUNAWAY = 2.0
# Bounds the rows × trees table of leaves that scoring a batch makes.
_MAX_BATCH = 64
_CALM_DOWN = "lower learning_rate, or raise min_child_weight and reg_lambda"

Watch = Callable[[list[float]], None]


@dataclass(frozen=True)
class Boosted:
    forest: Forest
    val_margins: NDArray[np.float32]
    best_round: int
    learning_curve: list[float]

    @property
    def best_loss(self) -> float:
        return self.learning_curve[self.best_round - 1]


def boost(
    train: xgboost.DMatrix,
    val: xgboost.DMatrix,
    objective: Objective,
    trees: Trees,
    threads: int,
    watch: Watch | None = None,
) -> Boosted:
    """Grow trees until the val loss has not fallen for `early_stopping_rounds`, and keep the best round.

    `watch` sees the learning curve as it grows, and may raise to end the fit.
    """
    booster = xgboost.Booster(xgboost_params(trees, objective.base_margin, threads), [train])
    val_margins = np.full(val.num_row(), objective.base_margin, np.float32)
    constant_loss = objective.val_loss(val_margins)
    curve: list[float] = []
    best_round, best_loss, best_margins = 0, np.inf, val_margins

    # Every round up to the best one plus the patience is needed whatever val says of it. So those trees
    # are grown and then scored together, which reads the val rows once instead of once per tree.
    while (done := len(curve)) < (due := min(best_round + trees.early_stopping_rounds, trees.n_estimators)):
        until = min(due, done + _MAX_BATCH)
        for at in range(done, until):
            grow_tree(booster, train, objective, at)
        for step in _leaf_values(booster[done:until], val):
            val_margins = val_margins + step
            curve.append(objective.val_loss(val_margins))
            if not np.isfinite(curve[-1]):
                raise DivergedFitError(f"the val loss is {curve[-1]} at round {len(curve)}; {_CALM_DOWN}")
            # A round that has not yet told any two rows apart is no candidate, however low its loss.
            if curve[-1] < best_loss and (best_round or val_margins.min() < val_margins.max()):
                best_round, best_loss, best_margins = len(curve), curve[-1], val_margins
        if watch:
            watch(curve)

    if not best_round:
        raise ConstantModelError(
            f"{len(curve)} rounds on {train.num_row():,} rows gave every val row the same score;"
            f" check that the features vary, or lower min_child_weight from {trees.min_child_weight:g}"
        )
    if best_loss > _RUNAWAY * constant_loss:
        raise DivergedFitError(
            f"the val loss ran away from {constant_loss:.3g} to {best_loss:.3g} at best; {_CALM_DOWN}"
        )
    return Boosted(Forest(bytes(booster[:best_round].save_raw("json"))), best_margins, best_round, curve)


def grow_tree(booster: xgboost.Booster, train: xgboost.DMatrix, objective: Objective, at: int) -> None:
    margins = booster.predict(train, output_margin=True, training=True, validate_features=False)
    gradient, hessian = objective.derivatives(margins)
    booster.boost(train, at, grad=gradient, hess=hessian)


def xgboost_params(trees: Trees, base_margin: float, threads: int) -> dict[str, object]:
    return {
        **trees.model_dump(exclude={"n_estimators", "early_stopping_rounds"}),
        "tree_method": "hist",
        # This objective only makes the saved model return margins: the derivatives are ours.
        "objective": "reg:squarederror",
        "base_score": base_margin,
        # XGBoost's boosters share one random generator, and making any of them reseeds it.
        "seed_per_iteration": True,
        "nthread": threads,
    }


def _leaf_values(booster: xgboost.Booster, rows: xgboost.DMatrix) -> Iterator[NDArray[np.float32]]:
    """What each tree in turn adds to each row's margin."""
    leaves = booster.predict(rows, pred_leaf=True, validate_features=False).reshape(rows.num_row(), -1)
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    for tree, reached in zip(trees, leaves.T, strict=True):
        # XGBoost's format keeps a leaf's value where a branch has its threshold.
        yield np.array(tree["split_conditions"], np.float32).take(reached.astype(np.intp))
