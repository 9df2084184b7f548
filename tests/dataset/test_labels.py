import numpy as np
import pandas as pd
import pytest

from cvn_assets.dataset.labels import triple_barrier
from cvn_assets.settings.dataset import Label
from tests.market import made_up_candles


def slow_labels(candles, rule):
    bars, step = list(candles.itertuples()), pd.Timedelta("15min")
    rows, atr = {}, None
    for t, bar in enumerate(bars):
        previous = bars[t - 1].close if t else bar.close
        true_range = max(bar.high - bar.low, abs(bar.high - previous), abs(bar.low - previous))
        atr = true_range if atr is None else atr + (true_range - atr) / rule.atr_bars
        future = bars[t + 1 : t + 1 + rule.horizon_bars]
        if len(future) < rule.horizon_bars or future[-1].Index - bar.Index != rule.horizon_bars * step:
            continue
        entry = future[0].open
        target, stop = entry + rule.take_profit_atr * atr, entry - rule.stop_loss_atr * atr
        outcome = (0.0, future[-1].Index, future[-1].close)
        for later in future:
            if later.low <= stop:
                outcome = (0.0, later.Index, min(stop, later.open))
                break
            if later.high >= target:
                outcome = (1.0, later.Index, target)
                break
        rows[bar.Index] = (*outcome[:2], outcome[2] / entry - 1)
    return pd.DataFrame.from_dict(rows, orient="index", columns=["label", "label_end", "trade_return"])


@pytest.mark.parametrize(
    "rule", [Label(), Label(horizon_bars=1), Label(horizon_bars=16, stop_loss_atr=1, atr_bars=5)]
)
def test_labels_match_a_slow_loop_on_candles_with_jumps_and_gaps(rule):
    candles = made_up_candles(bars=1500)
    jumps = np.exp(np.random.default_rng(0).normal(0, 0.003, len(candles)).cumsum())
    candles = candles.mul(jumps, axis=0).drop(candles.index[[200, 201, 900]])

    labels, expected = triple_barrier(candles, rule), slow_labels(candles, rule)

    assert list(labels.index) == list(expected.index)
    assert list(labels["label"]) == list(expected["label"])
    assert list(labels["label_end"]) == list(expected["label_end"])
    np.testing.assert_allclose(labels["trade_return"], expected["trade_return"], atol=1e-12)


@pytest.mark.parametrize(
    ("second_bar", "label", "exit_price"),
    [
        pytest.param((100, 103, 99.5, 101), 1, 103, id="target touched"),
        pytest.param((100, 103, 99, 101), 0, 99, id="the stop wins when both are touched"),
        pytest.param((95, 96, 94, 95), 0, 95, id="a gap through the stop fills at the open"),
        pytest.param((100, 102.9, 99.1, 102), 0, 102, id="neither, so the last close"),
    ],
)
def test_exits(second_bar, label, exit_price):
    # The ATR is 2, so the target is 103 and the stop 99.
    bars = [(100, 101, 99, 100), (100, 100.5, 99.5, 100), second_bar]
    times = pd.date_range("2024-01-01", periods=3, freq="h", tz="UTC")
    candles = pd.DataFrame(bars, times, ["open", "high", "low", "close"], dtype=float)

    row = triple_barrier(candles, Label(horizon_bars=2)).iloc[0]

    assert (row["label"], row["label_end"]) == (label, times[2])
    assert row["trade_return"] == pytest.approx(exit_price / 100 - 1)
