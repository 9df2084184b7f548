"""Whether today's inputs and recipe are still those that a model or a study was made from."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from cvn_assets.dataset.feature_choice import context_columns, without_paths
from cvn_assets.dataset.features import built_in_names
from cvn_assets.models.model_file.provenance import Provenance, agree
from cvn_assets.settings.dataset import Features
from cvn_assets.settings.training import Recipe


def is_same_recipe(first: Recipe, second: Recipe) -> bool:
    """Wherever their files lie, as a project may move. What those hold is for `what_differs` to tell."""
    return _placeless(first) == _placeless(second)


def _placeless(recipe: Recipe) -> tuple[object, ...]:
    function = (recipe.features.extra or "").rpartition(":")[2]
    return {**dict(recipe), "features": without_paths(recipe.features)}, function


def what_differs(
    provenance: Provenance, names: Sequence[str], table: pd.DataFrame, features: Features
) -> str | None:
    """`table` is made with `features` from today's files. It must repeat the newest row that was stored."""
    time = max(provenance.rows)
    stored, columns = np.array(provenance.rows[time], np.float32), table.columns.get_indexer(pd.Index(names))
    if len(stored) != len(names) or (columns < 0).any():
        return "the features have other columns"
    if time not in table.index:
        return f"the candles no longer give features for {time:%F %R}, by which they are recognised"
    is_same = agree(table.loc[time].to_numpy()[columns], stored)
    differing = list(compress(names, ~is_same))
    if any(name in built_in_names() for name in differing):
        return "the candles of the same dates are different"
    # A sample tells an edit from a history that starts on another day, which one row cannot.
    if provenance.extra and features.extra:
        differing = context_columns(features, differing) or provenance.extra.changed_columns(features.extra)
    return f"the feature {differing[0]!r} has other values" if differing else None
