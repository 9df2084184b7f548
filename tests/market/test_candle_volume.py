import numpy as np
import pytest

from cvn_assets import read_candles
from cvn_assets.errors import InputError
from cvn_assets.market.candles import read_candle_files
from tests.market.candle_samples import assert_same, csv_of, make_bars


def market(price=60_000.0):
    bars = make_bars(200, price=price)
    return bars.assign(volume=np.random.default_rng(1).lognormal(6, 0.4, len(bars)).round(2))


def written(folder, *tables):
    for number, table in enumerate(tables):
        (folder / f"{number}.csv").write_text(csv_of(table))
    return sorted(folder.iterdir())


@pytest.mark.parametrize("names", [("Volume BTC", "Volume USD"), ("volume", "quote_volume")])
@pytest.mark.parametrize("price", [60_000.0, 3.0, 0.0002])
@pytest.mark.parametrize("rows", [1, 70, 150])
def test_volumes_that_change_columns_are_mended_and_said(tmp_path, capsys, names, price, rows):
    bars = market(price)
    volumes = np.c_[bars["volume"], bars["volume"] * bars["close"]]
    volumes[:rows] = volumes[:rows, ::-1]
    (path,) = written(
        tmp_path, bars.drop(columns="volume").assign(**dict(zip(names, volumes.T, strict=True)))
    )
    assert_same(read_candles(path), bars)
    assert f"change columns on {min(rows, 200 - rows)} rows" in capsys.readouterr().err


def test_a_price_that_crosses_one_mends_nothing(tmp_path, capsys):
    bars = market(1.0)
    table = bars.assign(quote_volume=bars["volume"] * bars["close"]).rename(columns={"volume": "base_volume"})
    assert_same(read_candles(*written(tmp_path, table)), bars)
    assert not capsys.readouterr().err


@pytest.mark.parametrize("price", [60_000.0, 90.0, 0.0002])
@pytest.mark.parametrize("files", [1, 2])
def test_a_lone_volume_that_changes_unit_is_refused(tmp_path, price, files):
    bars = market(price)
    bars["volume"] *= np.where(np.arange(200) < 120, 1, bars["close"])
    with pytest.raises(InputError, match=r"volume changes unit.* 2024-04-01 02:00"):
        read_candle_files(written(tmp_path, *([bars] if files == 1 else [bars[:120], bars[120:]])))


def test_files_that_show_different_units_are_refused_at_any_price(tmp_path):
    bars = market(3.0)
    both = bars.assign(quote_volume=bars["volume"] * bars["close"])
    money = both.drop(columns="volume")[120:]
    with pytest.raises(InputError, match=r"1\.csv gives its volume in money but .*0\.csv in coins"):
        read_candle_files(written(tmp_path, both[:120], money))
    read_candle_files(written(tmp_path, bars[:120], money), notes := [])
    assert notes == ["1.csv gives its volume in money, and 0.csv names no unit. Check that they agree."]


def test_a_surge_that_widens_the_bars_is_no_change_of_unit(tmp_path):
    bars = market(90.0)
    bars.iloc[120:] *= [1, 1.02, 0.98, 1, 90]
    assert_same(read_candles(*written(tmp_path, bars)), bars)


def test_no_real_candles_are_mended_or_refused(real_data):
    paths, notes = sorted(real_data.glob("candles/*/*.feather")), []
    assert all(len(read_candle_files([path], notes)) for path in paths)
    assert paths
    assert not notes


def test_an_empty_volume_column_is_passed_over(tmp_path):
    table = market().rename(columns={"volume": "Volume BTC"}).assign(**{"Volume USD": np.nan})
    assert_same(read_candles(*written(tmp_path, table)), market())
