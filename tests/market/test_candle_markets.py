import pandas as pd
import pytest

from cvn_assets.errors import InputError
from cvn_assets.market.candles import read_candle_files
from cvn_assets.market.folder import find_candle_files
from tests.market.candle_samples import csv_of, make_bars
from tests.market.test_candle_folder import QUARTERS, fill

BARS = make_bars()


def found_among(folder, *names):
    return find_candle_files(fill(folder, dict.fromkeys(names, QUARTERS)))


@pytest.mark.parametrize(
    ("name", "market"),
    [
        ("BTCUSDT_PERP-15m.csv", "BTCUSDT_PERP"),
        ("btcusdt_perpetual.csv", "BTCUSDT_PERP"),
        ("BTC-USDT-SWAP.csv", "BTCUSDT_PERP"),
        ("BTCUSDT.P, 15.csv", "BTCUSDT.P"),
        ("BTCUSDT-15m-futures.csv", "BTCUSDT_FUTURES"),
        ("BTCUSDT_240329-15m-2024-01.csv", "BTCUSDT_240329"),
        ("BTCUSDT-29MAR24.csv", "BTCUSDT_240329"),
        ("BTC_USDT_20240329.csv", "BTCUSDT_240329"),
        ("futures/BTCUSDT-15m.csv", "BTCUSDT_FUTURES"),
        ("futures/um/BTCUSDT/2024-01.csv", "BTCUSDT_FUTURES_UM"),
        ("BTCUSDT_PERP/2024-01.csv", "BTCUSDT_PERP"),
    ],
)
def test_a_derivative_is_another_market(tmp_path, name, market):
    found = found_among(tmp_path, "0/spot/BTCUSDT-15m.csv", name)
    assert found.files == {"BTCUSDT": [tmp_path / "0/spot/BTCUSDT-15m.csv"], market: [tmp_path / name]}


@pytest.mark.parametrize(
    ("names", "markets"),
    [
        (["Binance_BTCUSD.csv", "kraken/BTCUSD.csv"], {"BTCUSD_BINANCE", "BTCUSD_KRAKEN"}),
        (["BTCUSD_240329.csv", "BTCUSD_240628.csv"], {"BTCUSD_240329", "BTCUSD_240628"}),
        (["SOL/perp/2024.csv", "SOL/spot/2024.csv", "ETH/perp/2024.csv"], {"SOL_PERP", "SOL", "ETH"}),
        (["DATA_ETH.csv", "ETH.csv"], {"DATA_ETH", "ETH"}),
        (["BTCUSD_240328.csv", "BTCUSD_240329.csv"], {"BTCUSD"}),
        (["BTCUSD.csv", "BTCUSD_20240301.csv"], {"BTCUSD"}),
        (["futures/BTCUSD-2024-01.csv", "futures/BTCUSD-2024-02.csv"], {"BTCUSD"}),
        (["PERP_USDT-15m.csv", "PERPUSDT.csv"], {"PERPUSDT"}),
        (["SUSHISWAP_USDT.csv", "swapped/SUSHISWAP_USDT.csv"], {"SUSHISWAP_USDT"}),
    ],
)
def test_markets_are_named_by_what_tells_them_apart(tmp_path, names, markets):
    assert set(found_among(tmp_path, *names).files) == markets


def test_mark_prices_are_known_by_their_folder(tmp_path):
    found = found_among(tmp_path, "klines/BTCUSDT-15m.csv", "markPriceKlines/BTCUSDT-15m.csv")
    assert found.files == {"BTCUSDT": [tmp_path / "klines/BTCUSDT-15m.csv"]}


@pytest.mark.parametrize("name", ["BTCUSDT_other.csv", "Kraken_BTCUSDT.csv", "somewhere/BTCUSDT.csv"])
def test_a_join_of_differently_named_files_is_said(tmp_path, name):
    assert not found_among(tmp_path, "BTCUSDT-2024-01.csv", "2024/btc_usdt.csv").notes
    (note,) = found_among(tmp_path, name).notes
    assert name in note


@pytest.mark.parametrize("other", [BARS[20:] * 1.0004, BARS[40:] * 1000], ids=["overlap", "seam"])
def test_files_whose_bars_disagree_are_refused(tmp_path, other):
    fill(tmp_path, {"a.csv": csv_of(BARS[:40]), "b.csv": csv_of(other)})
    with pytest.raises(InputError, match=r"b\.csv.*a\.csv.*different markets"):
        read_candle_files(sorted(tmp_path.iterdir()))


def test_a_price_may_move_far_over_a_gap(tmp_path):
    later = (BARS * 5).shift(freq=pd.Timedelta("300D"))
    fill(tmp_path, {"a.csv": csv_of(BARS), "b.csv": csv_of(later)})
    assert len(read_candle_files(sorted(tmp_path.iterdir()))) == 120
