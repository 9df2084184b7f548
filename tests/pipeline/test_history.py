"""Finished studies are kept until they are pruned, and asking about them changes nothing."""

import json
import shutil

import pandas as pd
from typer.testing import CliRunner

from cvn_assets import load_model
from cvn_assets.cli.main import app
from cvn_assets.pipeline.adopting import adopt
from cvn_assets.pipeline.cell_status import cell_statuses
from cvn_assets.pipeline.publishing import path_of
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.runner import run_study
from cvn_assets.settings.study import Settings
from cvn_assets.store.opening import open_home


def command(study, *arguments):
    return CliRunner().invoke(app, [*arguments, "--home", str(study.home)], catch_exceptions=False).stdout


def history(study):
    return json.loads(command(study, "history", "--json"))


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in files}


def test_a_setting_that_is_changed_and_changed_back_computes_nothing(finished):
    first, results = finished.run()["study"], finished.results()
    finished.configure("trees.max_depth = 2")
    assert "4 of 4 cells are due" in history(finished)[0]["out_of_date"]
    second = finished.run()
    finished.configure()

    again = finished.run()

    assert (second["cells"]["computed"], again["cells"]["computed"]) == (4, 0)
    # It is decided again, as its claims of profit must now allow for the models of the second.
    newest, older, oldest = history(finished)
    assert [one["study"] for one in (newest, older, oldest)] == [again["study"], second["study"], first]
    assert newest["out_of_date"] is None
    assert (newest["changes"], older["changes"]) == (["trees.max_depth: 2 → 4"], ["trees.max_depth: 4 → 2"])
    pd.testing.assert_frame_equal(finished.results(), results)
    assert not pd.read_parquet(older["results"]).equals(results)
    assert load_model(older["models"]["cells/AAA/1/models/none.cvn"]).record.trees.max_depth == 2
    assert second["study"] in command(finished, "history")

    before = snapshot(finished.home / "store")
    assert f"Would remove {second['study']}" in command(finished, "prune", "--dry-run")
    assert snapshot(finished.home / "store") == before
    command(finished, "prune")
    assert [entry["study"] for entry in history(finished)] == [again["study"]]
    assert len(snapshot(finished.home / "store")) < 0.8 * len(before)
    assert finished.run()["cells"]["computed"] == 0


def test_other_data_leaves_the_first_study_whole_and_none_of_its_models_on_show(finished):
    results = finished.results()
    command(finished, "lock", "--force")
    (finished.folder / "other").mkdir()
    shutil.copy(finished.fold_file("AAA", 1), finished.folder / "other")

    finished.run("--folds", "other")

    assert {name.rsplit("/", 2)[0] for name in finished.work("*/*/models/*")} == {"AAA/1"}
    command(finished, "prune")
    newest, locked = history(finished)
    assert "3 cells removed" in newest["changes"]
    pd.testing.assert_frame_equal(pd.read_parquet(locked["results"]), results)


def test_an_unchanged_run_adds_nothing(finished):
    finished.run()
    folders = (finished.home / "store", finished.home / "cells")
    before, runs = list(map(snapshot, folders)), set(finished.home.glob("dagster/history/runs/*.db"))

    finished.run()

    assert list(map(snapshot, folders)) == before
    assert set(finished.home.glob("dagster/history/runs/*.db")) == runs


def test_asking_for_status_computes_and_writes_nothing(tmp_path):
    (tmp_path / "mine.py").write_text("raise SystemExit('never called')")
    settings = Settings.checked({"features": {"extra": f"{tmp_path}/mine.py:make"}})
    study, before = Study(open_home(tmp_path / "home"), settings), snapshot(tmp_path)

    assert [status.is_due for status in cell_statuses(study)] == [True] * 25
    assert study.status("report").state == "due"
    assert snapshot(tmp_path) == before


def test_a_folder_that_is_no_home_has_no_history_and_stays_empty(fresh):
    assert history(fresh) == []
    assert not fresh.home.exists()


def test_a_file_that_changes_during_a_run_leaves_the_last_study_the_latest(finished):
    (before,), results = history(finished), finished.results()
    study = adopt(open_home(finished.home), None, None, None)

    study, _ = run_study(study, 1, progress=lambda *_: finished.spoil("AAA", 1))

    assert [entry["study"] for entry in history(finished)] == [before["study"]]
    pd.testing.assert_frame_equal(finished.results(), results)
    assert "Out of date" in (finished.home / "report.html").read_text()
    assert path_of(study, "report").is_relative_to(finished.home / "store")


def test_when_no_fold_can_be_read_no_model_stays_on_show(finished):
    for path in finished.folder.glob("folds/*"):
        path.write_bytes(b"cut off")

    finished.run(exits=2)

    assert not finished.work("*/*/models/*")
    assert "Out of date" in (finished.home / "report.html").read_text()
    assert len(history(finished)[0]["models"]) == 20
