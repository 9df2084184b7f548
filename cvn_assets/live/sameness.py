"""Whether today's inputs and recipe are still those that a model or a study was made from."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from cvn_assets.dataset.feature_choice import context_columns, without_paths
from cvn_assets.dataset.features import built_in_names
from cvn_assets.errors import InputError
from cvn_assets.models.model_file.provenance import Provenance, agree
from cvn_assets.settings.dataset import Features
from cvn_assets.settings.training import Recipe
from cvn_assets.store.model_versions import LookAhead, ModelVersion


def is_same_recipe(first: Recipe, second: Recipe) -> bool:
    """Wherever their files lie, as a project may move. What those hold is for `what_differs` to tell."""
    return _placeless(first) == _placeless(second)


def concerns(finding: LookAhead | None, version: ModelVersion | None) -> bool:
    """Look-ahead lies in the features and the label, whatever is trained on them."""
    if finding is None or version is None:
        return False
    return _rows_of(finding.recipe) == _rows_of(version.recipe)


def _placeless(recipe: Recipe) -> tuple[object, ...]:
    return {**dict(recipe), "features": None}, _rows_of(recipe)


def _rows_of(recipe: Recipe) -> tuple[object, ...]:
    function = (recipe.features.extra or "").rpartition(":")[2]
    return without_paths(recipe.features), function, recipe.label


def what_differs(
    provenance: Provenance, names: Sequence[str], table: pd.DataFrame, features: Features
) -> str | None:
    """`table` is made with `features` from today's files. It must repeat the newest stored row, or most.

    Raises `InputError` if it starts after them all.
    """
    time = max(provenance.rows)
    stored, columns = np.array(provenance.rows[time], np.float32), table.columns.get_indexer(pd.Index(names))
    if len(stored) != len(names) or (columns < 0).any():
        return "the features have other columns"
    if len(table) and table.index[0] > time:
        start = provenance.trained_from or min(provenance.rows)
        raise InputError(f"the candles start too late to be recognised (keep them from {start:%F})")
    if time not in table.index:
        return f"the candles no longer give features for {time:%F %R}, by which they are recognised"
    is_same = agree(table.loc[time].to_numpy()[columns], stored)
    differing = list(compress(names, ~is_same))
    # The newest row is the likeliest to have been revised by the exchange.
    if differing and provenance.agreement(table, names).all(axis=1).mean() > 0.5:
        differing = []
    if any(name in built_in_names() for name in differing):
        return "the candles of the same dates are different"
    # A sample tells an edit from a history that starts on another day, which one row cannot.
    if provenance.extra and features.extra:
        differing = context_columns(features, differing) or provenance.extra.changed_columns(features.extra)
    return f"the feature {differing[0]!r} has other values" if differing else None
