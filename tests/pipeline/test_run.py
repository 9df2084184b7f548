import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from cvn_assets import compare, load_model
from cvn_assets.settings.training import Calibration
from tests.market import made_up_candles
from tests.small_study import CELL_KEY, ROWS_PER_CELL, SmallStudy


def stored_rows(study):
    with closing(sqlite3.connect(study.home / "results.db")) as database:
        return pd.read_sql("select * from finetune_results", database)


def test_a_run_answers_with_a_decision_results_and_a_report(finished_once):
    answer = finished_once.answer

    assert answer["cells"] == {"total": 4, "cleared": 4, "computed": 4}
    assert answer["decision"] != "LOCK"
    assert {"variant", "verdict", "delta_f1", "ci95", "p_bh", "cohens_d", "reasons"} <= set(
        answer["variants"][0]
    )
    assert len(pd.read_parquet(answer["results"]).drop_duplicates(CELL_KEY)) == 4 * ROWS_PER_CELL
    assert len(stored_rows(finished_once)) == 4 * ROWS_PER_CELL
    assert answer["decision"] in (finished_once.home / "report.html").read_text()
    assert all(line.startswith("event=") for line in answer["log"].splitlines())


def test_results_do_not_depend_on_the_number_of_workers(finished_once, fresh):
    answer = fresh.run("--workers", 1)

    pd.testing.assert_frame_equal(fresh.results(), finished_once.results(), check_exact=True)
    assert answer["variants"] == finished_once.answer["variants"]


def test_with_no_data_the_synthetic_market_runs_and_says_so(cvn, tmp_path):
    (tmp_path / "cvn.toml").write_text("synthetic = {cryptos = 1, bars = 6000}\nwalk_forward.folds = 2")

    done = cvn("run")

    assert done.returncode == 0, done.stderr
    assert "synthetic market" in done.stdout
    assert "2 of 2 cleared" in done.stdout
    assert "synthetic" in (tmp_path / ".cvn" / "report.html").read_text().lower()
    assert SmallStudy(tmp_path).results()["synthetic"].all()


def test_the_real_candles_give_an_honest_answer(real_data, tmp_path):
    study = SmallStudy(tmp_path)

    answer = study.run("--candles", real_data / "candles" / "15m")

    assert answer["cells"] == {"total": 25, "cleared": 25, "computed": 25}
    assert answer["decision"] != "LOCK"
    again = compare(pd.read_parquet(answer["predictions"]))
    assert (again.summary, again.money) == (answer["summary"], answer["money"])
    for variant in answer["variants"]:
        found = again.variant(variant["variant"])
        assert (found.verdict, list(found.ci95)) == (variant["verdict"], variant["ci95"])
    assert answer["profitable"] == []
    assert "Every model stands aside in all 25 cells" in answer["money"]
    assert "stands aside in all 25 cells" in (study.home / "report.html").read_text()
    assert len(study.work("*/*/models/*")) == 125
    means = study.results().groupby(["calibration", "variant"]).mean(numeric_only=True)
    default, isotonic = means.loc[Calibration().method], means.loc["isotonic"]
    assert default["auc"].between(0.53, 0.56).all()
    assert default["f1_buy"].between(0.25, 0.28).all()
    assert (default["expectancy_net"] < 0).all()
    assert (default["ece_hold"] < isotonic["ece_hold"]).all()
    assert (default["log_loss"] < isotonic["log_loss"]).all()


def test_only_what_changed_is_computed(finished):
    fits, everything = finished.work(), finished.work("**/*")

    assert finished.run()["cells"]["computed"] == 0
    assert finished.work("**/*") == everything

    dear = finished.results()["expectancy_net"]
    finished.configure("trading.cost_bps = 5")
    assert finished.run()["cells"]["computed"] == 0
    assert finished.work() == fits
    np.testing.assert_allclose(finished.results()["expectancy_net"], dear + 0.002)

    finished.configure("trading.cost_bps = 5\nvariants.follow_up = {gamma = 3}")
    finished.run()
    trained = {name.split("/")[-1] for name, _ in finished.work().items() - fits.items()}
    assert trained == {"follow_up.fit"}
    assert len(finished.results()) == 4 * (ROWS_PER_CELL + 7)


def test_test_rows_change_no_model_calibrator_or_theta(finished):
    def model_files():
        return {path.name: load_model(path) for path in (finished.home / "cells/AAA/1/models").glob("*.cvn")}

    before, scores_before = model_files(), finished.results().query("crypto == 'AAA' and fold == 1")
    table = pd.read_parquet(finished.fold_file("AAA", 1))
    changed, is_test = table.copy(), table["split"] == "test"
    changed.loc[is_test, "label"] = 1 - table["label"]
    for name in table.select_dtypes("float32"):
        changed.loc[is_test, name] = -table[name]
    changed.to_parquet(finished.fold_file("AAA", 1))

    assert finished.run()["cells"]["computed"] == 1

    scores = finished.results().query("crypto == 'AAA' and fold == 1")
    assert list(scores["theta"]) == list(scores_before["theta"])
    assert list(scores["auc"]) != list(scores_before["auc"])
    assert len(before) == 5
    for name, model in model_files().items():
        np.testing.assert_array_equal(model.predict_proba(table), before[name].predict_proba(table))


def test_a_fold_that_turns_bad_or_a_crypto_that_goes_leaves_the_results(finished):
    finished.spoil("AAA", 2)

    answer = finished.run(exits=1)

    assert (answer["decision"], answer["cells"]["cleared"]) == ("INCONCLUSIVE", 3)
    verdict = json.loads((finished.home / "cells/AAA/2/verdict.json").read_text())
    assert verdict["first_divergence"] == "F4"
    assert verdict["results"][3]["findings"][0]["columns"] == ["leak"]
    assert not finished.work("AAA/2/models/*")
    assert compare(pd.read_parquet(answer["predictions"])).decision == "INCONCLUSIVE"
    assert "leak" in (finished.home / "report.html").read_text()
    assert "event=alert" in answer["log"]
    for rows in (finished.results(), stored_rows(finished)):
        assert set(zip(rows["crypto"], rows["fold"], strict=True)) == {("AAA", 1), ("BBB", 1), ("BBB", 2)}

    for fold in (1, 2):
        finished.fold_file("AAA", fold).unlink()
    answer = finished.run()

    assert answer["cells"] == {"total": 2, "cleared": 2, "computed": 0}
    assert "event=alert" not in answer["log"]
    assert set(finished.results()["crypto"]) == set(stored_rows(finished)["crypto"]) == {"BBB"}


def test_an_unreadable_fold_fails_its_own_cell_alone(finished):
    finished.fold_file("BBB", 1).write_bytes(b"not a table")

    answer = finished.run(exits=1)

    assert [(cell["crypto"], cell["fold"]) for cell in answer["missing"]] == [("BBB", 1)]
    assert "captured-fold-BBB-1.parquet" in answer["missing"][0]["reason"]
    assert len(finished.results()) == 3 * ROWS_PER_CELL


def test_a_study_in_which_no_cell_is_cleared_still_has_its_report(finished):
    for fold in (1, 2):
        finished.spoil("AAA", fold)
        few_rows = pd.read_parquet(finished.fold_file("BBB", fold)).groupby("split").head(30)
        few_rows.to_parquet(finished.fold_file("BBB", fold))

    answer = finished.run(exits=1)

    assert (answer["decision"], answer["cells"]["cleared"]) == ("INCONCLUSIVE", 0)
    assert finished.results().empty
    assert stored_rows(finished).empty
    assert "leak" in (finished.home / "report.html").read_text()


def test_hostile_names_stay_text(tmp_path):
    names = ("=1+1", "<script>a'\"|[b],.. ;")
    study = SmallStudy.create(tmp_path, names)
    study.spoil(names[1], 1, column="../<script>alert(1)</script>")

    answer = study.run(exits=1)

    assert "../<script>alert(1)</script>" in answer["missing"][0]["reason"]
    assert set(study.results()["crypto"]) == set(stored_rows(study)["crypto"]) == set(names)
    assert "'=1+1" in set(pd.read_csv(study.home / "finetune_results.csv")["crypto"])
    assert "<script>a" not in (study.home / "report.html").read_text()
    assert len(list((study.home / "cells").glob("*/"))) == 2


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--candles", "nowhere"], "nowhere"),
        (["--folds", "nowhere"], "nowhere"),
        (["--candles", "short"], "too short a history"),
        (["--config", "bad.toml"], "did you mean 'cost_bps'"),
        (["--config", "absent.toml"], "absent.toml"),
        (["--home", "mine"], "would be overwritten"),
    ],
)
def test_bad_input_is_one_line_and_exit_code_2(cvn, tmp_path, arguments, complaint):
    (tmp_path / "short").mkdir()
    made_up_candles(bars=500).to_csv(tmp_path / "short" / "BTC.csv")
    (tmp_path / "bad.toml").write_text("trading.cost_bp = 1")
    shutil.copytree(tmp_path / "short", tmp_path / "mine" / "dagster")

    done = cvn("run", *arguments)

    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1), done.stderr
    assert complaint in done.stderr
