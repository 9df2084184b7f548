"""Folds for tests, cut from any candles as the pipeline cuts them."""

import numpy as np

from cvn_assets.dataset.history import History
from cvn_assets.dataset.labelled_bars import LabelledBars
from cvn_assets.dataset.walk_forward import plan_windows
from cvn_assets.market.synthetic import synthetic_candles, synthetic_names
from cvn_assets.settings.calendar import WalkForward
from cvn_assets.settings.dataset import Label
from cvn_assets.settings.market import Synthetic


def folds_of(candles, folds=5, **label):
    rule = Label(**label)
    bars = LabelledBars(candles, rule)
    windows = plan_windows({"crypto": History.of(candles)}, WalkForward(folds=folds), rule)
    return [bars.fold(window) for window in windows]


def made_up_candles(coin=0, **market):
    settings = Synthetic(**market)
    return synthetic_candles(settings, synthetic_names(settings)[coin])


def with_drift(candles, per_bar):
    """The same candles, with `per_bar` added to every bar's log return."""
    growth = np.exp(per_bar * np.arange(len(candles) + 1))
    opens, closes = candles["open"] * growth[:-1], candles["close"] * growth[1:]
    midway = np.sqrt(growth[:-1] * growth[1:])
    highs = np.max([candles["high"] * midway, opens, closes], axis=0)
    lows = np.min([candles["low"] * midway, opens, closes], axis=0)
    return candles.assign(open=opens, high=highs, low=lows, close=closes)
