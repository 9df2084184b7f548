"""Names mean what their whole words say, in every format."""

import pandas as pd
import pytest

from cvn_assets import read_candles
from cvn_assets.dataset.fold_table import read_fold
from cvn_assets.errors import InputError
from tests.market.candle_samples import assert_same, make_bars

BARS = make_bars()
UTC = BARS.index.tz_localize(None)
EAST = UTC + pd.Timedelta("8h")
WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path),
    "feather": lambda table, path: table.to_feather(path),
    "xlsx": lambda table, path: table.to_excel(path, index=False, engine="openpyxl"),
    "json": lambda table, path: table.to_json(path, orient="records", date_format="iso"),
}
ZONED = {
    "datetimes": {"Date (UTC+8)": EAST},
    "text": {"time_GMT+08:00": EAST.strftime("%d %b %Y %H:%M")},
    "west": {"Date (UTC−5:30)": UTC - pd.Timedelta("5.5h")},
    "abbreviation": {"date_hkt": EAST},
    "digits": {"Date (UTC+8)": EAST.strftime("%Y%m%d%H%M").astype("int64")},
    "own offset": {"Date (UTC+8)": EAST.strftime("%Y-%m-%d %H:%M:%S+08:00")},
    "epoch": {"Time (UTC+8)": (UTC - pd.Timestamp(0)) // pd.Timedelta("1s")},
    "zone on the clock": {"Date": EAST.normalize(), "Time (UTC+8)": EAST.strftime("%H:%M")},
    "zone on the day": {"Date (UTC+8)": EAST.date, "Time": EAST.strftime("%H:%M:%S")},
    "zone on both": {"Date (UTC+8)": EAST.normalize(), "Time (UTC+8)": EAST.strftime("%H:%M")},
}


@pytest.fixture
def saved(tmp_path):
    def save(columns, kind="csv", values=BARS):
        table = pd.concat([pd.DataFrame(columns), values.reset_index(drop=True)], axis=1)
        WRITERS[kind](table, path := tmp_path / f"table.{kind}")
        return path

    return save


def fold_values(**more):
    return pd.DataFrame({"label": [0, 1] * 30, "x": BARS["close"].to_numpy(), **more})


@pytest.mark.parametrize(
    "name",
    ["Calendar Date", "calendardate", "Trend Time", "Weekend date", "Vendor Timestamp", "Disclosed date"],
)
def test_a_fragment_of_a_name_moves_no_bar(saved, name):
    assert_same(read_candles(saved({name: UTC})), BARS)


@pytest.mark.parametrize(
    "name",
    [
        "End Date",
        "closetime",
        "CloseTime",
        "time_period_end",
        "Schlusszeit",
        "period_end",
        "End",
        "closed_at",
        "Period Ending",
    ],
)
def test_a_whole_word_marks_closing_times(saved, name):
    assert_same(read_candles(saved({name: UTC + pd.Timedelta("15min")})), BARS)


def test_a_citys_time_is_not_taken_for_utc(saved):
    with pytest.raises(InputError, match="not an offset"):
        read_candles(saved({"Time (Beijing)": EAST}))


@pytest.mark.parametrize("name", ["restart_time", "reopen_date", "unixlike", "validated", "last_update_time"])
def test_a_fragment_does_not_outrank_the_time_column(saved, name):
    assert_same(read_candles(saved({name: EAST, "Date": UTC})), BARS)


@pytest.mark.parametrize("name", ["evolution", "Revolving", "vol_20", "implied_vol", "Volume SMA"])
def test_other_columns_are_no_volume(saved, name):
    with pytest.raises(InputError, match="no volume column"):
        read_candles(saved({"time": UTC}, values=BARS.rename(columns={"volume": name})))


@pytest.mark.parametrize(
    "name", ["Volume UMA", "Volume STICK", "volumefrom", "baseVolume", "Vol.", "TICKVOL"]
)
def test_a_fragment_hides_no_volume(saved, name):
    assert_same(read_candles(saved({"time": UTC}, values=BARS.rename(columns={"volume": name}))), BARS)


def test_only_a_time_has_a_zone(saved):
    values = BARS.assign(close_est=1.5, volume_est=2.5)
    assert_same(read_candles(saved({"time": UTC}, values=values)), BARS)
    assert read_fold(fold_values(weight_est=1.5), val_fraction=0.5).feature_names == ("x", "weight_est")


def test_a_fragment_hides_no_price(saved):
    assert_same(read_candles(saved({"time": UTC}, values=BARS.add_prefix("BIGTIME "))), BARS)


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("layout", ZONED)
def test_a_zone_in_a_name_holds_for_candles_and_folds(saved, layout, kind):
    assert_same(read_candles(saved(ZONED[layout], kind)), BARS)
    fold = read_fold(saved(ZONED[layout], kind, fold_values()), val_fraction=0.5)
    assert [*fold.train.timestamp, *fold.val.timestamp] == list(UTC.to_numpy())


@pytest.mark.parametrize("kind", WRITERS)
def test_a_day_starts_at_its_zones_midnight(saved, kind):
    days = make_bars(step="1D", start="2024-03-30 16:00")
    assert_same(read_candles(saved({"Date (UTC+8)": days.index.tz_convert("+08:00").date}, kind, days)), days)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("name", ["Date (EST)", "time_cet", "Time (America/New_York)"])
def test_a_zone_without_one_offset_is_refused(saved, name, kind):
    with pytest.raises(InputError, match="not an offset"):
        read_candles(saved({name: UTC}, kind))


@pytest.mark.parametrize(("name", "times"), [("label_end", EAST), ("label_end (UTC)", UTC)])
def test_a_folds_other_times_share_the_zone_unless_they_name_one(name, times):
    table = fold_values(**{"timestamp (UTC+8)": EAST, name: times + pd.Timedelta("1min")})
    train = read_fold(table, val_fraction=0.5).train
    assert list(train.label_end) == list((UTC[:30] + pd.Timedelta("1min")).to_numpy())


def test_the_time_of_a_days_high_is_not_its_clock(saved):
    days = make_bars(step="1D", start="2024-03-30")
    assert_same(
        read_candles(saved({"date": days.index.date, "high time": ["13:45"] * 60}, values=days)), days
    )


def test_the_end_of_a_row_is_not_its_time():
    fold = read_fold(fold_values(time_end=EAST, date=UTC), val_fraction=0.5)
    assert fold.train.timestamp[0] == UTC[0]


@pytest.mark.parametrize(
    "levels",
    [
        ("30 to 70", "70 to 100"),
        ("10 or 20", "20 or 30"),
        ("50-50-50", "20-30-50"),
        ("Top 10 2024", "Top 20 2024"),
    ],
)
def test_text_in_the_shape_of_a_date_is_a_category(levels):
    fold = read_fold(fold_values(band=levels * 30), val_fraction=0.5)
    assert fold.categories == {"band": tuple(sorted(levels))}


@pytest.mark.parametrize("text", ["01/02/2024", "3 März 2024", "Jan 5, 2024 10:00 EST", "20240105T101500"])
def test_written_dates_are_no_feature(text):
    assert read_fold(fold_values(seen=[text] * 60), val_fraction=0.5).feature_names == ("x",)
