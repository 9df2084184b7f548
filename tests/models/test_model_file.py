"""Files with a true checksum and false contents, and files that saving must leave alone."""

import hashlib
import io
import json
import os
import zipfile
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest

from cvn_assets import load_model
from cvn_assets.errors import InputError, ModelFileError
from cvn_assets.models.model import Model
from cvn_assets.models.model_file import archive
from cvn_assets.models.training.recipe import calibrate
from tests.models.folds import fit_on, made_up_fold, table_of

FOLD = made_up_fold()
TABLE = table_of(FOLD.test)
BOOSTER = ("trees.json", "learner", "gradient_booster", "model")
TREE = (*BOOSTER, "trees", 0)


@pytest.fixture(scope="module")
def model():
    return calibrate(fit_on(FOLD, n_estimators=2, max_depth=2), FOLD.val, "hybrid")


def members_of(model):
    with zipfile.ZipFile(io.BytesIO(model.to_bytes())) as stored:
        return {name: stored.read(name) for name in stored.namelist()}


def sealed(members, compression=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as stored:
        for name, content in members.items():
            stored.writestr(name, content)
        stored.comment = bytes(64)
    body = stream.getvalue()[:-64]
    return body + hashlib.sha256(body).hexdigest().encode()


def edited(model, place, value):
    members = {name: json.loads(content) for name, content in members_of(model).items()}
    reduce(getitem, place[:-1], members)[place[-1]] = value
    return sealed({name: json.dumps(content) for name, content in members.items()})


def test_resealing_alone_changes_nothing(model):
    resealed = Model.from_bytes(edited(model, (*TREE, "id"), 0))
    assert np.array_equal(resealed.predict_proba(TABLE), model.predict_proba(TABLE))


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ((*TREE, "left_children", 0), 10**8),
        ((*TREE, "right_children", 0), -5),
        ((*TREE, "right_children", 0), 1),
        ((*TREE, "left_children", 1), 0),
        ((*TREE, "left_children", 1), 1),
        ((*TREE, "parents", 3), 10**8),
        ((*TREE, "split_indices", 0), 5),
        ((*TREE, "split_indices", 0), -1),
        ((*TREE, "split_type", 0), 1),
        ((*TREE, "split_conditions"), [0.5]),
        ((*TREE, "split_conditions", 3), float("nan")),
        ((*TREE, "tree_param", "num_nodes"), "2000000000"),
        ((*TREE, "id"), 7),
        ((*BOOSTER, "tree_info", 0), 10**6),
        ((*BOOSTER, "iteration_indptr", 2), 10**6),
        (("trees.json", "learner", "learner_model_param", "num_feature"), "2000000000"),
        (("trees.json", "learner", "learner_model_param", "num_class"), "2000000000"),
        (("trees.json",), []),
        (("model.json", "theta"), float("nan")),
        (("model.json", "calibrator", "isotonic", "rates"), []),
        (("model.json", "record", "columns", "names"), ["one"]),
        (("model.json", "record", "columns", "categories"), {"absent": ["a"]}),
        (("model.json", "record", "importance"), [1]),
        (("format.json", "version"), "two"),
    ],
    ids=lambda part: "-".join(map(str, part[-2:])) if isinstance(part, tuple) else str(part),
)
def test_false_contents_are_refused_in_one_line(model, place, value):
    with pytest.raises(ModelFileError) as raised:
        Model.from_bytes(edited(model, place, value))
    assert "\n" not in str(raised.value)


@pytest.fixture(scope="module")
def forest_model():
    return calibrate(fit_on(FOLD, learner="lightgbm", n_estimators=2, max_depth=2), FOLD.val, "none")


@pytest.mark.parametrize(
    ("place", "value"),
    [
        *((("nodes", "left", at), child) for at in (0, 3, -1) for child in (0, -2, 10**8, 10**30, 2.5)),
        (("nodes", "left", 0), -1),
        (("nodes", "column", 0), 5),
        (("nodes", "column", 0), -1),
        (("nodes", "missing_right", 0), 2),
        (("nodes", "threshold", 0), float("nan")),
        (("nodes", "threshold", 0), "0.5"),
        (("nodes", "value"), [0.5]),
        (("nodes", "value", -1), 1e300),
        (("nodes", "value", slice(-2, None)), [3e38, 3e38]),
        (("nodes",), None),
        (("base_margin",), float("inf")),
        *((("trees",), count) for count in (0, 1, 3, 10**12, 2.0)),
    ],
    ids=str,
)
def test_a_false_forest_is_refused(forest_model, place, value):
    assert Model.from_bytes(edited(forest_model, ("lightgbm.json", "trees"), 2)).theta == forest_model.theta
    with pytest.raises(ModelFileError):
        Model.from_bytes(edited(forest_model, ("lightgbm.json", *place), value))


@pytest.mark.parametrize("name", ["format.json", "model.json", "trees.json"])
@pytest.mark.parametrize(
    "content", [None, b"", b"{", b"\xff", b"[" * 100_000], ids=lambda text: repr(text)[:8]
)
def test_a_member_that_is_missing_or_no_json_is_refused(model, name, content):
    members = {
        key: value for key, value in (members_of(model) | {name: content}).items() if value is not None
    }
    with pytest.raises(ModelFileError):
        Model.from_bytes(sealed(members))


def test_nothing_is_unpacked_or_read_past_the_limit(model, tmp_path):
    with pytest.raises(ModelFileError, match="compressed"):
        Model.from_bytes(sealed(members_of(model) | {"trees.json": bytes(10**7)}, zipfile.ZIP_DEFLATED))
    model.save(path := tmp_path / "m.cvn")
    os.truncate(path, archive.MAX_BYTES + 1)
    with pytest.raises(ModelFileError, match="limit"):
        load_model(path)


def test_a_file_of_format_1_predicts_as_it_did_and_may_be_replaced(model, tmp_path):
    (path := tmp_path / "m.cvn").write_bytes(Path(__file__).with_name("format_1.cvn").read_bytes())
    old = load_model(path)
    assert old.predict_proba(TABLE[:2]) == pytest.approx([0.15847639998162366, 0.4205772781088891], rel=1e-12)
    assert old.theta_trade is None
    replace(model, theta_trade=0.4).save(path)
    assert load_model(path) == replace(model, theta_trade=0.4)


def test_saving_replaces_no_other_file(model, tmp_path):
    (link := tmp_path / "link.cvn").symlink_to(mine := tmp_path / "mine")
    os.mkfifo(pipe := tmp_path / "pipe")
    for content in (b"[data]", sealed({"notes.txt": b"mine"}), fit_on(FOLD).to_bytes()):
        mine.write_bytes(content)
        for path in (mine, link, pipe, tmp_path):
            with pytest.raises(InputError, match="left alone"):
                model.save(path)
        assert (mine.read_bytes(), link.is_symlink(), pipe.is_fifo()) == (content, True, True)
