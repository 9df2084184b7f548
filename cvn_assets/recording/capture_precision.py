"""LightGBM bins float64 values. Where float32 would make two of them one, its bins and its trees change."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cvn_assets.dataset.fold import Fold, as_records
from cvn_assets.dataset.fold_values import is_numeric
from cvn_assets.recording.fold_parts import Part


def with_float64_features(fold: Fold, parts: Mapping[str, Part]) -> Fold:
    """The fold with every digit of the features that need them. The others cost nothing."""
    kept = {}
    for position, name in enumerate(fold.feature_names):
        columns = [part.features.iloc[:, position] for part in parts.values()]
        # A record's field needs a name.
        if name and all(map(is_numeric, columns)) and any(column.dtype != np.float32 for column in columns):
            values = np.concatenate([column.to_numpy(np.float64, na_value=np.nan) for column in columns])
            if _merges(values):
                kept[name] = values
    if not kept:
        return fold
    train, val = np.split(as_records(kept), [len(fold.train)])
    return replace(
        fold, train=replace(fold.train, float64_features=train), val=replace(fold.val, float64_features=val)
    )


def _merges(values: NDArray[np.float64]) -> bool:
    ordered = np.sort(values)
    with np.errstate(over="ignore"):
        rounded = ordered.astype(np.float32)
    return bool(((rounded[1:] == rounded[:-1]) & (ordered[1:] != ordered[:-1])).any())
