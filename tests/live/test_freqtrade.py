"""The example strategy, in freqtrade's own backtester."""

import json
import os
import sys

import pytest

from benchmarks import freqtrade_trades as check
from cvn_assets import read_candles
from tests.live.signals_project import CANDLES, NOW, TRAINED, LiveProject, close_of


@pytest.fixture(autouse=True)
def freqtrade():
    if not check.FREQTRADE_PYTHON.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`make test` installs freqtrade")


def assert_agrees(found):
    assert found["our trades"] > 100
    assert found["share of ours taken"] >= 0.98
    assert found["freqtrade's trades"] <= 1.02 * found["our trades"]
    assert found["freqtrade's mean net, bps"] == pytest.approx(found["our mean net, bps"], abs=1)


def test_it_trades_what_the_command_says(tmp_path):
    project = LiveProject(tmp_path)
    project.build()
    project.hold(NOW)
    whole = {crypto: bars[:NOW] for crypto, bars in CANDLES.items()}
    # The backtest begins before the first model does.
    first = TRAINED - 50
    ours = check.our_trades(whole, project.signals(since=close_of(first)))

    candles = {crypto: bars[first:] for crypto, bars in whole.items()}
    command = [check.CVN, "signals", "--home", project.home.root]
    assert_agrees(check.agreement(ours, check.freqtrade_trades(candles, command, "15m", tmp_path)))


def test_real_ticks_move_no_trade(real_data, tmp_path):
    name = "AAVE_USDT-15m"
    (tmp_path / "real").mkdir()
    candles = read_candles(real_data / "candles" / "15m" / f"{name}.feather")
    candles[-8000:].to_parquet(tmp_path / "real" / f"{name}.parquet")

    assert_agrees(check.compare_on(tmp_path / "real", 0.2, tmp_path)["all"])


def test_signals_of_another_timeframe_are_refused(tmp_path):
    bars = next(iter(CANDLES.values()))[:200]
    hourly = [{"timestamp": time.isoformat(), "trade": True} for time in bars.index[::4]]
    command = [sys.executable, "-c", f"print({json.dumps(hourly)!r})"]

    with pytest.raises(RuntimeError, match="use the study's timeframe"):
        check.freqtrade_trades({"AAA_USDT": bars}, command, "15m", tmp_path)
