import numpy as np
import pandas as pd
import pytest

from cvn_assets import diagnose, read_candles
from cvn_assets.dataset.feature_choice import with_chosen_features
from cvn_assets.settings.dataset import Features
from tests.forensics.folds import errors, finding, table
from tests.market import folds_of

RETURNS = pd.Series(np.random.default_rng(0).normal(size=4_000))
LAGS = {f"lag{rows}": RETURNS.shift(rows) for rows in range(5)}


def fold(features, horizon=1, late=0):
    frame = pd.DataFrame(features)
    frame["label"] = (RETURNS.rolling(horizon).sum().shift(late - horizon) > 0).astype(int)
    frame["timestamp"] = pd.date_range("2024", periods=len(frame), freq="h")
    frame["split"] = np.where(frame.index < 3_000, "train", "val")
    return frame


def test_lagged_returns_show_that_one_bar_labels_are_shuffled():
    frame = fold(LAGS)
    assert errors(diagnose(frame)) == []
    frame.loc[3_000:, "label"] = np.random.default_rng(1).permutation(frame["label"][3_000:])
    assert errors(diagnose(frame)) == ["labels_inverted_or_shuffled"]


def test_late_labels_among_lagged_returns_point_to_misalignment():
    verdict = diagnose(fold(LAGS, late=1))
    assert "H3" in verdict.implicated_hypothesis
    assert "labels are late" in verdict.notes


def test_late_labels_are_found_where_the_features_cause_them():
    frame = table()
    verdict = diagnose(frame.assign(label=frame["label"].shift(2, fill_value=0)))
    assert "late by 2 rows" in finding(verdict, "labels_late").message


def test_one_feature_is_enough_to_find_late_labels():
    features = {"momentum": RETURNS.rolling(6).sum(), "volatility": RETURNS.rolling(20).std()}
    assert errors(diagnose(fold(features, horizon=4))) == []
    assert finding(diagnose(fold(features, horizon=4, late=1)), "labels_late").columns == [
        "label",
        "momentum",
    ]


def test_late_labels_are_found_in_undated_rows_that_run_newest_first():
    features = {f"average{span}": RETURNS.ewm(span=span).mean() for span in (3, 10, 30)}
    healthy, late = (fold(features, 4, rows).drop(columns="timestamp")[::-1] for rows in (0, 1))
    assert errors(diagnose(healthy)) == []
    assert errors(diagnose(late)) == ["labels_late"]


@pytest.mark.parametrize(("crypto", "kept"), [("LDO", "time_of_day_*"), ("ARB", "volatility_*")])
def test_built_in_features_that_show_no_move_are_taken_for_no_leak(real_data, crypto, kept):
    (path,) = (real_data / "candles" / "15m").glob(f"{crypto}*")

    verdict = diagnose(with_chosen_features(folds_of(read_candles(path))[0], Features(keep=[kept])))

    assert (errors(verdict), list(verdict.suspected_columns)) == ([], [])
