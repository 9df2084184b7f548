import re
from dataclasses import replace
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from cvn_assets.dataset.coverage import Coverage, Place
from cvn_assets.dataset.history import History
from cvn_assets.dataset.walk_forward import fix_calendar, plan_windows
from cvn_assets.errors import InputError
from cvn_assets.settings.calendar import WalkForward
from cvn_assets.settings.dataset import Label
from tests.market import folds_of, made_up_candles


def utc(text):
    return pd.Timestamp(text, tz="UTC")


def history(first, last, step="15min"):
    return History(utc(first), utc(last), pd.Timedelta(step))


YEAR = history("2024-01-01", "2025-01-01")


def test_test_windows_follow_each_other_over_the_longest_history():
    windows = plan_windows({"A": YEAR, "B": history("2023-01-01", "2024-12-01")}, WalkForward(), Label())

    assert [later[2] - earlier[3] for earlier, later in pairwise(windows)] == [pd.Timedelta(0)] * 4
    assert utc("2023-01-02") < windows[0][0] < utc("2023-01-03")
    assert windows[-1][3] == YEAR.end


def test_an_even_universe_has_the_windows_of_its_shares():
    bars = (YEAR.end - YEAR.start) // YEAR.step

    windows = plan_windows({"A": YEAR, "B": YEAR}, WalkForward(), Label())

    lengths = {tuple((end - start) // YEAR.step for start, end in pairwise(window)) for window in windows}
    assert lengths == {(int(bars * 0.45), int(bars * 0.1), int(bars * 0.09))}
    assert (len(windows), windows[-1][3]) == (5, YEAR.end)


def test_files_of_one_download_all_fill_the_last_fold():
    behind = history("2024-01-01", "2024-12-31 23:00")

    assert plan_windows({"A": YEAR, "B": behind}, WalkForward(), Label())[-1][3] == behind.end


@pytest.mark.parametrize(
    ("given", "folds", "days"),
    [
        ({"train": "120d", "val": "3w", "test": "30d"}, 7, (120, 21, 30)),
        ({"train": "120d", "val": "20d 24h", "test": "30d", "folds": 2}, 2, (120, 21, 30)),
        ({"test": "30d"}, 5, (164, 36, 30)),
        ({"train": "100d", "val": "14d"}, 5, (100, 14, 50)),
    ],
)
def test_durations_set_the_windows_and_the_shares_the_rest(given, folds, days):
    windows = plan_windows({"A": YEAR}, WalkForward(**given), Label())

    assert len(windows) == folds
    assert {tuple((end - start).days for start, end in pairwise(window)) for window in windows} == {days}
    assert YEAR.start <= windows[0][0] < windows[-1][3] <= YEAR.end


def test_a_fixed_calendar_gains_a_fold_only_when_its_test_window_is_full():
    fixed = fix_calendar({"A": YEAR}, WalkForward(), Label())
    windows = plan_windows({"A": YEAR}, fixed, Label())
    full = replace(YEAR, last=YEAR.last + (windows[0][3] - windows[0][2]))

    assert plan_windows({"A": replace(full, last=full.last - full.step)}, fixed, Label()) == windows
    assert plan_windows({"A": full}, fixed, Label())[:-1] == windows


def test_dates_in_the_settings_bound_the_study():
    windows = plan_windows({"A": YEAR}, WalkForward(start=date(2024, 3, 1), end=date(2024, 9, 1)), Label())

    assert pd.Timestamp("2024-03-01", tz="UTC") <= windows[0][0] < pd.Timestamp("2024-03-02", tz="UTC")
    assert windows[-1][3] == pd.Timestamp("2024-09-01", tz="UTC")


@pytest.mark.parametrize("horizon", [1, 16])
def test_no_label_reaches_into_the_next_split(horizon):
    for fold in folds_of(made_up_candles(bars=4000), horizon_bars=horizon):
        assert fold.train.label_end.max() < fold.val.timestamp.min()
        assert fold.val.label_end.max() < fold.test.timestamp.min()


def test_no_trade_spans_a_gap_and_the_fold_says_so():
    candles = made_up_candles(bars=4000)
    missing = candles.index[1000].to_datetime64()

    fold = folds_of(candles.drop(candles.index[1000]))[0]

    assert not np.any((fold.train.timestamp < missing) & (fold.train.label_end > missing))
    assert fold.notes == ("4 rows are left out, because their trade would span a gap in the candles.",)


@pytest.mark.parametrize(
    ("other", "folds", "remark"),
    [
        (history("2024-05-01", "2025-01-01"), [2, 3, 4, 5], "start too late for fold 1"),
        (history("2024-12-01", "2025-01-01"), [], "in no fold; the candles start too late"),
        (history("2024-01-01", "2024-09-10"), [1, 2], "last bar in fold 2.*end too early for folds 3 to 5"),
        (history("2024-01-01", "2024-08-22"), [1], "end too early for folds 2 to 5"),
        (history("2020-01-01", "2021-01-01"), [], "end too early for folds 1 to 5"),
        (
            replace(YEAR, outages=((utc("2024-09-20"), utc("2024-11-01")),)),
            [1, 2, 5],
            "part of the test window in fold 2.*gap leaves too few rows in folds 3 to 4",
        ),
    ],
)
def test_a_crypto_joins_the_folds_that_it_covers(other, folds, remark):
    windows = plan_windows({"A": YEAR}, WalkForward(), Label())

    coverage = Coverage.of({"A": YEAR, "B": other}, windows, 5, 4)

    assert coverage.cells == [("A", fold) for fold in range(1, 6)] + [("B", fold) for fold in folds]
    (note,) = coverage.notes
    assert re.search(f"^B .*{remark}", note)


@pytest.mark.parametrize(("last", "place"), [("2024-12-29", Place.WAITING), ("2024-12-15", Place.LAST_BARS)])
def test_a_file_that_is_a_little_behind_waits_with_an_added_fold(last, place):
    windows = plan_windows({"A": YEAR}, WalkForward(), Label())

    assert Coverage.of({"A": YEAR, "B": history("2024-01-01", last)}, windows, 4, 4).places["B", 5] is place


def test_the_rows_that_the_dates_promise_are_those_of_the_fold():
    candles = made_up_candles(bars=4000)
    candles = candles.drop(candles.index[1000:1100])
    found = History.from_facts(History.of(candles).facts)
    (window,) = plan_windows({"A": found}, WalkForward(folds=1), Label())

    rows = [len(split) for split in folds_of(candles, folds=1)[0].splits.values()]

    assert rows == [found.rows_in(*span, 4) for span in pairwise(window)]


@pytest.mark.parametrize(
    ("histories", "plan", "complaint"),
    [
        ([history("2024-12-28", "2025-01-01")], {}, "too short a history"),
        ([YEAR], {"train": "360d", "test": "10d"}, "too short a history.*shorten the windows"),
        ([YEAR], {"val": "1d"}, "val window holds 96 bars"),
        ([YEAR, history("2024-01-01", "2025-01-01", "1h")], {}, "differ in length"),
    ],
)
def test_histories_that_cannot_make_a_study(histories, plan, complaint):
    with pytest.raises(InputError, match=complaint):
        plan_windows(dict(zip("AB", histories, strict=False)), WalkForward(**plan), Label())


def test_the_synthetic_market_is_seeded_correlated_and_has_clustered_volatility():
    first, second = (np.log(made_up_candles(coin)["close"]).diff() for coin in (0, 1))

    assert made_up_candles(bars=300).equals(made_up_candles(bars=300))
    assert not made_up_candles(bars=300).equals(made_up_candles(bars=300, seed=1))
    assert 0.3 < first.corr(second) < 0.7
    assert first.abs().autocorr(10) > 0.1
