"""A small table as training scripts hold it, for the tests of capture, replays and `cvn diagnose`."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Data(NamedTuple):
    X_train: pd.DataFrame
    y_train: pd.Series
    X_val: pd.DataFrame
    y_val: pd.Series


def training_data(rows=800, signal=0.5, seed=0):
    """About 17% BUY. The features `a` and `b` carry the signal, and val is the last quarter."""
    rng = np.random.default_rng(seed)
    index = pd.date_range("2024-01-01", periods=rows, freq="15min", tz="UTC")
    X = pd.DataFrame(rng.normal(size=(rows, 6)).astype(np.float32), index, list("abcdef"))
    y = (signal * (X.a + X.b / 2) + rng.logistic(size=rows) > 1.65).astype(int)
    cut = rows * 3 // 4
    return Data(X[:cut], y[:cut], X[cut:], y[cut:])
