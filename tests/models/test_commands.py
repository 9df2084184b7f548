import io
import json
import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cvn_assets import diagnose, load_model
from cvn_assets.cli.main import app
from cvn_assets.dataset.features import WARM_UP_BARS
from cvn_assets.dataset.fold_table import fold_frame, read_fold, write_fold
from cvn_assets.errors import InputError, MissingFeatureError, NotClearedError
from tests.market import folds_of, made_up_candles
from tests.models.folds import made_up_fold, model_on

CANDLES = made_up_candles(bars=5000)
FOLD = folds_of(CANDLES, folds=1)[0]


@pytest.fixture(scope="module")
def model():
    return model_on(FOLD)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    write_fold(FOLD, "fold.parquet")
    model.save("saved.cvn")


def run(command, **env):
    return CliRunner().invoke(app, command, env=env, catch_exceptions=False)


def scores(command):
    return pd.read_csv(io.StringIO(run(command).stdout), index_col=0)


def test_train_then_predict_from_the_fold_and_from_its_candles(cvn):
    trained = cvn("train", "fold.parquet", "-o", "m.cvn", env={"CVN_LOSS_FUNCTION": "focal"})
    assert trained.returncode == 0, trained.stderr
    assert "focal loss at gamma 2, alpha 0.25; from environment" in trained.stdout
    CANDLES[::-1].to_csv("candles.csv", sep=";")
    of_fold, of_candles = scores("predict m.cvn fold.parquet"), scores("predict m.cvn candles.csv")
    assert len(of_candles) == len(CANDLES) - WARM_UP_BARS
    pd.testing.assert_frame_equal(of_candles.loc[of_fold.index], of_fold)
    assert (of_fold["signal"] == (of_fold["probability"] >= load_model("m.cvn").theta)).all()


def test_train_uses_log_loss_by_default_and_reads_the_settings(tmp_path):
    (tmp_path / "mine.toml").write_text("[trees]\nn_estimators = 3\n[calibration]\nmethod = 'sigmoid'\n")
    summary = json.loads(run("train fold.parquet -o m.cvn --config mine.toml --json").stdout)
    assert (summary["loss"], summary["calibration"]) == ("binary:logistic", "platt")
    assert summary["test"]["auc"] > 0.5
    assert load_model("m.cvn").record.trees.n_estimators == 3
    assert not (tmp_path / ".cvn").exists()


def test_train_reads_any_table_as_a_fold():
    fold_frame(FOLD).drop(columns="split").rename(columns={"label": "target"}).to_parquet("table.parquet")
    run("train table.parquet -o m.cvn --label target --val-fraction 0.2")
    assert load_model("m.cvn").feature_names == FOLD.feature_names


def test_a_table_of_nothing_is_refused():
    pd.DataFrame().to_parquet("empty.parquet")
    with pytest.raises(InputError, match="no rows"):
        run("predict saved.cvn empty.parquet")


def test_a_leaking_fold_trains_only_by_force(tmp_path):
    fold_frame(FOLD).eval("leak = label").to_parquet("leaking.parquet")
    with pytest.raises(NotClearedError, match="leak"):
        run("train leaking.parquet -o m.cvn")
    assert not (tmp_path / "m.cvn").exists()
    run("train leaking.parquet -o m.cvn --force")
    assert "leak" in load_model("m.cvn").feature_names


def test_a_fold_without_test_rows_keeps_its_whole_val():
    write_fold(replace(FOLD, test=None), "short.parquet")
    assert "not measured" in run("train short.parquet -o short.cvn --force").stdout
    run("train fold.parquet -o whole.cvn --force")
    assert load_model("short.cvn") == load_model("whole.cvn")


@pytest.mark.parametrize(
    "command", ["train fold.parquet -o fold.parquet", "predict saved.cvn fold.parquet -o ./fold.parquet"]
)
def test_an_input_is_never_overwritten(command):
    with pytest.raises(InputError, match="--output"):
        run(command)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("train absent.parquet", "cvn.toml"),
        ("predict absent.cvn x.csv", "mine.csv"),
        ("predict absent.cvn x.csv", "mine.parquet"),
    ],
)
def test_a_users_file_is_refused_before_any_work(tmp_path, command, name):
    (mine := tmp_path / name).write_text(text := "timestamp,probability,signal\n2024-01-01,0.5,I bought\n")
    (tmp_path / f"link-{name}").symlink_to(mine)
    (tmp_path / f"device-{name}").symlink_to(os.devnull)
    for output in (name, f"link-{name}", f"device-{name}", "fold.parquet"):
        with pytest.raises(InputError, match="left alone"):
            run(f"{command} -o {output}")
    assert mine.read_text() == text


@pytest.mark.parametrize(("name", "read"), [("scores.csv", pd.read_csv), ("scores.parquet", pd.read_parquet)])
def test_earlier_scores_are_replaced(name, read):
    fold_frame(FOLD)[list(FOLD.feature_names)][:3].to_parquet("rows.parquet")
    for table in ("rows", "fold", "rows"):
        run(f"predict saved.cvn {table}.parquet -o {name}")
    assert len(read(name)) == 3


def test_an_inconclusive_fold_trains_only_by_force():
    write_fold(replace(FOLD, train=FOLD.train.take(slice(60)), val=FOLD.val.take(slice(30))), "few.parquet")
    assert diagnose("few.parquet").status == "INCONCLUSIVE"
    with pytest.raises(NotClearedError, match="--force"):
        run("train few.parquet -o m.cvn")


def test_a_trained_model_knows_the_crypto_of_its_fold():
    write_fold(FOLD, "captured-fold-BTC-1.parquet")
    write_fold(FOLD, "captured-fold-XRP-1.parquet")
    made_up_candles(1, bars=300).shift(freq="365D").to_csv("XRP_USDT-15m.csv")
    run("train captured-fold-BTC-1.parquet -o m.cvn --force")
    for other in ("XRP_USDT-15m.csv", "captured-fold-XRP-1.parquet"):
        with pytest.raises(InputError, match="trained on 'BTC', and this is 'XRP"):
            run(f"predict m.cvn {other}")
        assert "event=model crypto=BTC" in run(f"predict m.cvn {other} --any-crypto").stderr
    assert "event=rows_within_training_dates" in run("predict m.cvn fold.parquet").stderr
    run("train fold.parquet -o m.cvn --force --crypto XRP")
    assert "training_dates" not in run("predict m.cvn XRP_USDT-15m.csv").stderr


def test_rows_without_times_are_numbered_and_keep_their_order(model):
    table = fold_frame(FOLD)[list(FOLD.feature_names)].iloc[[9, 2, 5]]
    table.to_csv("rows.csv", index=False)
    run("predict saved.cvn rows.csv -o scores.parquet")
    written = pd.read_parquet("scores.parquet")
    assert written["row"].tolist() == [1, 2, 3]
    assert np.array_equal(written["probability"], model.predict_proba(table))


def test_a_missing_feature_is_one_line_and_exit_code_2(cvn):
    fold_frame(FOLD).drop(columns="body").join(CANDLES.drop(columns="volume"), on="timestamp").to_parquet(
        "rows.parquet"
    )
    result = cvn("predict", "saved.cvn", "rows.parquet")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "lacks 1 of the model's" in result.stderr
    assert "'body'" in result.stderr


def test_empty_cells_and_another_timeframe_in_a_table_are_logged():
    fold_frame(FOLD).assign(body=np.nan)[::4].to_parquet("rows.parquet")
    log = run("predict saved.cvn rows.parquet").stderr
    assert "worst=body" in log
    assert "event=timeframe_differs model_seconds=900 table_seconds=3600" in log


@pytest.mark.parametrize(
    ("candles", "cause"),
    [
        (CANDLES[::4], "trained on 15m bars and these are 1h bars"),
        (CANDLES[:50], "add history"),
        (CANDLES.reset_index(), "index of times"),
        (pd.concat([CANDLES, CANDLES[-1:]]), "repeated"),
        (CANDLES.assign(close=CANDLES["close"].shift()), "missing"),
    ],
)
def test_unfit_candles_are_refused(model, candles, cause):
    with pytest.raises(InputError, match=cause):
        model.predict_candles(candles)


def test_the_time_zone_and_order_of_candles_do_not_matter(model):
    pd.testing.assert_frame_equal(
        model.predict_candles(CANDLES.tz_convert("Asia/Tokyo")[::-1]), model.predict_candles(CANDLES)
    )


def test_candles_need_a_model_of_the_built_in_features_with_a_known_timeframe():
    namesakes = replace(made_up_fold(), feature_names=("volume", "range", "body", "return_2", "return_3"))
    with pytest.raises(MissingFeatureError, match="not trained on the built-in features"):
        model_on(namesakes).predict_candles(CANDLES)
    with pytest.raises(InputError, match="timeframe is unknown"):
        model_on(replace(FOLD, train=replace(FOLD.train, timestamp=None))).predict_candles(CANDLES)


def test_extra_features_need_their_function(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def make(candles):\n    return {'gain': candles.close / candles.open}\n"
    )
    rows = fold_frame(FOLD).join((CANDLES["close"] / CANDLES["open"]).rename("gain"), on="timestamp")
    model_on(read_fold(rows)).save("m.cvn")
    CANDLES.to_parquet("candles.parquet")
    with pytest.raises(MissingFeatureError, match=r"'gain'.*--extra"):
        run("predict m.cvn candles.parquet")
    found = scores("predict m.cvn candles.parquet --extra mine.py:make")["probability"]
    assert found[str(rows["timestamp"][0])] == load_model("m.cvn").predict_proba(rows)[0]


def test_rows_keep_their_numbers_when_the_first_ones_are_empty(tmp_path, model):
    table = fold_frame(FOLD)[list(FOLD.feature_names)].head(5)
    table.iloc[:3] = np.nan
    table.to_csv("holes.csv", index=False)
    found = scores("predict saved.cvn holes.csv")
    assert found.index.tolist() == [4, 5]
    assert found["probability"].tolist() == pytest.approx(model.predict_proba(table)[3:])


@pytest.mark.parametrize(
    "rows",
    [
        "2024-01-01 00:00:00+00:00,0.61,1",
        "2024-01-01 00:00:00,0.6123456789012345,1",
        "1,0.6123456789012345,0\n2,0.2123456789012345,1",
    ],
)
def test_another_programs_scores_are_not_taken_for_ours(tmp_path, rows):
    (tmp_path / "theirs.csv").write_text(f"timestamp,probability,signal\n{rows}\n")
    with pytest.raises(InputError, match="left alone"):
        run("predict saved.cvn fold.parquet -o theirs.csv")
