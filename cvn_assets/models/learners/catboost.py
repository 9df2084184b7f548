"""CatBoost as a learner, with its symmetric trees. The bins, the derivatives and the stopping are ours."""

import json
import re
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cvn_assets.errors import DivergedFitError, InputError, TrainingError
from cvn_assets.models.learners.bins import Bins
from cvn_assets.models.learners.catboost_hooks import MOST_ROWS, VAL_LABEL, Hooks
from cvn_assets.models.learners.early_stopping import EarlyStopping
from cvn_assets.models.learners.forest import Branch, Forest, ForestLearner, Tree
from cvn_assets.settings.training import Trees

if TYPE_CHECKING:
    import catboost

    from cvn_assets.models.losses.objective import Objective

# CatBoost's own rule is that a missing value is lower than any other.
_MISSING = -1
_SOURCE_LINE = re.compile(r"^\S+:\d+: ")


class CatBoost(ForestLearner):
    library = "catboost"
    file_name = "catboost.json"
    # A symmetric tree splits every node of a level alike, however small.
    lacks = ("min_child_weight",)

    def __init__(self, train: NDArray[np.float32], val: NDArray[np.float32]) -> None:
        if len(train) > MOST_ROWS:
            raise InputError(f'learner "catboost" takes {MOST_ROWS:,} train rows at most, not {len(train):,}')
        self._train, self._val = train, val
        self._quantised: dict[int, tuple[Bins, catboost.Pool, catboost.Pool]] = {}

    def boost(self, objective: "Objective", trees: Trees, stopping: EarlyStopping, threads: int) -> bytes:
        import catboost

        if trees.max_bin not in self._quantised:
            self._quantised[trees.max_bin] = _quantise(self._train, self._val, trees.max_bin)
        bins, train, val = self._quantised[trees.max_bin]
        # The derivatives are weighted already, but CatBoost also divides by the weights to score a split.
        train.set_weight(objective.weights)
        hooks = Hooks(objective, stopping)
        params = _params(trees, float(objective.weights.mean()), threads)
        model = catboost.CatBoost({**params, "loss_function": hooks, "eval_metric": hooks})
        try:
            with warnings.catch_warnings():
                # It warns that it cannot compile the hooks with Numba, which they do not need.
                warnings.filterwarnings("ignore", category=UserWarning, module="catboost")
                model.fit(train, eval_set=val, callbacks=[hooks])
        except catboost.CatBoostError as error:
            # What is raised inside a hook comes back as text.
            cause = str(error).strip().splitlines()[-1]
            if "Interrupt" in cause:
                raise KeyboardInterrupt from None
            raise TrainingError(f"CatBoost could not train: {_SOURCE_LINE.sub('', cause)}") from None
        if hooks.error:
            raise hooks.error
        if stopping.rounds_left:
            raise DivergedFitError(
                f"CatBoost gave up after {len(stopping.learning_curve)} rounds, as it does when a leaf is not"
                " finite; raise reg_lambda"
            )
        return Forest.of(objective.base_margin, _trees(model, stopping.rounds_to_keep(), bins)).to_bytes()


def _params(trees: Trees, mean_weight: float, threads: int) -> dict[str, object]:
    return {
        "iterations": trees.n_estimators,
        "depth": trees.max_depth,
        "learning_rate": trees.learning_rate,
        "bootstrap_type": "Bernoulli",
        "subsample": trees.subsample,
        "rsm": trees.colsample_bytree,
        # CatBoost multiplies this by the mean weight.
        "l2_leaf_reg": trees.reg_lambda / mean_weight,
        "random_seed": trees.seed,
        # One Newton step a tree, on rows that keep their order: `Hooks` relies on both.
        "boosting_type": "Plain",
        "leaf_estimation_method": "Newton",
        "leaf_estimation_iterations": 1,
        "leaf_estimation_backtracking": "No",
        "has_time": True,
        "boost_from_average": False,
        "use_best_model": False,
        "thread_count": threads,
        "allow_writing_files": False,
        "logging_level": "Silent",
    }


def _quantise(
    train: NDArray[np.float32], val: NDArray[np.float32], max_bin: int
) -> tuple[Bins, "catboost.Pool", "catboost.Pool"]:
    import catboost

    bins = Bins(train, max_bin)
    rows = catboost.Pool(bins.numbers(train, _MISSING), np.arange(len(train)), thread_count=1)
    rows.quantize(border_count=max_bin)
    val_rows = catboost.Pool(bins.numbers(val, _MISSING), np.full(len(val), VAL_LABEL), thread_count=1)
    return bins, rows, val_rows


def _trees(model: "catboost.CatBoost", count: int, bins: Bins) -> list[Tree]:
    # A file is the only public way to a model's splits.
    with TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "model.json")), format="json")
        stored = json.loads(path.read_bytes())
    return [_tree(tree, bins) for tree in stored["oblivious_trees"][:count]]


class _Part(NamedTuple):
    """A subtree, with the weight of its rows and their mean step."""

    tree: Tree
    weight: float
    mean: float


def _tree(stored: dict[str, Any], bins: Bins) -> Tree:
    """Joins the leaves in pairs, level by level. The last split is the highest bit of a leaf's number."""
    leaves = zip(map(float, stored["leaf_values"]), stored["leaf_weights"], strict=True)
    parts = [_Part(value, weight, value) for value, weight in leaves]
    for split in reversed(stored["splits"] or []):
        column, half = split["float_feature_index"], len(parts) // 2
        threshold = bins.threshold(column, split["border"])
        parts = [_joined(parts[at], parts[at + half], column, threshold) for at in range(half)]
    return parts[0].tree


def _joined(left: _Part, right: _Part, column: int, threshold: float) -> _Part:
    if not (weight := left.weight + right.weight):
        return left  # Leaves that no row reached all add 0.
    # CatBoost keeps no gain. This is the weighted variance of the steps that the split explains.
    gain = left.weight * right.weight / weight * (left.mean - right.mean) ** 2
    mean = (left.weight * left.mean + right.weight * right.mean) / weight
    return _Part(Branch(column, threshold, False, gain, left.tree, right.tree), weight, mean)
