from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.planting import CANDLE_FEATURES, at_rows, slower_feature, with_added, with_changed
from benchmarks.sample_folds import FEATURE_SETS, bare, samples, shortened, thinned
from benchmarks.scarce_candles import busy, calendar, cusum, on_events, session, volatile
from cvn_assets import diagnose, read_candles
from tests.forensics.folds import finding, market

# The made-up volume is too loosely tied to the moves for the built-in features to show it.
OF_PRICES = [kind for kind in CANDLE_FEATURES if kind != "volume"]


def with_candles(sample, source, bars, delay=0, kinds=OF_PRICES):
    columns = {f"slow {kind}": at_rows(slower_feature(source, kind, bars, 1, delay)) for kind in kinds}
    return with_added(sample.fold, **columns)


def assert_cleared(fold):
    verdict = diagnose(fold)
    assert (verdict.status, verdict.suspected_columns) == ("NO_DIVERGENCE", []), verdict.notes


@pytest.mark.parametrize("features", FEATURE_SETS)
@pytest.mark.parametrize("bars", [4, 7, 24])
def test_a_candle_is_blocked_at_its_open_and_cleared_at_its_close(features, bars):
    sample = market(features)
    fold, names = with_candles(sample, sample.candles, bars)
    for form in (fold, bare(fold)):
        assert finding(diagnose(form), "slower_candle_leak").columns == names
    for delay in (bars - 1, bars):
        assert_cleared(with_candles(sample, sample.candles, bars, delay)[0])


@pytest.mark.parametrize("bars", [4, 12])
def test_dropped_rows_do_not_hide_a_candle(bars):
    def thinned_forms(delay):
        fold, _ = with_candles(market(), market().candles, bars, delay, kinds=["return", "rsi", "high"])
        fold = thinned(fold, 0.3, np.random.default_rng(0))
        return fold, bare(fold)

    for fold in thinned_forms(delay=0):
        assert finding(diagnose(fold), "slower_candle_leak").columns == list(fold.feature_names[-3:])
    for fold in thinned_forms(delay=bars):
        assert_cleared(fold)


def with_rows(sample, train_rows):
    return replace(sample, fold=shortened(sample.fold, train_rows))


@pytest.mark.parametrize(("timeframe", "bars"), [("15m", 96), ("1h", 168)])
def test_a_few_candles_are_enough_to_block(real_data, timeframe, bars):
    candles = read_candles(real_data / "candles" / timeframe / f"OP_USDT-{timeframe}.feather")
    sample = with_rows(next(samples(candles, "indicators", "direction", 16)), 2_880)
    fold, names = with_candles(sample, candles, bars, kinds=["return"])
    for form in (fold, bare(fold)):
        assert finding(diagnose(form), "slower_candle_leak").columns == names
    honest, _ = with_candles(sample, candles, bars, delay=bars)
    assert_cleared(with_added(honest, **{name: at_rows(each) for name, each in calendar(candles).items()})[0])


def test_too_few_candles_are_not_checked():
    sample = with_rows(market(), 1_200)
    fold, _ = with_candles(sample, sample.candles, 288, kinds=["return"])
    reason = diagnose(fold).results[3].not_checked["slower_candle_leak"]
    assert "changes of value" in reason and "slow return" in reason


@pytest.mark.parametrize("events", [busy, volatile, cusum, session])
def test_keeping_only_events_does_not_hide_a_candle(real_data, events):
    candles = read_candles(real_data / "candles" / "1h" / "AAVE_USDT-1h.feather")
    sample = next(samples(candles, "indicators", "direction"))
    sample = replace(sample, fold=on_events(sample, events))
    fold, names = with_candles(sample, candles, 4, kinds=["return"])
    for form in (fold, bare(fold)):
        leakage = diagnose(form).results[3]
        assert [column for found in leakage.findings for column in found.columns] == names
    assert_cleared(with_candles(sample, candles, 4, delay=4, kinds=["return", "rsi", "close"])[0])


def test_many_slower_features_are_not_taken_for_late_labels():
    sample = market("handful")
    slow = sample.candles["close"].resample("1h").last()
    columns = {
        f"slow_{span}": at_rows(
            (slow / slow.ewm(span=span).mean()).reindex(sample.candles.index, method="ffill")
        )
        for span in range(3, 15)
    }
    fold, names = with_added(sample.fold, **columns)
    assert finding(diagnose(fold), "slower_candle_leak").columns == names


def test_vouching_does_not_clear_it():
    fold, names = with_candles(market(), market().candles, 4, kinds=["return"])
    assert diagnose(fold, trusted_columns=names).first_divergence == "F4"


def test_a_candle_at_its_close_is_honest_beside_features_that_lag():
    sample = market()
    lagging = with_changed(sample.fold, ["train", "val"], features=lambda s: np.roll(s.features, 1, axis=0))
    closed = at_rows(slower_feature(sample.candles, "return", 4, delay=3))
    assert_cleared(with_added(lagging, closed=closed)[0])


@pytest.mark.parametrize("kind", ["return", "rsi", "close / close", "range", "volume"])
def test_another_coins_daily_candle_is_blocked_at_its_open_only(real_data, kind):
    own, other = (
        read_candles(real_data / "candles" / "1h" / f"{coin}_USDT-1h.feather") for coin in ("OP", "ARB")
    )
    sample = next(samples(own))
    fold, names = with_candles(sample, other, 24, kinds=[kind])
    assert finding(diagnose(fold), "slower_candle_leak").columns == names
    assert_cleared(with_candles(sample, other, 24, delay=24, kinds=[kind])[0])


@pytest.mark.parametrize("coin", ["AAVE", "ARB"])
def test_lagged_features_that_jump_with_the_time_of_day_are_honest(real_data, coin):
    for sample in samples(read_candles(real_data / "candles" / "15m" / f"{coin}_USDT-15m.feather")):
        assert_cleared(sample.fold)


@pytest.mark.parametrize("coin", ["AAVE", "ARB", "LDO", "OP", "UNI"])
def test_the_previous_days_close_is_honest(real_data, coin):
    for sample in samples(read_candles(real_data / "candles" / "1h" / f"{coin}_USDT-1h.feather"), "levels"):
        assert_cleared(sample.fold)
        assert_cleared(thinned(sample.fold, 0.3, np.random.default_rng(0)))


def test_the_clock_and_the_usual_volume_of_the_hour_are_honest(real_data):
    candles = read_candles(real_data / "candles" / "1h" / "UNI_USDT-1h.feather")
    times, volume = candles.index, slower_feature(candles, "volume", 4)
    columns = {
        "session": pd.Series(times.hour // 4, times),
        "weekend": pd.Series(times.day_of_week > 4, times),
        "yesterday": volume.shift(24),
        "usual": volume.groupby(times.hour).transform(lambda same: same.shift().rolling(10, 1).mean()),
    }
    for sample in samples(candles, "indicators"):
        assert_cleared(with_added(sample.fold, **{name: at_rows(each) for name, each in columns.items()})[0])
