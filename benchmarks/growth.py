"""Each remaining feature at its usual size and at ten times that, in CPU time."""

import time
from pathlib import Path

import lightgbm
import pandas as pd

from cvn_assets import FocalClassifier, capture, compare, diagnose, read_candles
from cvn_assets.dataset.features import build_features
from cvn_assets.dataset.labels import triple_barrier
from cvn_assets.report.study import render_report
from cvn_assets.report.study_inputs import Measured, ReportContext, ReportedCell
from cvn_assets.settings.dataset import Label
from cvn_assets.settings.study import Settings
from cvn_assets.store.stored_settings import as_toml
from tests.evaluation.studies import Market
from tests.market import folds_of, made_up_candles


def _calls(scratch: Path, scale: int):
    candles = made_up_candles(bars=24_000 * scale)
    candles.to_csv(scratch / "BTC.csv")
    features, labels = build_features(candles).align(triple_barrier(candles, Label())["label"], "inner", 0)
    cut, model = len(labels) * 4 // 5, FocalClassifier(n_estimators=50, early_stopping_rounds=50)
    predictions = Market(cryptos=5 * scale).predictions(0, a=0.15, b=0.15, c=0.15, d=0.15)
    outcome, row = compare(predictions), features.iloc[:1]
    verdict = diagnose(folds_of(made_up_candles())[0])
    cells = [ReportedCell(cell.crypto, cell.fold, {"": verdict}) for cell in outcome.cells]

    def train_and_capture():
        train, val = (
            lightgbm.Dataset(features[rows], labels[rows]) for rows in (slice(cut), slice(cut, None))
        )
        with capture(scratch / "captured.parquet"):
            lightgbm.train({"objective": "binary", "verbose": -1, "num_threads": 1}, train, 1, [val])

    return {
        "`read_candles`, a CSV of 24,000 bars": lambda: read_candles(scratch / "BTC.csv"),
        "Features of 24,000 bars": lambda: build_features(candles),
        "`capture` around one round on those rows": train_and_capture,
        "`FocalClassifier.fit`, 50 rounds": lambda: model.fit(features, labels),
        "`predict_proba`, one row": lambda: model.predict_proba(row),
        "`compare`, 25 cells × 5 variants": lambda: compare(predictions),
        "The report of 25 cells": lambda: render_report(
            outcome, cells, ReportContext("", True, "", "", {}), Measured(), as_toml(Settings())
        ),
    }


def _milliseconds(call) -> float:
    """The faster of two calls, as the first pays for imports."""
    times = []
    for _ in range(2):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def growth(scratch: Path):
    usual, large = (pd.Series(_calls(scratch, scale)).map(_milliseconds) for scale in (1, 10))
    for work in usual.index:
        ratio = large[work] / usual[work]
        yield (
            work,
            f"{usual[work]:,.1f} ms",
            f"ten times the input: {large[work]:,.1f} ms",
            f"{ratio:.1f}× the time",
        )
