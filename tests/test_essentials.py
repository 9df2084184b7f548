"""One pass through each library that the product needs. `make lowest` runs it on their oldest versions."""

import json

import numpy as np
import pandas as pd
import pytest

from cvn_assets import FocalClassifier, compare
from cvn_assets.errors import StorageError
from cvn_assets.store.database import claim_database
from cvn_assets.store.opening import open_home
from tests.market import made_up_candles
from tests.small_study import ROWS_PER_CELL, SmallStudy, free_port


def test_a_study_from_candle_files_then_its_fold_and_model(cvn, tmp_path):
    (tmp_path / "candles").mkdir()
    made_up_candles(0, bars=5000).to_csv(tmp_path / "candles" / "AAA_USDT-15m.csv")
    made_up_candles(1, bars=5000).to_parquet(tmp_path / "candles" / "BBB_USDT-15m.parquet")
    (tmp_path / "cvn.toml").write_text("walk_forward.folds = 2\ntrees.n_estimators = 30")
    study = SmallStudy(tmp_path, {"PYTHONWARNINGS": "error::FutureWarning"})

    assert study.run("--candles", "candles")["cells"]["cleared"] == 4
    assert len(study.results()) == 4 * ROWS_PER_CELL
    assert not study.results().isin(["None", "nan"]).any(axis=None)

    (fold,) = study.home.glob("cells/AAA_USDT/2/captured-fold-*")
    table = pd.read_parquet(fold)
    table.assign(answer=table["label"]).to_csv(tmp_path / "leaking.csv")
    assert json.loads(cvn("diagnose", "leaking.csv", "--json").stdout)["first_divergence"].startswith("F4")

    cvn("predict", fold.parent / "models" / "standard.cvn", fold, "-o", "scores.csv").check_returncode()
    assert pd.read_csv(tmp_path / "scores.csv")["probability"].between(0, 1).sum() == len(table)


def test_the_estimator_learns_and_compare_sees_its_skill():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"move": random.standard_normal(6000), "venue": random.choice(["a", "b", None], 6000)})
    y = X["move"] + 3 * random.standard_normal(len(X)) > 2
    model = FocalClassifier(n_estimators=30).fit(X[:3000], y[:3000])
    times = pd.date_range("2024-01-01", periods=3000, freq="h", unit="s")
    rows = pd.DataFrame({"crypto": "AAA", "fold": np.arange(3000) // 600, "timestamp": times})
    rows["label"] = y[3000:].to_numpy()
    scores = {"old": random.uniform(0.2, 0.3, 3000), "new": model.predict_proba(X[3000:])[:, 1]}
    table = pd.concat(rows.assign(variant=name, probability=p, signal=p > 0.25) for name, p in scores.items())

    assert compare(table, baseline="old").variant("new").delta_f1 > 0


def test_the_postgres_driver_loads_and_its_failure_is_plain(tmp_path, monkeypatch):
    monkeypatch.setenv("CVN_DATABASE_URL", f"postgresql://cvn@127.0.0.1:{free_port()}/cvn")

    with pytest.raises(StorageError, match="the database failed"):
        claim_database(open_home(tmp_path))


def test_celery_accepts_the_redis_client():
    kombu, redis = pytest.importorskip("kombu"), pytest.importorskip("redis")
    from kombu.exceptions import OperationalError

    with pytest.raises(OperationalError) as refusal:
        kombu.Connection(f"redis://127.0.0.1:{free_port()}/0").ensure_connection(max_retries=0)

    assert isinstance(refusal.value.__cause__, redis.ConnectionError)
