import gc
import weakref

import lightgbm as lgb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import xgboost as xgb

from cvn_assets import capture
from cvn_assets.dataset.fold_table import read_fold
from cvn_assets.recording.capture_snapshot import Snapshot
from tests.training_data import training_data

DATA = training_data(400)
X_TRAIN, Y_TRAIN, X_VAL, Y_VAL = (each.to_numpy(np.float32)[:100] for each in DATA)
WEIGHT = np.linspace(0.5, 2, 100, dtype=np.float32)
QUIET = {"verbosity": -1}

VIEWS = {
    "array": lambda buffer: buffer,
    "frame": lambda buffer: pd.DataFrame(buffer, columns=list("abcdef"), copy=False),
    "arrow": lambda buffer: pa.table(dict(zip("abcdef", buffer.T, strict=True))),
}
READERS = {
    "DMatrix": xgb.DMatrix,
    "QuantileDMatrix": lambda *args, train=None, **kwargs: xgb.QuantileDMatrix(*args, **kwargs, ref=train),
    "Dataset": lambda *args, train=None, **kwargs: lgb.Dataset(
        *args, **kwargs, reference=train, params=QUIET
    ).construct(),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fold.parquet"


def fit(train, val, **params):
    if isinstance(train, lgb.Dataset):
        return lgb.train(QUIET | params, train, 2, [val])
    return xgb.train(params, train, 2, evals=[(val, "val")], verbose_eval=False)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("reader", READERS)
def test_buffers_reused_for_val_leave_train_as_it_was_given(path, reader, view):
    X, y, weight = X_TRAIN.copy(order="F"), Y_TRAIN.copy(), WEIGHT.copy()
    with capture(path):
        train = READERS[reader](VIEWS[view](X), y, weight=weight)
        X[:], y[:], weight[:] = X_VAL, Y_VAL, 7
        val = READERS[reader](VIEWS[view](X), y, **({} if reader == "DMatrix" else {"train": train}))
        X[:], y[:] = 0, 0
        fit(train, val), fit(train, val)
    fold = read_fold(path)
    held = (fold.train.features, fold.train.label, fold.val.features, fold.val.label, fold.train.weight)
    for values, given in zip(held, (X_TRAIN, Y_TRAIN, X_VAL, Y_VAL, WEIGHT), strict=True):
        np.testing.assert_array_equal(values, given)
    assert len(fold.trials) == 2


def test_a_sparse_matrix_is_copied(path):
    X = scipy.sparse.csr_matrix(X_TRAIN)
    with capture(path):
        train = READERS["Dataset"](X, Y_TRAIN)
        X.data[:] = 1
        fit(train, train.create_valid(X_VAL, Y_VAL))
    np.testing.assert_array_equal(read_fold(path).train.features, X_TRAIN)


def test_a_lazy_dataset_gives_the_rows_that_lightgbm_read_late(path):
    X = X_TRAIN.copy()
    with capture(path):
        train = lgb.Dataset(X, Y_TRAIN)
        X[:] = X_VAL
        fit(train, train.create_valid(X, Y_VAL))
    fold = read_fold(path)
    np.testing.assert_array_equal(fold.train.features, X_VAL)
    np.testing.assert_array_equal(fold.val.label, Y_VAL)


def test_a_dataset_that_is_constructed_anew_gives_its_second_reading(path):
    X = X_TRAIN.copy()
    with capture(path):
        train = lgb.Dataset(X, DATA.y_train[:100], params=QUIET, free_raw_data=False).construct()
        X *= 2
        fit(train, lgb.Dataset(X_VAL, DATA.y_val), max_bin=7)
    fold = read_fold(path)
    np.testing.assert_array_equal(fold.train.features, 2 * X_TRAIN)
    np.testing.assert_array_equal(fold.train.timestamp, DATA.y_train.index[:100].tz_localize(None))


@pytest.mark.parametrize("reader", ["DMatrix", "Dataset"])
def test_labels_and_weights_that_are_set_later_are_the_ones_recorded(path, reader):
    with capture(path):
        train = READERS[reader](X_TRAIN, Y_TRAIN, weight=WEIGHT)
        train.set_label(1 - Y_TRAIN), train.set_weight(WEIGHT[::-1].copy())
        fit(train, type(train)(X_VAL, Y_VAL))
    fold = read_fold(path)
    np.testing.assert_array_equal(fold.train.label, 1 - Y_TRAIN)
    np.testing.assert_array_equal(fold.train.weight, WEIGHT[::-1])


def test_a_missing_label_stays_missing_though_lightgbm_makes_it_zero(path):
    with capture(path):
        fit(lgb.Dataset(X_TRAIN, np.append(Y_TRAIN[:-1], np.nan)), lgb.Dataset(X_VAL, Y_VAL))
    assert np.isnan(read_fold(path).train.label[-1])


@pytest.mark.parametrize("reader", ["DMatrix", "Dataset"])
def test_a_search_keeps_no_copy_from_a_finished_trial(path, reader, monkeypatch):
    copies, take = [], Snapshot.of
    monkeypatch.setattr(Snapshot, "of", lambda given: copies.append(weakref.ref(made := take(given))) or made)
    with capture(path):
        train = READERS[reader](X_TRAIN, Y_TRAIN)
        fit(train, type(train)(X_VAL, Y_VAL))
        del train
        gc.collect()
        assert {copy() for copy in copies} == {None}


def test_only_features_that_float32_would_merge_are_written_as_float64(path):
    X_train, X_val = (X.astype(float).assign(b=X.b.astype(float) + 1e8) for X in (DATA.X_train, DATA.X_val))
    with capture(path):
        fit(lgb.Dataset(X_train, DATA.y_train), lgb.Dataset(X_val, DATA.y_val))
    table = pd.read_parquet(path)
    assert table.a.dtype == np.float32
    np.testing.assert_array_equal(table.b, pd.concat([X_train.b, X_val.b]))
