"""Healthy folds to start from, and short ways to read a verdict."""

from functools import cache

import numpy as np
import pandas as pd

from benchmarks.sample_folds import samples
from tests.market import made_up_candles


@cache
def market(features="indicators", label="barrier", horizon=4, signal=1.0):
    return next(samples(made_up_candles(bars=12_000, signal=signal), features, label, horizon))


def table(rows=3_000, strength=0.8, seed=0):
    """Independent rows with no time order. The label follows x0 and x1."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 6))).add_prefix("x")
    frame["label"] = (strength * (frame["x0"] + frame["x1"]) + random.logistic(size=rows) > 1.7).astype(int)
    frame["split"] = np.where(np.arange(rows) < 0.7 * rows, "train", "val")
    return frame


def finding(verdict, code):
    return next(found for found in verdict.findings if found.code == code)


def errors(verdict):
    return [found.code for found in verdict.findings if found.severity == "ERROR"]
