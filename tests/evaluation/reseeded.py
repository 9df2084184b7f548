"""Baselines that differ only by seed, so that no true lift exists between any two."""

import pandas as pd

from cvn_assets.market.candles import read_candles
from cvn_assets.models.training.boosting import TrainingData, fit_booster
from cvn_assets.models.training.recipe import calibrate
from cvn_assets.settings.study import Settings
from tests.market import folds_of


def reseeded_predictions(candle_files, seeds):
    """Test rows for `compare`, with a variant `seed_N` for each seed, trained as the pipeline trains."""
    settings, parts = Settings(), []
    for path in candle_files:
        for number, fold in enumerate(folds_of(read_candles(path)), 1):
            data, cell = TrainingData(fold), {"crypto": path.stem, "fold": number}
            names = ("timestamp", "label", "trade_return", "label_end")
            rows = {name: getattr(fold.test, name) for name in names}
            for seed in range(seeds):
                fit = fit_booster(data, settings.recipe_of("none").changed(trees={"seed": seed}))
                model = calibrate(fit, fold.val, settings.calibration.method)
                probability = model.probabilities(fit.test_margins)
                own = {"probability": probability, "signal": probability >= model.theta}
                parts.append(pd.DataFrame({**cell, "variant": f"seed_{seed}", **own, **rows}))
    return pd.concat(parts, ignore_index=True)
