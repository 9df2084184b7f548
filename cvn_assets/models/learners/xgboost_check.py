"""Checking stored trees, because XGBoost trusts every index and a wrong one kills the process."""

import json
from typing import Any

import numpy as np

from cvn_assets.settings.training import MAX_DEPTH

_NO_CHILD, _NO_PARENT = -1, 2**31 - 1
_INDEXES = ("left_children", "right_children", "parents", "split_indices", "split_type", "default_left")
_VALUES = ("split_conditions", "base_weights", "loss_changes", "sum_hessian")
_CATEGORIES = ("categories", "categories_nodes", "categories_segments", "categories_sizes")
_LARGEST = float(np.finfo(np.float32).max)


def check_trees(content: bytes, features: int) -> None:
    """Raise `ValueError` unless this is what training writes: numeric trees that add up to one margin."""
    # With no escapes and no repeated keys, XGBoost's parser and Python's read the same document.
    _require(b"\\" not in content, "the trees hold escaped text")
    learner = json.loads(content.decode("ascii"), object_pairs_hook=_without_repeats)["learner"]
    booster, shape = learner["gradient_booster"], learner["learner_model_param"]
    model = booster["model"]
    count = len(model["trees"])
    _require(
        (booster["name"], learner["objective"]["name"]) == ("gbtree", "reg:squarederror")
        and (shape["num_class"], shape["num_target"]) == ("0", "1")
        and abs(float(shape["base_score"].strip("[]"))) <= _LARGEST
        and not any(model.get("cats", {}).values())
        and not booster.get("weight_drop")
        and not model.get("weight_drop"),
        "the trees are of another kind",
    )
    _require(shape["num_feature"] == str(features), "the trees take another number of features")
    _require(
        count > 0
        and model["gbtree_model_param"] == {"num_parallel_tree": "1", "num_trees": str(count)}
        and model["iteration_indptr"] == list(range(count + 1))
        and model["tree_info"] == [0] * count
        and [tree["id"] for tree in model["trees"]] == list(range(count)),
        "the trees are miscounted",
    )
    for tree in model["trees"]:
        _check_tree(tree, features)


def _check_tree(tree: dict[str, Any], features: int) -> None:
    name, nodes = f"tree {tree['id']}", len(tree["parents"])
    sizes = {
        "num_deleted": "0",
        "num_feature": str(features),
        "num_nodes": str(nodes),
        "size_leaf_vector": "1",
    }
    _require(
        nodes > 0
        and tree["tree_param"] == sizes
        and all(np.shape(tree[key]) == (nodes,) for key in (*_INDEXES, *_VALUES)),
        f"{name} has arrays of the wrong length",
    )
    left, right, parents, columns, types, missing_left = np.array([tree[key] for key in _INDEXES], np.int64)
    _require(((columns >= 0) & (columns < features)).all(), f"{name} splits on a feature that is not there")
    _require(not types.any() and not any(tree[key] for key in _CATEGORIES), f"{name} splits on categories")
    _require(
        (np.abs(tree["split_conditions"]) <= _LARGEST).all() and np.isin(missing_left, (0, 1)).all(),
        f"{name} has an impossible value",
    )
    # Walking down from the root must reach each node once, from its own parent.
    level, reached = np.array([0]), 0
    for _ in range(MAX_DEPTH + 1):
        reached += len(level)
        branches = level[left[level] != _NO_CHILD]
        level = np.append(left[branches], right[branches])
        _require(
            ((level > 0) & (level < nodes)).all() and (parents[level] == np.tile(branches, 2)).all(),
            f"{name} has a wrong child index",
        )
        if not len(level):
            break
    _require(
        not len(level)
        and reached == nodes
        and parents[0] == _NO_PARENT
        and (right == np.where(left == _NO_CHILD, _NO_CHILD, left + 1)).all(),
        f"the nodes of {name} make no tree",
    )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _require(len(found := dict(pairs)) == len(pairs), "the trees repeat a key")
    return found


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
