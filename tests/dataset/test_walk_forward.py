from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from cvn_assets.dataset.walk_forward import History, plan_windows, range_notes
from cvn_assets.errors import InputError
from cvn_assets.settings.calendar import WalkForward
from cvn_assets.settings.dataset import Label
from tests.market import folds_of, made_up_candles


def history(first, last, step="15min"):
    return History(pd.Timestamp(first, tz="UTC"), pd.Timestamp(last, tz="UTC"), pd.Timedelta(step))


YEAR = history("2024-01-01", "2025-01-01")


def test_test_windows_follow_each_other_to_the_end_of_the_shared_range():
    windows = plan_windows({"A": YEAR, "B": history("2023-01-01", "2024-12-01")}, WalkForward(), Label())

    assert [later[2] - earlier[3] for earlier, later in pairwise(windows)] == [pd.Timedelta(0)] * 4
    assert windows[0][0] > YEAR.first
    assert windows[-1][3] == pd.Timestamp("2024-12-01 00:15", tz="UTC")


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


def test_a_crypto_that_shortens_the_shared_range_is_named():
    notes = range_notes({"OLD": YEAR, "NEW": history("2024-06-01", "2025-01-01")}, WalkForward())

    assert list(notes) == ["NEW"]
    assert "data.exclude" in notes["NEW"]


@pytest.mark.parametrize(
    ("other", "complaint"),
    [
        (history("2024-12-28", "2025-01-01"), "too short a history.*NEW covers only 2024-12-28"),
        (history("2020-01-01", "2021-01-01"), "too short a history.* share 0"),
        (history("2024-01-01", "2025-01-01", "1h"), "differ in length"),
    ],
)
def test_histories_that_cannot_make_a_study(other, complaint):
    with pytest.raises(InputError, match=complaint):
        plan_windows({"OLD": YEAR, "NEW": other}, WalkForward(), Label())


def test_the_synthetic_market_is_seeded_correlated_and_has_clustered_volatility():
    first, second = (np.log(made_up_candles(coin)["close"]).diff() for coin in (0, 1))

    assert made_up_candles(bars=300).equals(made_up_candles(bars=300))
    assert not made_up_candles(bars=300).equals(made_up_candles(bars=300, seed=1))
    assert 0.3 < first.corr(second) < 0.7
    assert first.abs().autocorr(10) > 0.1
