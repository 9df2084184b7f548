import json
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest

from cvn_assets.dataset.fold import Split, Trial
from cvn_assets.dataset.fold_folder import find_fold_files
from cvn_assets.dataset.fold_table import fold_frame, fold_from_bytes, fold_to_bytes, read_fold, write_fold
from cvn_assets.errors import InputError

TIMES = pd.date_range("2024-01-12 20:00", periods=40, freq="1h")
TABLE = pd.DataFrame(
    {
        "split": ["train"] * 24 + ["val"] * 10 + ["test"] * 6,
        "label": [0, 1, 0, 0] * 10,
        "timestamp": TIMES,
        "label_end": TIMES + pd.Timedelta("2h"),
        "weight": np.arange(40) / 8 + 0.5,
        "rsi<30.x": np.append(np.arange(39) % 7 / 16, np.nan),
        "rsi<30": np.arange(40) % 5 * 1500,
        "régime": ["calm", "wild", "calm", None] * 10,
    }
)
FEATURES = ("rsi<30.x", "rsi<30", "régime")


def assert_same(fold, other):
    assert (fold.feature_names, fold.categories) == (other.feature_names, other.categories)
    assert list(fold.splits) == list(other.splits)
    for name, split in fold.splits.items():
        for column in fields(Split):
            np.testing.assert_array_equal(
                getattr(split, column.name), getattr(other.splits[name], column.name)
            )


def with_times(spell):
    return TABLE.assign(timestamp=spell(TABLE.timestamp), label_end=spell(TABLE.label_end))


def test_the_table_becomes_splits():
    fold = read_fold(TABLE)
    assert (fold.feature_names, fold.categories) == (FEATURES, {"régime": ("calm", "wild")})
    assert [len(split) for split in fold.splits.values()] == [24, 10, 6]
    np.testing.assert_array_equal(fold.val.features[1], [4 / 16, 0, 1])
    assert fold.val.timestamp[0] == np.datetime64("2024-01-13T20:00")
    assert (fold.train.label_timestamp, fold.notes) == (None, ())


@pytest.mark.parametrize(
    "save",
    [
        lambda path: TABLE.to_parquet(path, row_group_size=7),
        lambda path: TABLE.set_index("timestamp").to_parquet(path),
        lambda path: TABLE.to_feather(path, chunksize=7),
        lambda path: TABLE.to_csv(path),
        lambda path: TABLE.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", index=False),
        lambda path: TABLE.to_csv(path, index=False, compression="gzip", encoding="utf-8-sig"),
        lambda path: path.write_text("My fold\n\n" + TABLE.to_csv(index=False) + "\n\n", "utf-8"),
        lambda path: TABLE.to_excel(path, index=False),
    ],
)
def test_every_format_reads_alike_whatever_its_name(save, tmp_path):
    save(tmp_path / "fold.xlsx")
    assert_same(read_fold(tmp_path / "fold.xlsx"), read_fold(TABLE))


@pytest.mark.parametrize(
    "table",
    [
        TABLE.rename(columns={"split": " Split", "label": "LABEL", "label_end": "Label End"}),
        TABLE.replace({"split": {"train": "Training ", "val": "VALID"}}),
        TABLE.assign(label=TABLE.label.map({0: "NOT_BUY", 1: "Buy"})),
        TABLE.assign(label=TABLE.label == 1),
        TABLE.rename(columns={"timestamp": "date"}),
        TABLE.set_index("timestamp").rename_axis(None),
        TABLE[::-1],
        TABLE.convert_dtypes(),
        TABLE.convert_dtypes(dtype_backend="pyarrow"),
        TABLE.assign(close_time=TIMES, index=range(40)),
        with_times(lambda times: times.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        with_times(lambda times: times.dt.as_unit("ms").astype("int64")),
        with_times(lambda times: (times - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")),
    ],
)
def test_spelling_is_forgiven(table):
    assert_same(read_fold(table), read_fold(TABLE))


def test_dates_written_as_one_number():
    days = pd.date_range("2024-01-15", periods=40).strftime("%Y%m%d").astype(int)
    fold = read_fold(TABLE[["label", "rsi<30"]].assign(date=days), split_at="2024-02-14")
    assert (fold.feature_names, len(fold.val)) == (("rsi<30",), 10)


def test_prices_and_volumes_are_not_taken_for_times():
    rng = np.random.default_rng(0)
    table = TABLE.assign(close=rng.uniform(40e3, 60e3, 40), volume=rng.integers(1.1e9, 3e9, 40))
    assert read_fold(table).feature_names == (*FEATURES, "close", "volume")


def test_faults_are_left_for_the_checks():
    fold = read_fold(TABLE.assign(label=[0, 1, 2, np.nan] * 10, weight=-1.0, spike=np.inf))
    np.testing.assert_array_equal(fold.train.label[:4], [0, 1, 2, np.nan])
    assert (fold.train.weight[0], fold.train.features[0, -1]) == (-1, np.inf)


def test_named_columns():
    table = TABLE.rename(columns={"label": "y", "split": "part", "timestamp": "opened"})
    assert_same(read_fold(table, label="y", split="part", time="opened"), read_fold(TABLE))


@pytest.mark.parametrize("cut", [{"split_at": "2024-01-14 02:00"}, {"val_fraction": 0.25}])
def test_a_cut_leaves_out_labels_that_reach_into_val(cut):
    fold = read_fold(TABLE.drop(columns="split"), **cut)
    assert (len(fold.train), len(fold.val), fold.test) == (28, 10, None)
    assert fold.train.label_end.max() < fold.val.timestamp.min()


def test_a_new_cut_leaves_test_alone():
    np.testing.assert_array_equal(read_fold(TABLE, val_fraction=0.5).test.timestamp, TIMES[34:])


def test_a_written_fold_comes_back_whole(tmp_path):
    trial = Trial("xgboost", {"eta": 0.1, "eval_metric": ["auc"]}, 50, 5, ("train", "val"), 1)
    fold = replace(read_fold(TABLE), trials=(trial,), notes=("A note.",))
    write_fold(fold, tmp_path / "fold.parquet")
    pd.read_parquet(tmp_path / "fold.parquet").to_parquet(tmp_path / "resaved.parquet")
    copies = [read_fold(each) for each in (*tmp_path.iterdir(), fold_frame(fold))]
    for copy in (*copies, fold_from_bytes(fold_to_bytes(fold))):
        assert_same(copy, fold)
        assert (copy.trials, copy.notes) == (fold.trials, fold.notes)
        assert fold_to_bytes(copy) == fold_to_bytes(fold)


@pytest.mark.parametrize(("stamp", "message"), [({"version": 99}, "upgrade"), ({"trials": 1}, "damaged")])
def test_a_newer_or_damaged_stamp_is_refused(stamp, message):
    table = TABLE.copy()
    table.attrs["cvn_fold"] = json.dumps(stamp)
    with pytest.raises(InputError, match=message):
        read_fold(table)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.drop(columns="label"), {}, "no label column; name it with --label"),
        (TABLE, {"label": "lable"}, "did you mean 'label'"),
        (TABLE.drop(columns="split"), {}, "--val-fraction"),
        (TABLE.replace({"split": {"val": "vla"}}), {}, "row 25: 'vla' is not train, val or test"),
        (TABLE[:24], {}, "no val rows"),
        (TABLE[:0], {}, "no rows"),
        (TABLE.assign(label="cat"), {}, "none of them means BUY"),
        (TABLE.assign(x=[*map(str, range(39)), "oops"]), {}, "row 40: 'oops' is not a number"),
        (TABLE.assign(x=[[1]] * 40), {}, "nested"),
        (TABLE.drop(columns=list(FEATURES)), {}, "no feature columns"),
        (TABLE.assign(label_end=range(40)), {}, "same kind"),
        (TABLE, {"split_at": "2030-01-01"}, "leaves no val rows"),
        (TABLE, {"val_fraction": 30}, "between 0 and 1"),
        (TABLE, {"val_fraction": 0.3, "split_at": "2024-01-13"}, "not both"),
        (TABLE[["label", "rsi<30"]], {"split_at": "2024-01-13"}, "needs a time column"),
    ],
)
def test_bad_input_names_its_cause(table, options, message):
    with pytest.raises(InputError, match=message):
        read_fold(table, **options)


@pytest.mark.parametrize("save", [TABLE.to_parquet, TABLE.to_feather])
def test_a_cut_off_file(save, tmp_path):
    save(path := tmp_path / "fold")
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="cut off"):
        read_fold(path)


def test_a_folder_gives_its_cells(tmp_path):
    for name in ("captured-fold-BTC-USDT-10.parquet", "captured-fold-BTC-USDT-2.CSV", "notes.txt"):
        (tmp_path / name).touch()
    assert list(find_fold_files(tmp_path)) == [("BTC-USDT", 2), ("BTC-USDT", 10)]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ((), "holds no file"),
        (("captured-fold-BTC.parquet",), "names no crypto and fold"),
        (("captured-fold-BTC-1.parquet", "captured-fold-BTC-01.csv"), "both fold 1"),
    ],
)
def test_a_folder_that_would_lose_a_cell_is_refused(names, message, tmp_path):
    for name in names:
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=message):
        find_fold_files(tmp_path)
