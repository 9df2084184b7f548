import gzip
import json
import zipfile

import pandas as pd
import pytest

from cvn_assets import read_candles
from cvn_assets.market.candles import read_candle_files
from cvn_assets.market.quality import describe_candles
from tests.market.candle_samples import VALUES, assert_same, csv_of, make_bars

BARS = make_bars()
OHLCV = "{o},{h},{l},{c},{v}"
BINANCE = OHLCV + ",{end_ms},{money},100,1.5,2.5,0"

# The lines above the bars, then one bar.
TEXT_LAYOUTS = {
    "binance": ("", "{ms}," + BINANCE),
    "binance microseconds": ("", "{ms}000," + BINANCE),
    "binance header": (
        "open_time,open,high,low,close,volume,close_time,quote_volume,count,taker_buy_volume,tbqv,ignore",
        "{ms}," + BINANCE,
    ),
    "kraken archive": ("", "{s}," + OHLCV + ",7"),
    "kraken api": ("", "{s},{o},{h},{l},{c},{c},{v},7"),
    "yfinance": (
        "Price,Close,High,Low,Open,Volume\nTicker" + ",A-USD" * 5 + "\nDatetime,,,,,",
        "{t},{c},{h},{l},{o},{v}",
    ),
    "yfinance by ticker": (
        "Ticker" + ",A-USD" * 5 + "\nPrice,Open,High,Low,Close,Volume\nDatetime,,,,,",
        "{t}," + OHLCV,
    ),
    "yahoo": ("Date,Open,High,Low,Close,Adj Close,Volume", "{t},{o},{h},{l},{c},1.5,{v}"),
    "tradingview": ("time,open,high,low,close,Volume MA,Volume,Plot,Plot", "{s},{o},{h},{l},{c},NaN,{v},1,2"),
    "cryptodatadownload": (
        "https://example.org\nunix,date,symbol,open,high,low,close,Volume USD,Volume BTC",
        "{ms},{t},BTC/USD,{o},{h},{l},{c},{money},{v}",
    ),
    "coinmarketcap": (
        "timeOpen;timeClose;timeHigh;timeLow;name;open;high;low;close;volume;marketCap;timestamp",
        '"{t:%FT%T.000Z}";"{end}";"{end}";"{end}";"2781";{o};{h};{l};{c};{v};99.5;"{end}"',
    ),
    "metatrader 4": ("", "{t:%Y.%m.%d,%H:%M}," + OHLCV),
    "metatrader 5": (
        "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>",
        "{t:%Y.%m.%d}\t{t:%T}\t{o}\t{h}\t{l}\t{c}\t{v}\t0\t3",
    ),
    "metatrader 5 with traded volume": (
        "time,open,high,low,close,tick_volume,spread,real_volume",
        "{s},{o},{h},{l},{c},12,3,{v}",
    ),
    "compact date and time": (
        "<TICKER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>",
        "BTC,{t:%Y%m%d,%H%M%S}," + OHLCV,
    ),
    "hours and minutes as one number": ("date,time,open,high,low,close,vol", "{t:%F,%H%M}," + OHLCV),
    "clock before date": ("Time,Date,Open,High,Low,Close,Volume", "{t:%I:%M %p,%m/%d/%Y}," + OHLCV),
    "pandas index": (",timestamp,open,high,low,close,volume", "{n},{ms}," + OHLCV),
    "pandas without names": (",0,1,2,3,4,5", "{n},{ms}," + OHLCV),
    "index without header": ("", "{n},{ms}," + OHLCV),
    "unnamed times": (",open,high,low,close,volume", "{t}," + OHLCV),
    "letters": ("t,o,h,l,c,v", "{ms}," + OHLCV),
    "suffixed": ("Open time,Open price,High price,Low price,Close price,Base volume", "{t}," + OHLCV),
    "prefixed": ("date,BTC_open,BTC_high,BTC_low,BTC_close,BTC_volume", "{t}," + OHLCV),
    "german": ("Datum,Uhrzeit,Eröffnung,Hoch,Tief,Schluss,Volumen", "{t:%d.%m.%Y,%H:%M}," + OHLCV),
    "close times": ("close_time,open,high,low,close,volume", "{end_ms}," + OHLCV),
    "close times by another name": ("time,open,high,low,close,volume", "{end}," + OHLCV),
    "local time beside utc": ("date,time_utc,open,high,low,close,volume", "{east:%F %T},{t:%F %T}," + OHLCV),
    "zone in the header": ("Date (UTC+8),Open,High,Low,Close,Volume", "{east:%F %T}," + OHLCV),
    "excel's separator line": ("sep=,\ntime,open,high,low,close,volume", "{t}," + OHLCV),
    "spaces": ("time open high low close volume", "{ms} {o} {h} {l} {c} {v}"),
}


def fields(number, time, bar):
    ms, end = int(time.timestamp() * 1000), time + pd.Timedelta("899.999s")
    times = {"t": time, "ms": ms, "s": ms // 1000, "end": end, "end_ms": ms + 899_999}
    others = {"n": number, "east": time + pd.Timedelta("8h"), "money": round(bar.volume * bar.close, 2)}
    return times | others | dict(zip("ohlcv", bar, strict=True))


@pytest.mark.parametrize("layout", TEXT_LAYOUTS)
def test_text_layouts_read_alike(tmp_path, layout):
    header, row = TEXT_LAYOUTS[layout]
    rows = [row.format(**fields(number, *each)) for number, each in enumerate(BARS.iterrows())]
    (path := tmp_path / "bars.csv").write_text("\n".join(filter(None, [header, *rows])), "utf-8")
    assert_same(read_candles(path), BARS)


def as_rows(kind=float):
    return [[int(time.timestamp() * 1000), *map(kind, bar)] for time, bar in BARS.iterrows()]


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("README.txt", "Bars")
        archive.writestr("__MACOSX/._bars.csv", b"\0")
        archive.writestr("month/bars.csv", csv_of(BARS))


def workbook(path):
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"note": ["exported"]}).to_excel(book, sheet_name="Notes")
        BARS.tz_localize(None).to_excel(book, sheet_name="Bars", startrow=2, startcol=1)


def split_workbook(path):
    table = BARS.assign(Date=BARS.index.date, Time=BARS.index.time)
    table.to_excel(path, index=False, engine="openpyxl")


def as_json(document):
    return lambda path: path.write_text(json.dumps(document))


WRITERS = {
    "gzip": lambda path: path.write_bytes(gzip.compress(csv_of(BARS).encode())),
    "zip": zipped,
    "utf-16 without a header": lambda path: BARS.to_csv(path, header=False, encoding="utf-16"),
    "gzip of utf-16": lambda path: BARS.to_csv(path, encoding="utf-16", compression="gzip"),
    "windows-1252": lambda path: (
        BARS.map("€{}".format).rename(columns={"close": "Clôture"}).to_csv(path, encoding="cp1252")
    ),
    "xlsx": workbook,
    "xlsx with date and time": split_workbook,
    "parquet": BARS.to_parquet,
    "parquet in another zone": BARS.tz_convert("Europe/Paris").to_parquet,
    "parquet of text": BARS.astype(str).rename_axis(None).to_parquet,
    "parquet of categories": BARS.astype(str).astype("category").to_parquet,
    "feather": BARS.rename_axis("date").reset_index().to_feather,
    "ccxt": as_json(as_rows()),
    "binance api": as_json([[*row, 0, "1.5", 7, "1.5", "1.5", "0"] for row in as_rows(str)]),
    "wrapped reply": as_json({"code": 0, "result": {"list": as_rows(str)[::-1]}}),
    "json columns": as_json(dict(zip("tohlcv", zip(*as_rows(), strict=True), strict=True))),
    "json lines": lambda path: BARS.reset_index().to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    **{
        f"pandas {orient}": lambda path, orient=orient: BARS.to_json(path, orient=orient, date_format="iso")
        for orient in ("columns", "index", "split")
    },
}


@pytest.mark.parametrize("kind", WRITERS)
def test_formats_are_told_by_content(tmp_path, kind):
    WRITERS[kind](written := tmp_path / ("bars.xlsx" if "xlsx" in kind else "bars"))
    assert_same(read_candles(written.rename(tmp_path / "bars.dat")), BARS)


def test_months_joined_by_cat_may_change_unit_and_repeat_the_header(tmp_path):
    header = ",".join(["open_time", *VALUES])
    rows = [[row[0] * (1000 if number >= 30 else 1), *row[1:]] for number, row in enumerate(as_rows())]
    lines = [",".join(map(str, row)) for row in rows]
    (path := tmp_path / "bars.csv").write_text("\n".join([header, *lines[:30], header, *lines[30:]]))
    assert_same(read_candles(path), BARS)


def test_metatraders_three_decimals_are_not_thousands(tmp_path):
    bars = (BARS / 10).round(3).assign(volume=7)
    bars.rename(columns=lambda name: f"<{name.upper()}>").to_csv(
        tmp_path / "a", sep="\t", float_format="%.3f"
    )
    assert_same(read_candles(tmp_path / "a"), bars.astype(float))


def test_real_exports_of_the_same_bars_agree(real_data):
    folder = real_data / "layouts" / "same-bars"
    expected = pd.read_csv(folder / "expected.csv", index_col=0, parse_dates=True)
    expected.index = expected.index.as_unit("ns")
    paths = sorted(folder.iterdir())
    assert len(paths) > 10
    for path in paths:
        assert_same(read_candles(path), expected)


@pytest.mark.parametrize(
    ("pattern", "bars", "gaps"),
    [
        ("Coinbase_BTCUSD_1h.csv", 20_111, []),
        ("Coinbase_BTCUSD_d.csv", 1_770, ["2019-03-20"]),
        ("btc_usdt_1h.csv", 585, []),
        ("BTCUSDT-1h-*", 672 + 743, ["2023-03-24"]),
    ],
)
def test_real_downloads_have_their_known_counts(real_data, pattern, bars, gaps):
    summary = describe_candles(read_candle_files(sorted((real_data / "layouts/originals").glob(pattern))))
    assert (summary.bars, [str(gap.start.date()) for gap in summary.gaps]) == (bars, gaps)
