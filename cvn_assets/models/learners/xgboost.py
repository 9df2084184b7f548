"""XGBoost as a learner. It only grows the trees: the derivatives and the stopping are ours."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cvn_assets.errors import ModelFileError
from cvn_assets.models.learners.early_stopping import EarlyStopping
from cvn_assets.models.learners.learner import Learner, Predictor
from cvn_assets.models.learners.xgboost_bins import finite, quantise
from cvn_assets.models.learners.xgboost_check import check_trees
from cvn_assets.settings.training import Trees

if TYPE_CHECKING:
    import xgboost

    from cvn_assets.models.losses.objective import Objective

# Threads meet dozens of times a round. On a busy machine that made fits of a usual size 20 times slower.
_VALUES_PER_THREAD = 5_000_000
# Bounds the rows × trees table of leaves that scoring a batch makes.
_MAX_BATCH = 64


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
        threads = max(1, min(threads, self._train.size // _VALUES_PER_THREAD))
        booster = xgboost.Booster(xgboost_params(trees, objective.base_margin, threads), [train])
        val_margins = np.full(objective.val_rows, objective.base_margin, np.float32)

        def margins_after_each(new_trees: xgboost.Booster) -> Iterator[NDArray[np.float32]]:
            nonlocal val_margins
            for step in _leaf_values(new_trees, self._val):
                val_margins = val_margins + step
                yield val_margins

        # The trees that are needed anyway are scored together, which reads the val rows once for them all.
        while batch := min(stopping.rounds_left, _MAX_BATCH):
            done = len(stopping.learning_curve)
            for at in range(done, done + batch):
                grow_tree(booster, train, objective, at)
            stopping.record(margins_after_each(booster[done : done + batch]))
        return bytes(booster[: stopping.rounds_to_keep()].save_raw("json"))

    @staticmethod
    def check(content: bytes, features: int) -> None:
        check_trees(content, features)

    @staticmethod
    def load(content: bytes) -> Predictor:
        import xgboost

        try:
            booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(content))
        except xgboost.core.XGBoostError:
            raise ModelFileError(
                f"XGBoost {xgboost.__version__} cannot read the trees; upgrade it, or train again"
            ) from None
        return lambda rows: booster.inplace_predict(
            finite(rows), predict_type="margin", validate_features=False
        )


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
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    for tree, reached in zip(trees, leaves.T, strict=True):
        # XGBoost's format keeps a leaf's value where a branch has its threshold.
        yield np.array(tree["split_conditions"], np.float32).take(reached.astype(np.intp))
