"""From candles, `[features]` and context to the table that a model learns from and is given."""

import numpy as np
import pandas as pd

from cvn_assets.dataset.context import Context
from cvn_assets.dataset.extra_features import extra_features
from cvn_assets.dataset.feature_choice import chosen_names, columns_of, sources_of, timeframes_of
from cvn_assets.dataset.features import build_features
from cvn_assets.dataset.market_features import market_features
from cvn_assets.dataset.series_features import series_features
from cvn_assets.dataset.timeframe_features import timeframe_features
from cvn_assets.errors import InputError
from cvn_assets.settings.dataset import Features


def feature_table(candles: pd.DataFrame, features: Features, context: Context | None = None) -> pd.DataFrame:
    """One float32 row per bar after the warm-up, of what was known at that bar's close.

    Args:
        candles: One crypto's closed bars, as `read_candles` gives them. They alone decide the rows.
        features: The `[features]` of a study or of a variant. The paths of its series are not read here.
        context: The other cryptos and the series that it names. Where one was not known, its columns are NaN.

    Raises:
        InputError: The context lacks something that is named, or no column is left.
    """
    return joined(build_features(candles), added_features(candles, features, context or Context()), features)


def added_features(candles: pd.DataFrame, features: Features, context: Context) -> pd.DataFrame:
    """All but the built-in ones, for every bar."""
    if lacking := [name for name in features.series if name not in context.series]:
        raise InputError(f"the series {lacking[0]!r} was not given")
    sources = [
        *((name, market_features(candles, context.read_candles(name), name)) for name in features.market),
        *((name, timeframe_features(candles, length)) for name, length in timeframes_of(features).items()),
        *((name, series_features(candles, context.series[name])) for name in features.series),
    ]
    tables = [table.add_prefix(f"{name}.").set_axis(candles.index) for name, table in sources]
    if features.extra:
        tables.append(extra_features(candles, features.extra, context))
    _require_own_prefixes(sources_of(features), tables[-1].columns if features.extra else pd.Index([]))
    return pd.concat([candles.iloc[:, :0], *tables], axis=1).astype(np.float32)


def _require_own_prefixes(sources: list[str], extra: pd.Index) -> None:
    """The checks know a source's columns by their prefix, and allow those more than others."""
    for source in sources:
        if columns_of(source, [f"{other}." for other in sources])[1:]:
            raise InputError(
                f"features: the columns of two sources would start with '{source}.'; rename the series"
            )
        if taken := columns_of(source, extra):
            raise InputError(
                f"features.extra: names that start with '{source}.' are kept for the features of {source};"
                f" rename {taken[0]!r}"
            )


def joined(built_in: pd.DataFrame, added: pd.DataFrame, features: Features) -> pd.DataFrame:
    names = table_names(built_in.columns, added.columns, features)
    return built_in.join(added)[names]


def table_names(
    built_in: pd.Index, added: pd.Index, features: Features, notes: list[str] | None = None
) -> list[str]:
    names = built_in.append(added)
    if names.has_duplicates:
        raise InputError(
            f"features: the column name {names[names.duplicated()][0]!r} is already in use; rename it"
        )
    return chosen_names(list(names), features, notes)
