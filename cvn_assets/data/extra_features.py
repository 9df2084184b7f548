"""Users' own features, from a function that the settings name as `file.py:function` or `module:function`."""

import runpy
from collections.abc import Collection

import numpy as np
import pandas as pd

from cvn_assets.data.fold import OPTIONAL_COLUMNS
from cvn_assets.errors import InputError

# Odd shares, so that the cuts fall inside hours and days, where a coarser candle would show its future.
_CUT_SHARES = (0.371, 0.613, 0.887)


def extra_features(candles: pd.DataFrame, extra: str, taken: Collection[str] = ()) -> pd.DataFrame:
    """Call the function, and refuse its columns if they change when later bars are taken away."""
    features = _call(extra, candles)
    reserved = {*taken, "split", "label", *OPTIONAL_COLUMNS}
    if clashes := [name for name in features if name in reserved] + [
        *features.columns[features.columns.duplicated()]
    ]:
        raise InputError(f"features.extra: the column name {clashes[0]!r} is already in use; rename it")
    for share in _CUT_SHARES:
        cut = max(int(share * len(candles)), 1)
        early = _call(extra, candles.iloc[:cut]).reindex(columns=features.columns)
        is_same = np.isclose(early, features.iloc[:cut], rtol=1e-4, atol=1e-9, equal_nan=True)
        if changed := [repr(name) for name, rows in zip(features, is_same.T, strict=True) if not rows.all()]:
            raise InputError(
                f"features.extra: {', '.join(changed)} changed when later bars "
                "were taken away, so it looks ahead; use only bars up to the row's own"
            )
    return features


def _call(extra: str, candles: pd.DataFrame) -> pd.DataFrame:
    where, _, name = extra.rpartition(":")
    try:
        # Running the source afresh, unlike an import, keeps no old version alive in a long-lived worker.
        namespace = runpy.run_path(where) if where.endswith(".py") else runpy.run_module(where)
        features = pd.DataFrame(namespace[name](candles.copy())).astype(np.float32)
    except Exception as error:
        raise InputError(f"features.extra: {extra} failed: {type(error).__name__}: {error}") from error
    if features.empty or not features.index.is_unique or not features.index.isin(candles.index).all():
        raise InputError(f"features.extra: {extra} must return a table on the index of the candles")
    return features.reindex(candles.index).rename(columns=str)
