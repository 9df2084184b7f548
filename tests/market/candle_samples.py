"""Invented bars, and the ways that people's tools spell them."""

import numpy as np
import pandas as pd

VALUES = ["open", "high", "low", "close", "volume"]


def make_bars(count=60, step="15min", start="2024-03-30 20:00", seed=0, price=1250.0):
    random = np.random.default_rng(seed)
    closes = price * np.exp(np.cumsum(random.normal(0, 0.004, count)))
    opens = np.r_[price, closes[:-1]]
    values = {
        "open": opens,
        "high": np.maximum(opens, closes) * random.uniform(1, 1.003, count),
        "low": np.minimum(opens, closes) * random.uniform(0.997, 1, count),
        "close": closes,
        "volume": random.uniform(1, 9000, count),
    }
    times = pd.date_range(start, periods=count, freq=step, tz="UTC", unit="ns", name="timestamp")
    return pd.DataFrame(values, times).map(lambda value: float(f"{value:.6g}"))


def csv_of(bars):
    return bars.to_csv(date_format="%Y-%m-%d %H:%M:%S", lineterminator="\n")


def assert_same(read, bars):
    pd.testing.assert_frame_equal(read, bars, check_freq=False, rtol=1e-12, atol=0)
