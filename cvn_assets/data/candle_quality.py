"""What a series of clean candles looks like: its step, gaps and unusual bars."""

import pandas as pd


def bar_step(index: pd.DatetimeIndex) -> pd.Timedelta:
    """The commonest distance between bars."""
    return pd.Series(index[1:] - index[:-1]).mode().iloc[0]
