"""`features.series`: the newest value of an outside series that a bar's close could know."""

import pandas as pd

from cvn_assets.dataset.context import as_known_at, closes_of
from cvn_assets.dataset.features import ratio

SERIES_WINDOW = 20
"""So many values are the yardstick of a change and of a z-score."""
_LIFETIME_STEPS = 5
"""A value lasts for this many of the series' usual steps, so a daily one outlives a long weekend."""


def series_features(candles: pd.DataFrame, series: pd.DataFrame) -> pd.DataFrame:
    """A row for each of `candles`. The only column of a series gives its features no name of its own."""
    closes, tables = closes_of(candles), []
    for name, column in series.items():
        values = column.dropna()
        table = as_known_at(closes, _features(values), _lifetimes(pd.DatetimeIndex(values.index)))
        tables.append(table.add_prefix(f"{name}.") if series.shape[1] > 1 else table)
    return pd.concat(tables, axis=1)


def _features(values: pd.Series) -> pd.DataFrame:
    """The value has a unit, which may drift. The other two have none."""
    window = values.rolling(SERIES_WINDOW)
    spread, size = window.std(), values.abs().rolling(SERIES_WINDOW).max()
    # Against the values' size, so that what counts as no movement does not depend on their unit.
    moves = {"change": values.diff(), "zscore": values - window.mean()}
    scaled = pd.DataFrame(
        {name: ratio(move / size, spread / size) for name, move in moves.items()}, values.index
    )
    return pd.concat([values.rename("value"), scaled.where(spread.notna(), axis=0)], axis=1)


def _lifetimes(times: pd.DatetimeIndex) -> pd.TimedeltaIndex:
    """From the earlier steps alone: whether the next value comes late is not known yet."""
    steps = times.to_series().diff().dt.total_seconds().rolling(SERIES_WINDOW - 1, min_periods=1).median()
    # The first value has no step to go by, and lasts for its own instant.
    return pd.to_timedelta((_LIFETIME_STEPS * steps).fillna(1e-3).to_numpy(), unit="s")
