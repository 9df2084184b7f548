"""Folds for tests, cut from any candles as the pipeline cuts them."""

from cvn_assets.data.synthetic import synthetic_candles, synthetic_names
from cvn_assets.data.walk_forward import History, LabelledBars, plan_windows
from cvn_assets.settings.market import Label, Synthetic, WalkForward


def folds_of(candles, folds=5, **label):
    rule = Label(**label)
    bars = LabelledBars(candles, rule)
    windows = plan_windows({"crypto": History.of(candles)}, WalkForward(folds=folds), rule)
    return [bars.fold(window) for window in windows]


def made_up_candles(coin=0, **market):
    settings = Synthetic(**market)
    return synthetic_candles(settings, synthetic_names(settings)[coin])
