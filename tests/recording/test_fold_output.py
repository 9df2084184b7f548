import os

import lightgbm as lgb
import pandas as pd
import pyarrow.parquet as pq
import pytest

from cvn_assets import capture, save_fold
from cvn_assets.dataset.fold_table import read_fold
from cvn_assets.errors import InputError
from cvn_assets.recording import fold_output
from cvn_assets.recording.capture import CaptureWarning
from tests.training_data import training_data

DATA = training_data(80)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my_data.parquet"


def train():
    rows = lgb.Dataset(DATA.X_train, DATA.y_train)
    lgb.train({"verbosity": -1}, rows, 1, [rows.create_valid(DATA.X_val, DATA.y_val)])


def edited(path):
    return pd.read_parquet(save_fold(path, *DATA)).assign(a=0.0)


USERS_FILES = {
    "a table": lambda path: DATA.X_train.to_parquet(path),
    "text": lambda path: path.write_text("notes"),
    "a cut-off fold": lambda path: path.write_bytes(save_fold(path, *DATA).read_bytes()[:-20]),
    "a fold edited in pandas": lambda path: edited(path).to_parquet(path),
    "the same, in our layout": lambda path: edited(path).to_parquet(
        path, compression=None, write_statistics=False
    ),
    "a fold edited in Arrow": lambda path: pq.write_table(pq.read_table(save_fold(path, *DATA))[5:], path),
}


@pytest.mark.parametrize("kind", USERS_FILES)
def test_a_users_file_is_refused_before_training(path, kind):
    USERS_FILES[kind](path)
    before = path.read_bytes()
    with pytest.raises(InputError, match="left alone"), capture(path):
        pytest.fail("the block ran")
    with pytest.raises(InputError, match="left alone"):
        save_fold(path, *DATA)
    assert path.read_bytes() == before


def test_a_pipe_is_refused_unopened(path):
    os.mkfifo(path)
    with pytest.raises(InputError, match="left alone"):
        save_fold(path, *DATA)


def test_an_empty_file_and_our_own_folds_are_replaced(path):
    path.touch()
    save_fold(path, *training_data(40))
    with capture(path):
        train()
    assert len(read_fold(path).train) == 60
    assert len(read_fold(save_fold(path, *training_data(40))).train) == 30


def test_a_link_is_kept_and_its_target_is_judged(path, tmp_path):
    path.symlink_to(target := tmp_path / "elsewhere")
    assert save_fold(path, *DATA) == path
    assert path.is_symlink()
    assert len(read_fold(target).train) == 60
    target.write_text("notes")
    with pytest.raises(InputError, match="left alone"):
        save_fold(path, *DATA)


def test_a_file_that_appears_during_training_is_kept_and_so_is_the_fold(path, tmp_path):
    with pytest.warns(CaptureWarning, match="left alone") as warned, capture(path):
        train(), path.write_text("notes")
    assert path.read_text() == "notes"
    (beside,) = set(tmp_path.iterdir()) - {path}
    assert beside.name in str(warned[0].message)
    assert len(read_fold(beside).trials) == 1


def test_a_file_that_appears_while_the_fold_is_written_is_kept(path, tmp_path, monkeypatch):
    write = fold_output.write_parquet
    monkeypatch.setattr(fold_output, "write_parquet", lambda *args: (write(*args), path.write_text("notes")))
    with pytest.raises(InputError, match="left alone"):
        save_fold(path, *DATA)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["notes"]
