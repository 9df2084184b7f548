"""One LightGBM tree on the fold, and the same tree on labels that cannot be learnt."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvn_assets.errors import InputError
from cvn_assets.forensics.evidence import Evidence
from cvn_assets.metrics.ranking import roc_auc

TREE_PARAMS = {
    "objective": "binary",
    "num_leaves": 31,
    "max_depth": 6,
    "learning_rate": 0.1,
    "lambda_l2": 1.0,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "feature_fraction": 0.8,
    "seed": 0,
    # Finding the bins costs more than growing the tree.
    "max_bin": 63,
    "bin_construct_sample_cnt": 4_000,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "metric": "none",
    "verbosity": -1,
}
SHAP_ROWS = 500


@dataclass(frozen=True, eq=False)
class Tree:
    probabilities: dict[str, NDArray]
    """For the rows of `Evidence.rows`."""
    chance_train_auc: float
    contributions: NDArray
    """Mean absolute SHAP value of each feature, on train."""


def grow_tree(evidence: Evidence, *, every_feature: bool = False) -> Tree:
    import lightgbm

    train = evidence.rows["train"]
    params = _params(evidence) | ({"feature_fraction": 1.0} if every_feature else {})
    labels = train.is_buy.astype(np.float32)
    dataset = lightgbm.Dataset(
        train.values,
        labels,
        weight=usable_weights(evidence),
        categorical_feature=evidence.text_columns,
        params=params,
    )
    try:
        booster = lightgbm.train(params, dataset, 1, keep_training_booster=True)
    except lightgbm.basic.LightGBMError as error:
        raise InputError(
            f"LightGBM refused the tree's parameters: {str(error).strip().splitlines()[0]}"
        ) from None
    probabilities = {
        name: np.asarray(booster.predict(rows.values, num_threads=1)) for name, rows in evidence.rows.items()
    }
    explained = train.values[:: -(-len(train) // SHAP_ROWS)]
    shap = np.asarray(booster.predict(explained, pred_contrib=True, num_threads=1))[:, :-1]

    # Rotated, not shuffled: overlapping labels come in runs, and runs are easier to memorise.
    rotated = np.roll(labels, len(labels) // 2)
    chance = lightgbm.train(params, dataset.set_label(rotated), 1, keep_training_booster=True)
    chance_auc = roc_auc(rotated, np.asarray(chance.predict(train.values, num_threads=1)))
    return Tree(probabilities, chance_auc or 0.5, np.abs(shap).mean(axis=0))


def usable_weights(evidence: Evidence) -> NDArray | None:
    """Train's weights, unless they are the kind that F2 blocks."""
    rows, weight = evidence.rows["train"], evidence.fold.train.weight
    if weight is None:
        return None
    weight = weight[rows.positions]
    valid = np.isfinite(weight).all() and (weight >= 0).all()
    return (
        weight / weight.mean() if valid and weight[rows.is_buy].any() and weight[~rows.is_buy].any() else None
    )


def _params(evidence: Evidence) -> dict[str, Any]:
    return TREE_PARAMS | evidence.tree_params
