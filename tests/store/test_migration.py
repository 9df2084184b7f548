"""A home that the released version made opens whole."""

import json
import shutil
from contextlib import suppress
from functools import partial
from itertools import count

import pandas as pd
import pytest

from cvn_assets import files, load_model
from cvn_assets.pipeline.adopting import adopt
from cvn_assets.pipeline.calendar import windows_of
from cvn_assets.registry.baseline import adoption_in_force
from cvn_assets.store.history import list_studies
from cvn_assets.store.opening import open_home
from cvn_assets.store.stored_settings import StoredSettings
from tests.market import made_up_candles
from tests.small_study import CELL_KEY, SmallStudy

SETTINGS = """
walk_forward.folds = 2
trees.n_estimators = 30
[variants]
none.trees.max_depth = 2
smooth.eps_buy = 0.15
mild_focus.enabled = false
aggressive_focus.enabled = false
class_balanced.enabled = false
"""
CELL = ".cvn/cells/BTC_USDT/1"


def succeeds(study, *arguments):
    process = study.start(*arguments)
    output, log = process.communicate(timeout=300)
    assert process.returncode == 0, log
    return output


@pytest.fixture(scope="module")
def old(release, made_once):
    folder, answer = made_once("old", partial(use_the_release, release))
    study = SmallStudy(folder)
    study.answer = answer
    return study


def use_the_release(release, folder):
    study = SmallStudy(folder, {"PYTHONPATH": str(release)})
    (study.folder / "candles").mkdir()
    made_up_candles(bars=5000).to_csv(study.folder / "candles" / "BTC_USDT-15m.csv")
    (study.folder / "cvn.toml").write_text(SETTINGS)
    answer = study.run("--candles", "candles")
    succeeds(study, "lock", "--force", "--variant", "smooth")
    succeeds(study, "train", f"{CELL}/captured-fold-BTC_USDT-1.parquet", "-o", "model.cvn")
    for name, model in (("cell", f"{CELL}/models/none.cvn"), ("trained", "model.cvn")):
        succeeds(study, "predict", model, "candles/BTC_USDT-15m.csv", "-o", f"{name}.parquet")
    assert (study.home / "home.json").read_text() == '{"format": 1}'
    return answer


@pytest.fixture
def copy(old, tmp_path):
    return SmallStudy(shutil.copytree(old.folder, tmp_path / "copy"))


def documented_files(study):
    paths = [*study.home.glob("*.*"), *(study.home / "cells").rglob("*.*")]
    return {
        path.relative_to(study.home): path.read_bytes()
        for path in paths
        if ".records" not in path.parts and path.name not in ("home.json", "settings.toml")
    }


def test_its_results_predictions_and_baseline_are_the_same(old, copy):
    (entry,) = json.loads(succeeds(copy, "history", "--json"))

    assert documented_files(copy) == documented_files(old)
    assert (entry["decision"], entry["summary"]) == (old.answer["decision"], old.answer["summary"])
    loss = adoption_in_force(copy.home).loss
    assert (loss.gamma, loss.alpha, loss.eps_buy) == (2, 0.25, 0.15)
    for name, model in (("cell", f"{CELL}/models/none.cvn"), ("trained", "model.cvn")):
        found = load_model(copy.folder / model).predict_candles(made_up_candles(bars=5000))["probability"]
        assert found.tolist() == pd.read_parquet(copy.folder / f"{name}.parquet")["probability"].tolist()

    answer = copy.run()

    assert answer["data"] == f"candles in {copy.folder / 'candles'}"
    scores = [*CELL_KEY, "auc", "f1_buy", "theta", "n_trades", "expectancy_net"]
    now, then = (study.results().query("calibration == 'focal_inverse'")[scores] for study in (copy, old))
    pd.testing.assert_frame_equal(now, then)
    newest, first = json.loads(succeeds(copy, "history", "--json"))
    assert (newest["study"], first["study"]) == (answer["study"], entry["study"])
    pd.testing.assert_frame_equal(pd.read_parquet(first["results"]), old.results())


def test_it_keeps_its_windows_though_candles_came_before_the_upgrade(old, copy):
    made_up_candles(bars=6500).to_csv(copy.folder / "candles" / "BTC_USDT-15m.csv")

    windows = windows_of(adopt(open_home(copy.home), None, None, None))

    rows = pd.read_parquet(old.folder / CELL / "captured-fold-BTC_USDT-1.parquet")
    assert (
        tuple(pd.to_datetime(rows.groupby("split")["timestamp"].min(), utc=True).sort_values())
        == windows[0][:3]
    )
    assert len(windows) == 3


def test_work_of_a_run_that_never_ended_is_kept_apart_from_the_last_results(copy):
    settings, record = copy.home / "settings.toml", copy.folder / CELL / ".records" / "scores.bin.json"
    settings.write_text(settings.read_text().replace("n_estimators = 30", "n_estimators = 7"))
    record.write_text(json.dumps(json.loads(record.read_text()) | {"fingerprint": "of the later run"}))

    (study,) = list_studies(open_home(copy.home))

    assert study.settings["trees"]["n_estimators"] == 30
    assert {"other/cells/BTC_USDT/1/models/none.cvn", "cells/BTC_USDT/2/models/none.cvn"} <= set(study.files)


def test_a_migration_that_is_interrupted_at_any_write_loses_nothing(old, tmp_path, monkeypatch):
    class InterruptedError(Exception):
        pass

    monkeypatch.setattr("os.sync", lambda: None)
    name_scratch_file = files.uuid.uuid4
    for allowed in count(0, 3):
        study = SmallStudy(
            shutil.copytree(old.folder, tmp_path / str(allowed), ignore=shutil.ignore_patterns("dagster"))
        )
        writes = count()

        def interrupting(writes=writes, allowed=allowed):
            if next(writes) == allowed:
                raise InterruptedError
            return name_scratch_file()

        with monkeypatch.context() as patch, suppress(InterruptedError):
            patch.setattr(files.uuid, "uuid4", interrupting)
            open_home(study.home)

        home = open_home(study.home)

        assert documented_files(study) == documented_files(old)
        assert [manifest.decision for manifest in list_studies(home)] == [old.answer["decision"]]
        assert StoredSettings.read(home).settings.trees_of("smooth").max_depth == 4
        assert not any(study.home.rglob(".records"))
        if next(writes) <= allowed:
            break
    assert allowed > 30
