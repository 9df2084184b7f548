import pandas as pd
import pytest

from cvn_assets.errors import InputError
from cvn_assets.io.times import parse_times


@pytest.mark.parametrize(
    "value",
    [
        *(1711808100 * 1000**power for power in range(4)),
        *(1711808100.0, "1711808100000", "1,711,808,100,000", 45381.59375, "45381,59375", 202403301415),
        *("2024-03-30T15:15:00+01:00", "2024-03-30 09:15 UTC-5", "20240330T141500Z", "2024.03.30 14:15"),
        *("30/03/24 14:15", "3/30/2024 2:15\u202fPM", "30.03.2024 14.15", "March 30th, 2024 at 2:15 p.m."),
        *(
            "30. März 2024 14:15 Uhr",
            "30 mars 2024 14h15",
            "30 de marzo de 2024 14:15",
            "30 марта 2024 14:15",
        ),
        *("2024年3月30日 下午2:15", "Sat Mar 30 14:15:00 2024", "Sat Mar 30 2024 15:15:00 GMT+0100 (CET)"),
        pd.Timestamp("2024-03-30 23:15", tz="Asia/Tokyo"),
    ],
)
def test_spellings_of_one_time(value):
    assert parse_times(pd.Series([value]), "file")[0] == pd.Timestamp("2024-03-30 14:15", tz="UTC")


@pytest.mark.parametrize(
    ("values", "first"),
    [
        (["01/02/2024", "13/02/2024"], "2024-02-01"),
        (["01/02/2024", "01/13/2024"], "2024-01-02"),
        (["01.02.2024", "02.02.2024"], "2024-02-01"),
        (["2019-10-17 12-AM", "2019-10-17 01-AM"], "2019-10-17"),
        (["2024-01-01 24:00"], "2024-01-02"),
    ],
)
def test_the_column_settles_what_one_cell_cannot(values, first):
    assert parse_times(pd.Series(values), "file")[0] == pd.Timestamp(first, tz="UTC")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/02/2024", "02/02/2024"], "row 1: .* is ambiguous: 2024-02-01 .* or 2024-01-02"),
        (["13/02/2024", "14/02/2024", "02/15/2024"], "row 3: .* is not day/month/year"),
        (["2024-01-01 10:00+02:00", "2024-01-01 11:00"], "row 2: .* names no time zone"),
        (["2024-01-01 10:00 EST"], "not an offset"),
        (["31/03/2024", "2024-01-04", "2024-02-04"], "row 2: .* spreadsheet has swapped"),
        (["024-03-30 20:00", "2024-03-30 20:15"], "row 1: .* is not a date"),
        (["13/02/2024", "30/02/2024"], "row 2: .* is not a date"),
        (["13/02/2024", "13/02/2424"], "row 2: .* is not a date"),
        (["2024-01-01 25:00"], "impossible time of day"),
        ([1711808100, 7], "row 2: '7' is not a time"),
        (["2024-01-01", None], "row 2: the time is missing"),
    ],
)
def test_doubtful_times_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        parse_times(pd.Series(values), "file")
