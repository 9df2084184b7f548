import io
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from cvn_assets.errors import InputError, StaleError
from cvn_assets.evaluation.scores import RESULT_COLUMNS, Candidate, CellScores, score_cell
from cvn_assets.metrics.probability import ece_hold
from cvn_assets.settings.limits import Trading
from tests.evaluation.studies import Market, as_split

ROWS = Market(cryptos=1, folds=1, rows=800).predictions(0)
PROBABILITY = ROWS["probability"].to_numpy()


def score(test=None, probability=PROBABILITY, theta=0.16):
    candidate = Candidate("none", "platt", 7, probability, probability, theta, theta)
    return score_cell("A", 1, test or as_split(ROWS), [candidate], calibration="platt", trading=Trading())


def test_a_result_row_matches_scikit_learn():
    (row,), label, signal = score().rows, ROWS["label"], PROBABILITY >= 0.16
    expected = {
        "auc": metrics.roc_auc_score(label, PROBABILITY),
        "log_loss": metrics.log_loss(label, PROBABILITY),
        "brier": metrics.brier_score_loss(label, PROBABILITY),
        "ece_hold": ece_hold(label.to_numpy(), PROBABILITY),
        "f1_buy": metrics.f1_score(label, signal),
        "precision": metrics.precision_score(label, signal),
        "recall": metrics.recall_score(label, signal),
        "buy_rate": signal.mean(),
        "always_buy_f1": metrics.f1_score(label, np.ones(len(label))),
    }
    assert list(row) == list(RESULT_COLUMNS)
    assert {name: row[name] for name in expected} == pytest.approx(expected)
    assert row["undefined"] == ""


def test_trades_pay_the_cost_on_both_sides():
    (row,) = score(theta=0).rows
    assert row["n_trades"] == 200
    assert row["expectancy_net"] == pytest.approx(ROWS["trade_return"][::4].mean() - 0.003)


def test_the_order_of_test_rows_changes_nothing():
    shuffled = ROWS.sample(frac=1, random_state=0)
    assert score(as_split(shuffled), shuffled["probability"].to_numpy()).rows == score().rows


@pytest.mark.parametrize(
    ("changes", "column", "reason"),
    [
        ({"theta": 1}, "precision", "no signal"),
        ({"theta": 1}, "expectancy_net", "no trade"),
        ({"test": as_split(ROWS, without=["label_end"])}, "n_trades", "there is no label_end column"),
        ({"test": as_split(ROWS.assign(label=0))}, "auc", "the test rows hold one class only"),
        ({"test": as_split(ROWS.assign(trade_return=0.01))}, "sortino", "no losing trade"),
    ],
)
def test_an_undefined_metric_is_null_with_a_reason(changes, column, reason):
    (row,) = score(**changes).rows
    assert row[column] is None
    assert f"{column}: {reason}" in row["undefined"]


@pytest.mark.parametrize(
    ("column", "value"),
    [("label", 2), ("label", np.nan), ("trade_return", np.inf), ("label_end", np.datetime64("2020-01-01"))],
)
def test_a_faulty_test_row_is_named(column, value):
    values = getattr(as_split(ROWS), column).copy()
    values[4] = value
    with pytest.raises(InputError, match=f"A fold 1: '{column}' must be .* in test row 5 "):
        score(replace(as_split(ROWS), **{column: values}))


def test_test_labels_on_the_wrong_rows_are_refused():
    test = as_split(ROWS)
    assert score(replace(test, label_timestamp=test.timestamp)).rows == score().rows
    with pytest.raises(InputError, match="'label_timestamp' must be the row's timestamp"):
        score(replace(test, label_timestamp=test.timestamp + np.timedelta64(15, "m")))
    with pytest.raises(InputError, match="'trade_return' 2 rows earlier"):
        score(replace(test, label=np.roll(test.label, 2)))


def test_stored_scores_read_back_unchanged():
    content = score().to_bytes()
    assert CellScores.from_bytes(content).rows == score().rows
    assert CellScores.from_bytes(content).to_bytes() == content


def test_damaged_or_newer_scores_are_refused():
    with pytest.raises(StaleError, match="damaged"):
        CellScores.from_bytes(score().to_bytes()[:-40])
    newer = io.BytesIO()
    np.savez(newer, header=np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8))
    with pytest.raises(StaleError, match="format 99"):
        CellScores.from_bytes(newer.getvalue())


def test_the_roll_up_imports_no_heavy_library():
    modules = "cvn_assets.evaluation.outcome, cvn_assets.evaluation.scores, cvn_assets.report.study"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "sklearn", "xgboost", "dagster"} & set(loaded)
