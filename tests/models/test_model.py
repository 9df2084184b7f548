import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cvn_assets import FocalClassifier, load_model
from cvn_assets.dataset.fold_table import read_fold
from cvn_assets.errors import ConstantModelError, InputError, MissingFeatureError, ModelFileError
from cvn_assets.models.model_file import archive
from cvn_assets.models.model_file.schema import FeatureSchema
from cvn_assets.models.scoring.user_files import score_file
from cvn_assets.models.training.recipe import calibrate
from cvn_assets.settings.training import CALIBRATIONS
from tests.models.folds import NAMES, fit_on, made_up_fold, model_on, table_of

FOLD = made_up_fold()
TABLE = table_of(FOLD.test)


@pytest.fixture(scope="module")
def model():
    return model_on(FOLD)


def test_every_predict_path_agrees_under_each_calibrator_with_smoothed_labels(tmp_path):
    TABLE.to_csv(tmp_path / "rows.csv", index=False)
    expected = {}
    for method in CALIBRATIONS:
        classifier = FocalClassifier(calibration=method, eps_buy=0.15, learning_rate=0.2, n_estimators=30)
        classifier.fit(table_of(FOLD.train), FOLD.train.label, eval_set=(table_of(FOLD.val), FOLD.val.label))
        classifier.save(tmp_path / method)
        loaded = load_model(tmp_path / method)
        fit = fit_on(FOLD, loaded.record.loss, **loaded.record.trees.model_dump())
        expected[method] = calibrate(fit, FOLD.val, method).probabilities(fit.test_margins).tolist()
        assert 0 < min(expected[method]) < max(expected[method]) < 1
        assert classifier.predict_proba(TABLE)[:, 1].tolist() == expected[method]
        assert loaded.predict_proba(TABLE).tolist() == expected[method]
        assert loaded.predict_proba(TABLE.iloc[[5]]).tolist() == expected[method][5:6]
        assert score_file(loaded, tmp_path / "rows.csv")["probability"].tolist() == expected[method]
        assert np.array_equal(loaded.predict(TABLE), classifier.predict(TABLE))
    script = (
        "import json, sys, pandas, cvn_assets; rows = pandas.read_csv('rows.csv');"
        "print(json.dumps({m: cvn_assets.load_model(m).predict_proba(rows).tolist() for m in sys.argv[1:]}))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, *CALIBRATIONS], cwd=tmp_path)
    assert json.loads(printed) == expected


def test_the_file_is_a_zip_of_json(model, tmp_path):
    model.save(tmp_path / "m.cvn")
    with zipfile.ZipFile(tmp_path / "m.cvn") as stored:
        members = {name: json.loads(stored.read(name)) for name in stored.namelist()}
    assert set(members) == {"format.json", "model.json", "trees.json"}
    assert members["model.json"]["theta"] == model.theta
    assert members["model.json"]["record"]["columns"]["names"] == list(NAMES)
    assert "xgboost" in members["model.json"]["record"]["versions"]


def test_any_damage_is_a_named_error(model, tmp_path):
    whole, path = model.to_bytes(), tmp_path / "m.cvn"
    places = [*range(0, len(whole), len(whole) // 40), len(whole) - 1]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for content in [*flipped, *(whole[:at] for at in places), fit_on(FOLD).to_bytes(), model.booster.content]:
        path.write_bytes(content)
        with pytest.raises(ModelFileError, match=r"m\.cvn"):
            load_model(path)
    with pytest.raises(ModelFileError, match="No such file"):
        load_model(tmp_path / "absent.cvn")


def test_a_newer_format_is_refused(model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "VERSION", archive.VERSION + 1)
        model.save(tmp_path / "m.cvn")
    with pytest.raises(ModelFileError, match="upgrade"):
        load_model(tmp_path / "m.cvn")


@pytest.mark.parametrize(
    "table",
    [
        TABLE.iloc[:, ::-1].assign(comment="text"),
        TABLE.rename(columns=lambda name: f" {name.upper()} "),
        TABLE.assign(NOISE=0.0),
        TABLE.astype("Float64"),
        TABLE.astype(object),
    ],
    ids=["reordered", "upper case", "exact name first", "nullable", "objects"],
)
def test_columns_match_by_name(model, table):
    assert np.array_equal(model.predict_proba(table), model.predict_proba(TABLE))


@pytest.mark.parametrize(
    ("table", "error", "cause"),
    [
        (TABLE.drop(columns="bb[20]"), MissingFeatureError, r"lacks 1 .*'bb\[20\]'"),
        (TABLE.rename(columns={"noise": "noises"}), MissingFeatureError, "is 'noises' the same"),
        (pd.concat([TABLE, TABLE["noise"]], axis=1), InputError, "more than one column named 'noise'"),
        (TABLE.assign(noise="high"), InputError, "'noise'.*'high' is not a number"),
        (TABLE.assign(noise=pd.Timestamp("2024-01-01")), InputError, "'noise'"),
        (TABLE.to_numpy(), InputError, "DataFrame"),
    ],
)
def test_a_table_that_does_not_fit_is_a_named_error(model, table, error, cause):
    with pytest.raises(error, match=cause):
        model.predict_proba(table)


def test_text_features_keep_their_meaning_in_any_table():
    size = np.random.default_rng(0).choice(["01", "2", "more"], 3000)
    rows = pd.DataFrame({"size": size, "label": size == "2", "split": ["train", "val", "test"] * 1000})
    model = model_on(read_fold(rows))
    one, two, more, unseen, empty = model.predict_proba(
        pd.DataFrame({"size": ["01", " 2", "more", "new", None]})
    )
    assert max(one, more) < 0.1 < 0.9 < two
    assert unseen == empty
    assert model.predict_proba(pd.DataFrame({"size": [2.0, 1.0]})).tolist() == [two, one]


def test_a_calibrator_that_flattens_the_model_is_an_error_when_used():
    fit = fit_on(FOLD)
    model = calibrate(fit, replace(FOLD.val, label=1 - FOLD.val.label), "beta")
    with pytest.raises(ConstantModelError, match="beta"):
        model.from_bytes(model.to_bytes()).predict_proba(TABLE)


def test_a_level_matches_however_its_accents_are_encoded():
    schema = FeatureSchema(names=("town",), categories={"town": ("Lyon", "N\u00eemes")})
    assert schema.matrix(pd.DataFrame({"town": ["Ni\u0302mes", "N\u00eemes"]})).ravel().tolist() == [1, 1]
