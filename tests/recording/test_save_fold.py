import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from cvn_assets import save_fold
from cvn_assets.dataset.fold_table import read_fold
from cvn_assets.errors import InputError
from tests.training_data import Data, training_data

DATA = training_data(80)
TIMES = DATA.X_train.index.append(DATA.X_val.index)


@pytest.fixture
def saved(tmp_path):
    return lambda *args, **kwargs: read_fold(save_fold(tmp_path / "new" / "fold.parquet", *args, **kwargs))


def test_frames_keep_both_indexes(saved):
    fold = saved(*DATA._replace(y_val=DATA.y_val.shift(freq="1h")))
    np.testing.assert_array_equal(fold.train.features, DATA.X_train)
    assert (fold.val.label_timestamp - fold.val.timestamp == np.timedelta64(1, "h")).all()


@pytest.mark.parametrize("convert", [np.asarray, lambda each: each.to_numpy().tolist()])
def test_arrays_and_lists(saved, convert):
    fold = saved(*map(convert, DATA), feature_names=list("uvwxyz"))
    assert (fold.feature_names, fold.train.timestamp) == (tuple("uvwxyz"), None)
    np.testing.assert_array_equal(fold.val.label, DATA.y_val)


def test_arrow_tables_and_a_test_split(saved):
    X = pa.Table.from_pandas(DATA.X_val, preserve_index=False)
    fold = saved(X, DATA.y_val.to_numpy(), X, DATA.y_val.to_numpy(), X[:5], [0, 1, 0, 0, 1])
    assert list(fold.test.label) == [0, 1, 0, 0, 1]


def test_indexes_that_restart_are_not_times(saved):
    fold = saved(*(each.reset_index(drop=True) for each in DATA))
    assert fold.train.timestamp is None
    assert "starts again" in fold.notes[0]


def test_a_mismatch_shows_even_where_indexes_restart(saved):
    data = Data(*(each.reset_index(drop=True) for each in DATA))
    fold = saved(*data._replace(y_train=data.y_train.set_axis(data.y_train.index + 1)))
    assert set(fold.train.label_timestamp - fold.train.timestamp) == {1}
    assert fold.val.timestamp.min() > fold.train.label_timestamp.max()


def test_a_date_column_is_the_time_and_no_feature(saved):
    X_train, X_val = (X.reset_index(names="date") for X in (DATA.X_train, DATA.X_val))
    fold = saved(X_train, DATA.y_train.to_numpy(), X_val, DATA.y_val.to_numpy())
    assert fold.feature_names == tuple("abcdef")
    np.testing.assert_array_equal(fold.val.timestamp, DATA.X_val.index.tz_localize(None))


@pytest.mark.parametrize(
    "returns",
    [
        np.arange(80.0),
        (np.arange(60.0), np.arange(60.0, 80)),
        {"val": np.arange(60.0, 80), "train": np.arange(60.0)},
        pd.Series(np.arange(80.0), TIMES)[::-1],
    ],
)
def test_each_way_to_give_a_column(saved, returns):
    np.testing.assert_array_equal(saved(*DATA, trade_return=returns).val.trade_return, np.arange(60, 80))


def test_weight_may_cover_train_alone(saved):
    fold = saved(*DATA, weight=np.full(60, 2.0))
    assert (set(fold.train.weight), set(fold.val.weight)) == ({2}, {1})


def test_columns_match_by_name(saved):
    fold = saved(*DATA._replace(X_val=DATA.X_val[list("fedcba")]))
    np.testing.assert_array_equal(fold.val.features, DATA.X_val)
    assert "another order" in fold.notes[0]


@pytest.mark.parametrize(
    ("params", "library"),
    [({"num_leaves": np.int64(7)}, "lightgbm"), ({"objective": "binary:logistic"}, "xgboost")],
)
def test_parameters_become_a_trial(saved, params, library):
    (trial,) = saved(*DATA, params=params | {"n_estimators": 50, "early_stopping_rounds": 7}).trials
    assert (trial.library, trial.rounds, trial.patience) == (library, 50, 7)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA._replace(y_val=DATA.y_val[1:]), {}, "y_val must hold one value for each of 20 rows"),
        (DATA._replace(X_val=DATA.X_val.drop(columns="c")), {}, "has the column 'c'"),
        (DATA._replace(X_val=DATA.X_val[:0]), {}, "X_val has no rows"),
        (DATA._replace(X_train=np.zeros(60)), {}, "rows × features"),
        (DATA, {"label_end": {"train": TIMES[:60]}}, "missing for the val rows"),
        (DATA, {"params": {}, "library": "catboost"}, "'lightgbm' or 'xgboost'"),
    ],
)
def test_wrong_arguments_write_nothing(tmp_path, data, options, message):
    with pytest.raises(InputError, match=message):
        save_fold(tmp_path / "fold.parquet", *data, **options)
    assert not list(tmp_path.iterdir())
