"""LightGBM as a learner. It only grows the trees: the bins, the derivatives and the stopping are ours."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cvn_assets.errors import TrainingError
from cvn_assets.models.learners.bins import Bins
from cvn_assets.models.learners.early_stopping import EarlyStopping
from cvn_assets.models.learners.forest import Branch, Forest, ForestLearner, Tree
from cvn_assets.models.losses.focal import HESSIAN_FLOOR
from cvn_assets.settings.training import Trees

if TYPE_CHECKING:
    import lightgbm

    from cvn_assets.models.losses.objective import Objective

# By default every possible leaf gets a histogram, which takes gigabytes for deep trees.
_HISTOGRAM_MEGABYTES = 256


class LightGBM(ForestLearner):
    library = "lightgbm"
    file_name = "lightgbm.json"

    def __init__(self, train: NDArray[np.float32], val: NDArray[np.float32]) -> None:
        self._train, self._val = train, val
        self._quantised: dict[int, tuple[Bins, lightgbm.Dataset]] = {}

    def boost(self, objective: "Objective", trees: Trees, stopping: EarlyStopping, threads: int) -> bytes:
        import lightgbm

        if trees.subsample * len(self._train) < 1:
            raise TrainingError(f"subsample {trees.subsample:g} leaves none of {len(self._train):,} rows")
        if trees.max_bin not in self._quantised:
            self._quantised[trees.max_bin] = _quantise(self._train, trees.max_bin)
        bins, train = self._quantised[trees.max_bin]
        booster = lightgbm.Booster(_params(trees, len(self._train), threads), train)
        base, grown, val_sums = objective.base_margin, list[Tree](), np.zeros((1, len(self._val)))
        for batch in stopping.batches():
            new = _grow(booster, objective, bins, len(batch))
            steps = np.hstack(list(Forest.of(base, new).steps(self._val)))
            val_sums = np.vstack([val_sums[-1:], steps]).cumsum(axis=0)
            stopping.record((sums + base).astype(np.float32) for sums in val_sums[1:])
            grown += new
        return Forest.of(base, grown[: stopping.rounds_to_keep()]).to_bytes()


def _params(trees: Trees, rows: int, threads: int) -> dict[str, object]:
    return {
        "objective": "none",
        "max_depth": trees.max_depth,
        # As many as the depth allows, so that it is the only limit.
        "num_leaves": min(2**trees.max_depth, rows),
        "learning_rate": trees.learning_rate,
        "bagging_fraction": trees.subsample,
        "bagging_freq": 1,
        "feature_fraction": trees.colsample_bytree,
        # At 0 a leaf could be empty, which LightGBM takes for a fatal error.
        "min_sum_hessian_in_leaf": max(trees.min_child_weight, HESSIAN_FLOOR / 2),
        "min_data_in_leaf": 0,
        "lambda_l2": trees.reg_lambda,
        "seed": trees.seed,
        "histogram_pool_size": _HISTOGRAM_MEGABYTES,
        # Otherwise it times both layouts, and takes whichever was faster just then.
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": threads,
        "verbosity": -1,
    }


def _quantise(features: NDArray[np.float32], max_bin: int) -> tuple[Bins, "lightgbm.Dataset"]:
    """LightGBM takes bins only from another dataset, so it gets a tiny one that holds each number once."""
    import lightgbm

    bins = Bins(features, max_bin)
    every_bin = np.tile(np.arange(max_bin + 1, dtype=np.float32)[:, None], features.shape[1])
    every_bin[-1] = np.where(bins.has_missing, np.nan, 0)
    params = {
        "max_bin": max_bin + 1,
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
        "enable_bundle": False,
        "num_threads": 1,
        "verbosity": -1,
    }
    cuts = lightgbm.Dataset(every_bin, params=params)
    numbers = bins.numbers(features, missing=np.nan)
    return bins, lightgbm.Dataset(numbers, np.zeros(len(features)), cuts, params=params).construct()


def _grow(booster: "lightgbm.Booster", objective: "Objective", bins: Bins, rounds: int) -> list[Tree]:
    """One tree for each round. LightGBM keeps none for a round that finds no split, which adds 0."""

    def derivatives(sums: NDArray[np.float64], _: object) -> tuple[NDArray, NDArray]:
        return objective.derivatives((sums + objective.base_margin).astype(np.float32))

    counts = [booster.num_trees()]
    for _ in range(rounds):
        booster.update(fobj=derivatives)
        counts.append(booster.num_trees())
    kept = iter(booster.dump_model(start_iteration=counts[0])["tree_info"])
    return [_tree(next(kept)["tree_structure"], bins) if more else 0.0 for more in np.diff(counts)]


def _tree(node: dict[str, Any], bins: Bins) -> Tree:
    if "leaf_value" in node:
        return float(node["leaf_value"])
    return Branch(
        node["split_feature"],
        bins.threshold(node["split_feature"], node["threshold"]),
        not node["default_left"],
        node["split_gain"],
        _tree(node["left_child"], bins),
        _tree(node["right_child"], bins),
    )
