import pandas as pd
import pytest

from cvn_assets import read_candles
from cvn_assets.market.fetch import Exchange
from cvn_assets.market.fetch_newest import fetch_newest
from cvn_assets.market.folder import find_candle_files
from tests.market.candle_samples import assert_same
from tests.market.test_fetch import BARS, DOWN, FINISHED, server  # noqa: F401


@pytest.fixture
def behind(server, tmp_path):  # noqa: F811
    """An exchange that has new bars for the two files that were downloaded from it."""
    server.bars, exchange = BARS[:2000], Exchange("binance", "15m")
    for market in ("BTC/USDT", "ETH/USDT"):
        exchange.download(exchange.market(market), BARS.index[0], tmp_path, lambda _: None)
    server.bars, server.starts = BARS, []
    return server


def test_downloaded_files_grow_and_no_other_is_touched(behind, tmp_path):
    BARS[:900].to_csv(tmp_path / "ADA_USDT-15m.csv")
    BARS[:900].to_parquet(tmp_path / "DOT_USDT-15m.parquet")
    (tmp_path / "ETH_USDT-15m.parquet").rename(tmp_path / "SOL_USDT-15m.parquet")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    problems = fetch_newest("Binance", find_candle_files(tmp_path).files)

    assert sorted(problems) == ["ADA_USDT", "DOT_USDT", "SOL_USDT"]
    assert all("not written by `cvn fetch`" in problem for problem in problems.values())
    (changed,) = [path for path in tmp_path.iterdir() if path.read_bytes() != before.get(path)]
    assert_same(read_candles(changed), FINISHED)
    assert pd.Timestamp(min(behind.starts), unit="ms", tz="UTC") == BARS.index[1999]


def test_another_exchanges_bars_are_not_mixed_in(behind, tmp_path):
    problems = fetch_newest("gate", find_candle_files(tmp_path).files)

    assert "come from binance and schedule.exchange is gate" in problems["BTC_USDT"]
    assert not behind.starts


def test_an_outage_is_waited_out_once(behind, tmp_path):
    behind.blocked = DOWN

    problems = fetch_newest("binance", find_candle_files(tmp_path).files)

    assert ["does not answer" in problem for problem in problems.values()] == [True, True]
    assert len(behind.waits) == 5
