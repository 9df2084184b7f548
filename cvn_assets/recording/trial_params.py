"""Training parameters as plain data: what a trial stores, and the part of it that is safe to replay."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cvn_assets.dataset.fold import Trial
from cvn_assets.dataset.fold_file import distinct_feature_names

ROUNDS_NAMES = (
    *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round", "num_rounds"),
    *("nrounds", "num_boost_round", "n_estimators", "max_iter"),
)
PATIENCE_NAMES = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
CATEGORICAL_NAMES = (
    *("categorical_feature", "cat_feature", "categorical_column", "cat_column", "categorical_features"),
)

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
        cegb_tradeoff
        cegb_penalty_split
        cegb_penalty_feature_lazy
        cegb_penalty_feature_coupled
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
_CONSTRAINTS = {
    "lightgbm": """
        monotone_constraints mc monotone_constraint monotonic_cst
        interaction_constraints
        feature_contri feature_contrib fc fp feature_penalty
    """,
    "xgboost": """
        monotone_constraints
        interaction_constraints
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
        max_cat_threshold
        max_cat_to_onehot
        monotone_constraints_method monotone_constraining_method mc_method
        monotone_penalty monotone_splits_penalty ms_penalty mc_penalty
        linear_tree linear_trees
        linear_lambda
        extra_seed
        data_random_seed data_seed
        drop_rate rate_drop
        max_drop
        skip_drop
        xgboost_dart_mode
        uniform_drop
        drop_seed
        use_quantized_grad
        num_grad_quant_bins
        quant_train_renew_leaf
        stochastic_rounding
        max_bin_by_feature
        use_missing
        feature_pre_filter
        enable_bundle is_enable_bundle bundle
        is_enable_sparse is_sparse enable_sparse sparse
        num_class num_classes
        multi_error_top_k
        reg_sqrt
        alpha
        fair_c
        poisson_max_delta_step
        tweedie_variance_power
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
        max_cat_threshold
        booster
        num_parallel_tree
        sampling_method
        seed_per_iteration
        feature_weights
        sample_type
        normalize_type
        rate_drop
        one_drop
        skip_drop
        updater
        feature_selector
        top_k
        num_class
        multi_strategy
        boost_from_average
        disable_default_eval_metric
        huber_slope
        quantile_alpha
        tweedie_variance_power
    """,
}
# These can change the model too, but they name a file, a device or a host.
_WITHHELD = {
    "lightgbm": """
        forcedsplits_filename fs forced_splits_filename forced_splits_file forced_splits
        forcedbins_filename
        device_type device
        machines workers nodes
        machine_list_filename machine_list_file machine_list mlist
    """,
    "xgboost": "device",
}
# LightGBM joins parameters with spaces, so a value with a space in it could bring in another parameter.
_WORDS = re.compile(r"[\w:.@,+()\[\]-]*")
_DEVICES = re.compile("gpu|cuda|sycl", re.IGNORECASE)
_ROUND_BRACKETS = str.maketrans("[]", "()")


def plain_params(params: Mapping[Any, Any]) -> dict[str, Any]:
    """The parameters that JSON can hold. Unset ones, functions and other objects are left out."""
    plain = {str(name): _plain(value) for name, value in params.items()}
    return {name: value for name, value in plain.items() if value is not None}


def first_given(params: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    """The value that LightGBM takes: the main name's, or else the shortest alias's, in alphabetical order."""
    main, *aliases = names
    ranked = (main, *sorted(aliases, key=lambda alias: (len(alias), alias)))
    return next((params[name] for name in ranked if params.get(name) is not None), None)


def replayable_params(trial: Trial, features: Sequence[str] = ()) -> dict[str, Any]:
    """The trial's learning parameters under their main names, with features by position."""
    given = _learning_params(trial, features)
    return {name: value for name, value in given.items() if _is_harmless(value)}


def withheld_params(trial: Trial, features: Sequence[str]) -> list[str]:
    """The parameters that may have shaped the fit, and that a replay does not pass on."""
    unsafe = [name for name, value in _learning_params(trial, features).items() if not _is_harmless(value)]
    given = _by_main_name(trial, _WITHHELD[trial.library])
    return [*unsafe, *(name for name, value in given.items() if value not in ("", "cpu"))]


def tree_limit_names(trial: Trial) -> list[str]:
    return [names[0] for names in _lines(_TREE_LIMITS[trial.library])]


def constraint_names(trial: Trial) -> list[str]:
    return [names[0] for names in _lines(_CONSTRAINTS[trial.library])]


def _learning_params(trial: Trial, features: Sequence[str]) -> dict[str, Any]:
    tables = (_TREE_LIMITS, _CONSTRAINTS, _OTHERS)
    params = _by_main_name(trial, "".join(table[trial.library] for table in tables))
    for name in params.keys() & {"monotone_constraints", "interaction_constraints"}:
        params[name] = _by_position(name, params[name], trial.library, features)
    return params


def _by_main_name(trial: Trial, table: str) -> dict[str, Any]:
    def chosen(names: tuple[str, ...]) -> Any:
        if trial.library == "lightgbm":
            return first_given(trial.params, names)
        # XGBoost applies its parameters in alphabetical order, so the last name wins.
        return trial.params.get(max(trial.params.keys() & names, default=names[0]))

    return {names[0]: value for names in _lines(table) if (value := chosen(names)) is not None}


def _by_position(name: str, value: Any, library: str, features: Sequence[str]) -> Any:
    """A constraint as the library takes it for unnamed columns. None if the fold lacks a feature of it."""

    def position(feature: Any) -> int:
        if isinstance(feature, str):
            return features.index(distinct_feature_names([feature])[0])
        # LightGBM does not check this, and would read past the end of its memory.
        return range(len(features)).index(feature)

    try:
        if name == "interaction_constraints":
            if isinstance(value, str):
                value = [map(int, re.findall(r"-?\d+", group)) for group in value.split("]") if group]
            groups = [[position(feature) for feature in group] for group in value]
            return groups if library == "lightgbm" else str(groups).replace(" ", "")
        if isinstance(value, Mapping):
            signs = {position(feature): sign for feature, sign in value.items()}
            value = [signs.get(at, 0) for at in range(len(features))]
        return value if library == "lightgbm" else re.sub(r"\s", "", str(value)).translate(_ROUND_BRACKETS)
    except (ValueError, TypeError):
        return None


def _lines(table: str) -> list[tuple[str, ...]]:
    return [tuple(line.split()) for line in table.splitlines() if line.strip()]


def _is_harmless(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_harmless, value))
    text = str(value)
    return isinstance(value, str | int | float) and bool(_WORDS.fullmatch(text)) and not _DEVICES.search(text)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    # A set keeps the order that LightGBM read it in, which decides the first metric.
    if isinstance(value, list | tuple | set):
        return [plain for item in value if (plain := _plain(item)) is not None]
    if isinstance(value, Mapping):
        return plain_params(value)
    return value if isinstance(value, str | int | float) else None
