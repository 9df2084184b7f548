"""Training parameters as plain data: what a trial stores, and the part of it that is safe to replay."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from cvn_assets.data.fold import Trial

ROUNDS_NAMES = (
    *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round", "num_rounds"),
    *("nrounds", "num_boost_round", "n_estimators", "max_iter"),
)
PATIENCE_NAMES = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")

# Each line is one parameter: its main name, then its aliases. A stored trial is untrusted, and both
# libraries have parameters that write files or open sockets, so a replay passes on these and no others.
_TREE_LIMITS = {
    "lightgbm": """
        num_leaves num_leaf max_leaves max_leaf max_leaf_nodes
        max_depth
        min_data_in_leaf min_data_per_leaf min_data min_child_samples min_samples_leaf
        min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian min_hessian min_child_weight
        min_gain_to_split min_split_gain
        lambda_l1 reg_alpha l1_regularization
        lambda_l2 reg_lambda lambda l2_regularization
        max_delta_step max_tree_output max_leaf_output
        path_smooth
    """,
    "xgboost": """
        max_depth
        max_leaves
        min_child_weight
        gamma min_split_loss
        alpha reg_alpha
        lambda reg_lambda
        max_delta_step
    """,
}
_OTHERS = {
    "lightgbm": """
        objective objective_type app application loss
        metric metrics metric_types
        boosting boosting_type boost
        learning_rate shrinkage_rate eta
        scale_pos_weight
        is_unbalance unbalance unbalanced_sets
        bagging_fraction sub_row subsample bagging
        pos_bagging_fraction pos_sub_row pos_subsample pos_bagging
        neg_bagging_fraction neg_sub_row neg_subsample neg_bagging
        bagging_freq subsample_freq
        feature_fraction sub_feature colsample_bytree
        feature_fraction_bynode sub_feature_bynode colsample_bynode
        seed random_seed random_state
        bagging_seed bagging_fraction_seed
        feature_fraction_seed
        max_bin max_bins
        bin_construct_sample_cnt subsample_for_bin
        extra_trees extra_tree
        monotone_constraints mc monotone_constraint monotonic_cst
        data_sample_strategy
        top_rate
        other_rate
        boost_from_average
        sigmoid
        min_data_in_bin
        zero_as_missing
        cat_l2
        cat_smooth
        min_data_per_group
    """,
    "xgboost": """
        objective
        eval_metric
        learning_rate eta
        scale_pos_weight
        base_score
        subsample
        colsample_bytree
        colsample_bylevel
        colsample_bynode
        seed random_state
        tree_method
        grow_policy
        max_bin
        max_cat_to_onehot
    """,
}
# LightGBM joins parameters with spaces, so a value with a space in it could bring in another parameter.
_WORDS = re.compile(r"[\w:.@,+-]{1,200}")


def plain_params(params: Mapping[Any, Any]) -> dict[str, Any]:
    """The parameters that JSON can hold. Unset ones, functions and other objects are left out."""
    plain = {str(name): _plain(value) for name, value in params.items()}
    return {name: value for name, value in plain.items() if value is not None}


def first_given(params: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    return next((params[name] for name in names if params.get(name) is not None), None)


def replayable_params(trial: Trial) -> dict[str, Any]:
    """The trial's learning parameters under their main names."""
    lines = _lines(_TREE_LIMITS[trial.library] + _OTHERS[trial.library])
    given = {names[0]: first_given(trial.params, names) for names in lines}
    return {name: value for name, value in given.items() if _is_harmless(value)}


def tree_limit_names(trial: Trial) -> list[str]:
    return [names[0] for names in _lines(_TREE_LIMITS[trial.library])]


def _lines(table: str) -> list[tuple[str, ...]]:
    return [tuple(line.split()) for line in table.splitlines() if line.strip()]


def _is_harmless(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(item, str | int | float) and _WORDS.fullmatch(str(item)) for item in items)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, set):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple):
        return [plain for item in value if (plain := _plain(item)) is not None]
    if isinstance(value, Mapping):
        return plain_params(value)
    return value if isinstance(value, str | int | float) else None
