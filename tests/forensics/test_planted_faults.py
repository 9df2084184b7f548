from dataclasses import replace

import numpy as np
import pytest

from benchmarks.faults import FAULTS
from benchmarks.sample_folds import bare
from cvn_assets import diagnose
from cvn_assets.dataset.fold_table import fold_frame
from tests.forensics.folds import errors, finding, market, table


def planted(name, strength, sample=None):
    return FAULTS[name].plant(sample or market(), strength, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("name", "strength"), [(name, strength) for name, fault in FAULTS.items() for strength in fault.strengths]
)
def test_each_fault_is_found_for_the_right_reason(name, strength):
    fold, columns = planted(name, strength)
    verdict = diagnose(fold)
    assert FAULTS[name].is_found(verdict, columns), verdict.notes


@pytest.mark.parametrize("features", ["built-in", "levels", "handful"])
def test_late_labels_show_in_any_features_with_no_optional_column(features):
    fold, _ = planted("late_labels", 2, market(features))
    verdict = diagnose(bare(fold))
    assert (verdict.first_divergence, verdict.implicated_hypothesis) == ("F1", ["H3"])
    assert "late by 2 rows" in finding(verdict, "labels_late").message


def test_the_lead_lag_scan_steps_between_lags_0_and_1():
    scores = {
        point["lag"]: point["score"] for point in diagnose(market().fold).results[0].metrics["lead_lag"]
    }
    assert scores[0] < 0.65 < 0.8 < scores[1]


def test_a_price_shifted_back_is_a_leak():
    frame = fold_frame(market("levels").fold)
    verdict = diagnose(frame.assign(next_close=frame["close"].shift(-1)))
    assert finding(verdict, "future_leak").columns == ["next_close"]


def test_a_slower_candle_is_named_with_its_length():
    fold, _ = planted("slow_candle", "close / close")
    assert "candle of 4 bars" in finding(diagnose(fold), "slower_candle_leak").message


def test_copies_are_found_when_train_was_oversampled_too():
    frame = fold_frame(bare(market().fold))
    train, val = frame.index[frame["split"] == "train"], frame.index[frame["split"] == "val"]
    features = frame.columns.drop("split")
    frame.loc[train[-300:], features] = frame.loc[train[:300], features].to_numpy()
    frame.loc[val[:25], features] = frame.loc[train[:25], features].to_numpy()
    assert "val_rows_copied" in errors(diagnose(frame))


def test_a_feature_lost_in_val_is_not_blamed_on_the_labels():
    frame = fold_frame(bare(market("handful").fold))
    frame.loc[frame["split"] == "val", ["change_3", "rsi_14"]] = np.nan
    assert diagnose(frame).first_divergence == "F3"


def test_a_flipped_sign_is_named():
    frame = fold_frame(market().fold)
    frame.loc[frame["split"] == "val", "z_14"] *= -1
    assert finding(diagnose(frame), "scale_change").columns == ["z_14"]


def test_val_columns_in_another_order_are_blocked():
    fold = market().fold
    turned = np.asfortranarray(np.roll(fold.val.features, 1, axis=1))
    verdict = diagnose(replace(fold, val=replace(fold.val, features=turned)), stop_at_first=False)
    assert verdict.results[4].status == "FAIL"


def test_a_text_column_can_leak():
    frame = table()
    frame["outcome"] = np.where(frame["label"], "won", np.where(frame["x2"] > 0, "lost", "zero"))
    verdict = diagnose(frame)
    assert verdict.first_divergence == "F4"
    assert verdict.findings[0].columns == ["outcome"]


def test_one_infinite_value_does_not_hide_a_copy():
    frame = table().assign(copy=lambda frame: frame["label"].astype(float))
    frame.loc[3, "copy"] = np.inf
    assert {"infinite_values", "label_copy"} <= set(errors(diagnose(frame, stop_at_first=False)))


def test_a_leak_that_only_a_tree_sees_lists_its_features():
    frame = table().assign(label=lambda frame: (frame["x4"].abs() > 1.3).astype(int))
    verdict = diagnose(frame)
    assert (verdict.first_divergence, verdict.implicated_hypothesis) == ("F6", ["H5"])
    assert verdict.results[5].metrics["top_features"][0]["column"] == "x4"


def test_a_tree_that_learns_train_alone_points_to_misalignment():
    frame = table(strength=0)
    in_train = frame["split"] == "train"
    frame.loc[in_train, "label"] = (frame["x4"].abs() > 1.4).astype(int)
    verdict = diagnose(frame)
    assert (verdict.first_divergence, verdict.implicated_hypothesis[0]) == ("F6", "H3")


def test_polarised_probabilities_block_only_when_weights_cause_them():
    frame = table(rows=20_000)
    frame["label"] = (frame["x0"] + frame["x1"] + frame["x2"] > 3.3).astype(int)
    frame["x2"] = 0.5 * frame["x2"] + 0.5 * frame["x3"]
    assert diagnose(frame.drop(columns="x3")).status == "NO_DIVERGENCE"
    verdict = diagnose(frame.drop(columns="x3").assign(weight=1 + 2_000 * frame["label"]))
    assert errors(verdict) == ["probabilities_polarised"]
    assert verdict.implicated_hypothesis == ["H4", "H6"]
