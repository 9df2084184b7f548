import pandas as pd
import pytest

from cvn_assets.dataset.series_file import read_series
from cvn_assets.errors import InputError


def read(tmp_path, text):
    (path := tmp_path / "series.csv").write_text(text.replace("|", "\n"))
    return read_series(path)


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("time,rate|2024-03-01 08:00,1|2024-03-01 16:00,2", "2024-03-01 08:00"),
        ("symbol,fundingTime,rate|BTC,1709308800000,2|BTC,1709280000000,1", "2024-03-01 08:00"),
        ("date,time,rate|2024-03-01,08:00,1|2024-03-01,16:00,2", "2024-03-01 08:00"),
        ("time,next_time,rate|2024-03-01 08:00,2024-03-01 16:00,1", "2024-03-01 08:00"),
        # A day's value is known once the day is over, in its own zone.
        ("date,rate|2024-03-01,1|2024-03-02,2", "2024-03-02"),
        ("timestamp,rate|1709251200,1|1709337600,2", "2024-03-02"),
        ("Date,rate|2024-03-01 00:00:00-05:00,1|2024-03-04 00:00:00-05:00,2", "2024-03-02 05:00"),
        ("Date (UTC+8),rate|2024-03-01,1|2024-03-02,2", "2024-03-01 16:00"),
        # A candle's close is not known when it opens.
        ("time,close|2024-03-01 08:00,1|2024-03-01 12:00,2", "2024-03-01 12:00"),
        ("open_time,close_time,close|2024-03-01 08:00,2024-03-01 12:00,1", "2024-03-01 12:00"),
        (
            "month,known_at,cpi|2024-02-01,2024-03-12 12:30,1|2024-03-01,2024-04-10 12:30,2",
            "2024-03-12 12:30",
        ),
        ("date,known_at,rate|2024-03-01,2024-03-02 00:00,1|2024-03-02,2024-03-03 00:00,2", "2024-03-02"),
        ("date,published,rate|2024-03-01,2024-03-05,1|2024-03-02,2024-03-06,2", "2024-03-06"),
    ],
)
def test_when_a_value_was_known(tmp_path, text, known):
    series = read(tmp_path, text)

    assert series.index[0] == pd.Timestamp(known, tz="UTC")
    assert series.iloc[0].tolist() == [1]


def test_a_value_of_the_size_of_a_time_is_a_value(tmp_path):
    series = read(tmp_path, "t,open,all_time_high,fees_per_day|1709280000,45000,45000,1709280000")

    assert list(series) == ["open", "all_time_high", "fees_per_day"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a,b|1,2|3,4", "no column of times"),
        ("date,mood|2024-03-01,calm|2024-03-02,wild", "no column of numbers"),
        ("date,x|2024-03-01,1|2024-03-02,2|2024-03-03,oops", "row 4.*oops"),
        ("date,x|2024-03-01,1|2024-03-02,inf", "row 3: column 'x' is infinite"),
        ("date,coin,x|2024-03-01,BTC,1|2024-03-01,ETH,2", "row 3: an earlier row has the same time"),
    ],
)
def test_an_unusable_file_is_refused(tmp_path, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read(tmp_path, text)


@pytest.mark.parametrize("column", ["rate", "close"])
@pytest.mark.parametrize(("start", "rows"), [("2024-03-01 13:22", 1), ("2024-03-01 01:00", 100)])
def test_later_rows_do_not_move_earlier_ones(column, start, rows):
    days = pd.date_range("2024-01-01", periods=60)
    times = days.append(pd.date_range(start, periods=rows, freq="h"))
    table = pd.DataFrame({"time": times, column: range(len(times))})

    series = read_series(table)

    assert series[:60].equals(read_series(table[:60]))
    assert series.index[0] == pd.Timestamp("2024-01-02", tz="UTC")
    assert series.index.is_monotonic_increasing and series[column].is_monotonic_increasing


def test_midnights_among_other_hours_are_times_and_get_a_note():
    times, notes = pd.date_range("2024-01-01", periods=9, freq="8h", tz="UTC"), []

    series = read_series(pd.DataFrame({"time": times, "rate": range(9)}), notes)

    assert list(series.index) == list(times[1:])
    assert len(notes) == 1 and "known at its time" in notes[0]


def test_a_high_and_a_low_mark_a_candle(tmp_path):
    series = read(tmp_path, "Date,Price,High,Low|2024-03-01 08:00,1,2,1|2024-03-01 09:00,2,2,1")

    assert list(series.index.hour) == [9, 10]
