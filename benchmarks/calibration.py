"""Every calibrator on every built-in variant: mean test ECE and log loss over the folds of real candles.

CVN_TEST_DATA=DIR python -m benchmarks.calibration [TIMEFRAME]
"""

import os
import sys
from pathlib import Path

import pandas as pd

from cvn_assets import read_candles
from cvn_assets.metrics.probability import ece_hold, log_loss
from cvn_assets.models.training.boosting import TrainingData, fit_booster
from cvn_assets.models.training.recipe import calibrate
from cvn_assets.settings.training import BUILT_IN_VARIANTS, CALIBRATIONS, Recipe
from tests.market import folds_of


def fold_scores(fold):
    data = TrainingData(fold)
    for variant, loss in BUILT_IN_VARIANTS.items():
        fit = fit_booster(data, Recipe(loss=loss))
        for method in CALIBRATIONS:
            probability = calibrate(fit, fold.val, method).probabilities(fit.test_margins)
            yield (
                method,
                variant,
                ece_hold(fold.test.label, probability),
                log_loss(fold.test.label, probability),
            )


def mean_scores(candle_folder):
    folds = (
        fold for path in sorted(candle_folder.glob("*.feather")) for fold in folds_of(read_candles(path))
    )
    rows = [row for fold in folds for row in fold_scores(fold)]
    scores = pd.DataFrame(rows, columns=["method", "variant", "ece", "log_loss"])
    return scores.groupby(["method", "variant"], sort=False).mean()


def main():
    if not os.environ.get("CVN_TEST_DATA"):
        sys.exit("set CVN_TEST_DATA to the folder that holds candles/15m")
    timeframe = sys.argv[1] if sys.argv[1:] else "15m"
    means = mean_scores(Path(os.environ["CVN_TEST_DATA"], "candles", timeframe))
    print("| ECE / log loss |", " | ".join(f"`{variant}`" for variant in BUILT_IN_VARIANTS), "|")
    print("| --- " * (1 + len(BUILT_IN_VARIANTS)) + "|")
    for method in CALIBRATIONS:
        cells = (f"{row.ece:.3f} / {row.log_loss:.4f}" for row in means.loc[method].itertuples())
        print(f"| `{method}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
