import sys
from dataclasses import replace

import numpy as np

from cvn_assets.models.learners.xgboost import XGBoost
from tests.market import folds_of, made_up_candles
from tests.models.folds import model_on


def test_a_process_without_xgboost_gives_the_same_margins_to_the_bit(monkeypatch):
    (fold,) = folds_of(made_up_candles(bars=5000, signal=3), folds=1)
    rows = fold.train.features.copy()
    rows[::5, ::2] = np.nan
    content = model_on(replace(fold, train=replace(fold.train, features=rows.copy()))).booster.content
    rows[::7, 1::3], rows[::11, 2::3] = np.inf, -np.inf
    expected = XGBoost.load(content)(rows)

    monkeypatch.delitem(sys.modules, "xgboost")
    found = XGBoost.load(content)(rows)

    assert "xgboost" not in sys.modules
    assert found.tobytes() == expected.tobytes()
