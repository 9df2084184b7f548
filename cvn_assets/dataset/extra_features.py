"""Users' own features, from a function that the settings name as `file.py:function` or `module:function`."""

import inspect
import runpy
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cvn_assets.dataset.context import Context
from cvn_assets.dataset.fold import RESERVED_COLUMNS
from cvn_assets.dataset.fresh_imports import fresh_imports
from cvn_assets.errors import InputError, LookAheadError

# Odd shares, so that the cuts fall inside hours and days, where a coarser candle would show its future.
_CUT_SHARES = (0.113, 0.371, 0.887)
_CHANGES_PER_COLUMN = 4
_GAPS_PER_CRYPTO = 3


def extra_features(candles: pd.DataFrame, extra: str, context: Context | None = None) -> pd.DataFrame:
    where, _, function = extra.rpartition(":")
    folder = Path(where).resolve().parent if where.endswith(".py") else None
    try:
        # Running the source afresh keeps no old version alive in a long-lived worker.
        with fresh_imports(folder), redirect_stdout(sys.stderr):
            namespace = runpy.run_path(where) if folder else runpy.run_module(where)
            made = _call(namespace[function], candles.copy(), (context or Context()).beside(candles))
            features = pd.DataFrame(made).astype(np.float32).rename(columns=str)
    except (Exception, SystemExit) as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"features.extra: {extra} failed: {cause}") from error
    if features.empty or not features.index.is_unique or not features.index.isin(candles.index).all():
        raise InputError(f"features.extra: {extra} must return a table on the index of the candles")
    names = features.columns
    if len(clashes := names[names.isin(RESERVED_COLUMNS) | names.duplicated()]):
        raise InputError(f"features.extra: the column name {clashes[0]!r} is already in use; rename it")
    return features.reindex(candles.index)


def _call(function: Callable[..., Any], candles: pd.DataFrame, context: Context) -> Any:
    """A second parameter with a default, such as `window=14`, is the function's own affair."""
    others = list(inspect.signature(function).parameters.values())[1:]
    if any(each.name == "context" and each.kind != each.POSITIONAL_ONLY for each in others):
        return function(candles, context=context)
    is_required = [each.default is each.empty and each.kind < each.VAR_POSITIONAL for each in others]
    return function(candles, context) if any(is_required) else function(candles)


def refuse_look_ahead(candles: pd.DataFrame, extra: str, context: Context | None = None) -> None:
    """A column that changes when later bars are taken away, of any crypto, has seen them."""
    read: dict[str, pd.DataFrame] = {}
    features = extra_features(candles, extra, (context or Context()).noting(read))
    for last in _telling_rows(features, read.values()):
        early = extra_features(candles.iloc[: last + 1], extra, context).reindex(columns=features.columns)
        is_same = np.isclose(early, features.iloc[: last + 1], rtol=1e-4, atol=1e-9, equal_nan=True)
        if changed := [repr(name) for name, rows in zip(features, is_same.T, strict=True) if not rows.all()]:
            raise LookAheadError(
                f"features.extra: {', '.join(changed)} changed when later bars "
                "were taken away, so it looks ahead; use only bars up to the row's own"
            )


def _telling_rows(features: pd.DataFrame, others: Iterable[pd.DataFrame]) -> list[int]:
    """A rare flag shows its look-ahead only where it changes, so those rows are cut at too."""
    rows = {int(share * len(features)) for share in _CUT_SHARES}
    # Short histories are cheap, but the very shortest may be too short for the function.
    first = min(rows)
    values = features.to_numpy()
    for changes in ~np.isclose(values[first + 1 :], values[first:-1], equal_nan=True).T:
        rows.update((first + 1 + np.flatnonzero(changes)[:_CHANGES_PER_COLUMN]).tolist())
    for other in others:
        rows.update(
            first + end for end in _ends_of_longest_gaps(other.index.get_indexer(features.index[first:]) < 0)
        )
    return sorted(rows)


def _ends_of_longest_gaps(is_missing: np.ndarray) -> list[int]:
    """Filling another crypto's missing bars from its later ones shows only inside a gap."""
    starts, stops = np.flatnonzero(np.diff(np.r_[False, is_missing, False])).reshape(-1, 2).T
    return [int(stops[gap]) - 1 for gap in np.argsort(starts - stops, kind="stable")[:_GAPS_PER_CRYPTO]]
