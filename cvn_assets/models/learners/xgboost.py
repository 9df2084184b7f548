"""XGBoost as a learner. It only grows the trees: the derivatives and the stopping are ours."""

import json
import sys
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cvn_assets.errors import ModelFileError
from cvn_assets.models.learners.bins import bin_edges, finite
from cvn_assets.models.learners.early_stopping import EarlyStopping
from cvn_assets.models.learners.forest import Branch, Forest, Tree
from cvn_assets.models.learners.learner import Learner, Predictor
from cvn_assets.models.learners.xgboost_check import check_trees
from cvn_assets.settings.training import Trees

if TYPE_CHECKING:
    import xgboost

    from cvn_assets.models.losses.objective import Objective

_MOST_ROWS_IN_NUMPY = 50_000


class XGBoost(Learner):
    library = "xgboost"
    file_name = "trees.json"

    def __init__(self, train: NDArray[np.float32], val: NDArray[np.float32]) -> None:
        import xgboost

        self._train, self._val = train, xgboost.DMatrix(finite(val), nthread=1)
        self._quantised: dict[int, xgboost.DMatrix] = {}

    def boost(self, objective: "Objective", trees: Trees, stopping: EarlyStopping, threads: int) -> bytes:
        import xgboost

        if trees.max_bin not in self._quantised:
            self._quantised[trees.max_bin] = quantise(self._train, trees.max_bin)
        train = self._quantised[trees.max_bin]
        booster = xgboost.Booster(xgboost_params(trees, objective.base_margin, threads), [train])
        val_margins = np.full(objective.val_rows, objective.base_margin, np.float32)

        def margins_after_each(new_trees: xgboost.Booster) -> Iterator[NDArray[np.float32]]:
            nonlocal val_margins
            for step in _leaf_values(new_trees, self._val):
                val_margins = val_margins + step
                yield val_margins

        for batch in stopping.batches():
            for at in batch:
                grow_tree(booster, train, objective, at)
            stopping.record(margins_after_each(booster[batch.start : batch.stop]))
        return bytes(booster[: stopping.rounds_to_keep()].save_raw("json"))

    @staticmethod
    def check(content: bytes, features: int) -> None:
        check_trees(content, features)

    @staticmethod
    def gains(content: bytes, features: int) -> NDArray[np.float64]:
        gains = np.zeros(features)
        for tree in _trees(content):
            is_branch = np.array(tree["left_children"]) > 0
            np.add.at(gains, tree["split_indices"], np.where(is_branch, tree["loss_changes"], 0))
        return gains

    @staticmethod
    def load(content: bytes) -> Predictor:
        in_library, in_numpy = cache(lambda: _in_library(content)), cache(lambda: _in_numpy(content))

        def margins(rows: NDArray[np.float32]) -> NDArray[np.float32]:
            # The two agree to the bit. Importing XGBoost takes longer than NumPy does over a few rows.
            is_worth_importing = "xgboost" in sys.modules or len(rows) > _MOST_ROWS_IN_NUMPY
            return (in_library() if is_worth_importing else in_numpy())(rows)

        return margins


def _in_library(content: bytes) -> Predictor:
    import xgboost

    try:
        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(content))
    except xgboost.core.XGBoostError:
        raise ModelFileError(
            f"XGBoost {xgboost.__version__} cannot read the trees; upgrade it, or train again"
        ) from None
    return lambda rows: booster.inplace_predict(finite(rows), predict_type="margin", validate_features=False)


def _in_numpy(content: bytes) -> Predictor:
    def branch(tree: dict[str, Any], at: int) -> Tree:
        left, value = tree["left_children"][at], tree["split_conditions"][at]
        if left < 0:
            return float(value)
        children = branch(tree, left), branch(tree, tree["right_children"][at])
        return Branch(tree["split_indices"][at], value, not tree["default_left"][at], 0.0, *children)

    learner = json.loads(content)["learner"]
    base_margin = float(learner["learner_model_param"]["base_score"].strip("[]"))
    # XGBoost adds each tree in turn to the base margin, in single precision.
    trees = [branch(tree, 0) for tree in learner["gradient_booster"]["model"]["trees"]]
    forest = Forest.of(0.0, [base_margin, *trees])
    return lambda rows: np.concatenate(
        [steps.cumsum(axis=0, dtype=np.float32)[-1].copy() for steps in forest.steps(rows)]
    )


def quantise(features: NDArray[np.float32], max_bin: int) -> "xgboost.QuantileDMatrix":
    """Sorting finds the cuts several times faster than XGBoost's sketch does.

    XGBoost takes cuts only from another matrix, so it gets a tiny one whose values are the bins' edges.
    """
    import xgboost

    cuts = xgboost.QuantileDMatrix(finite(bin_edges(features, max_bin)), max_bin=max_bin, nthread=1)
    return xgboost.QuantileDMatrix(finite(features), ref=cuts, max_bin=max_bin, nthread=1)


def grow_tree(booster: "xgboost.Booster", train: "xgboost.DMatrix", objective: "Objective", at: int) -> None:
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


def _leaf_values(booster: "xgboost.Booster", rows: "xgboost.DMatrix") -> Iterator[NDArray[np.float32]]:
    """What each tree in turn adds to each row's margin."""
    leaves = booster.predict(rows, pred_leaf=True, validate_features=False).reshape(rows.num_row(), -1)
    for tree, reached in zip(_trees(bytes(booster.save_raw("json"))), leaves.T, strict=True):
        # XGBoost's format keeps a leaf's value where a branch has its threshold.
        yield np.array(tree["split_conditions"], np.float32).take(reached.astype(np.intp))


def _trees(content: bytes) -> list[dict[str, Any]]:
    return json.loads(content)["learner"]["gradient_booster"]["model"]["trees"]
