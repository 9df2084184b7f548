from datetime import UTC, datetime

import pytest
from dagster._utils.schedules import is_valid_cron_string, reverse_cron_string_iterator

from cvn_assets.errors import SettingsError
from cvn_assets.settings.cron import Cron
from cvn_assets.settings.schedule import Schedule
from cvn_assets.settings.study import Settings

NOW = datetime(2025, 3, 5, 10, 7, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "expression",
    [
        *("* * * * *", "*/15 * * * *", "1-59/15 * * * *", "5 0 * * MON", " 5  0 * * 7 ", "0 */4 * * mon-fri"),
        *(
            "0 0 29 2 *",
            "30 6 1,15 jan-jun *",
            "0 0 31 * *",
            "0 0 */10 * *",
            "0 0 * * 5-7",
            "@weekly",
            "@hourly",
        ),
    ],
)
def test_a_cron_comes_due_when_dagster_says(expression):
    cron = Cron(expression)

    assert is_valid_cron_string(cron.text)
    assert cron.last_due(NOW) == next(reverse_cron_string_iterator(NOW.timestamp(), cron.text, "UTC"))


@pytest.mark.parametrize(
    ("expression", "complaint"),
    [
        ("weekly", "not five fields"),
        ("", "not five fields"),
        ("0 0 0 * * *", "not five fields"),
        ("60 * * * *", "minute must be from 0 to 59"),
        ("0 0 * * monday", "weekday must be from 0 to 7"),
        ("*/0 * * * *", "is no minute"),
        ("0 22-2 * * *", "from a lower hour"),
        ("0 0 31 4 *", "never comes due"),
        ("0 0 1 * mon", "either the day of the month or the weekday"),
    ],
)
def test_a_bad_cron_is_named(expression, complaint):
    with pytest.raises(SettingsError, match=f"schedule.cron: .*{complaint}"):
        Settings.checked({"schedule": {"cron": expression}})


def test_fold_files_cannot_be_scheduled():
    with pytest.raises(SettingsError, match="needs candles"):
        Settings.checked({"data": {"folds": "folds"}, "schedule": {"cron": "@weekly"}})


def test_candles_are_expected_when_they_are_fetched():
    def expected(**schedule):
        return f"{Schedule(**schedule).last_delivery(NOW):%d %H:%M}"

    assert expected() == expected(cron="@weekly") == "05 10:07"
    assert expected(cron="@weekly", exchange="binance") == "02 00:00"
    assert expected(cron="@weekly", exchange="binance", signals_cron="@hourly") == "05 10:00"
