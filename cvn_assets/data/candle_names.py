"""What a candle file's name says: the symbol, the timeframe, and whether it is other market data."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cvn_assets.data.candle_timeframe import parse_timeframe

TABLE_SUFFIXES = frozenset(
    ".csv .tsv .tab .psv .txt .dat .json .jsonl .ndjson .parquet .pq .feather .arrow"
    " .xlsx .xlsm .xls .ods .zip .gz".split()
)
_QUOTES = "USDT|USDC|FDUSD|BUSD|TUSD|USD|EUR|GBP|JPY|KRW|TRY|BRL|AUD|CAD|CHF|DAI|BTC|XBT|ETH|BNB"
_SOURCES = (
    "binance|binanceus|bitfinex|bitget|bitmex|bitstamp|bittrex|bybit|coinbase|gateio|gemini|huobi|kraken|kucoin"
    "|mexc|okx|poloniex|yahoo|yfinance|tradingview|coinmarketcap|ccxt|freqtrade"
)
_FILLER = re.compile(
    rf"{_SOURCES}|candles?|klines?|ohlcv?|bars|prices?|data|historical|history|export|spot|futures|copy|of"
    r"|part\d*|q[1-4]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|\(\d+\)|\d+(\.\d+)*",
    re.I,
)
_OTHER_DATA = re.compile(r"(agg)?trades|funding(rate)?|mark|index|premiumindex|bookticker|bookdepth|metrics", re.I)
_SEPARATORS = re.compile(r"[-_,\s]+")


@dataclass(frozen=True)
class CandleName:
    symbol: str
    step: pd.Timedelta | None
    is_pair: bool
    """It names a coin and a quote currency, as BTCUSDT and ETH-EUR do."""
    other_data: str | None
    """A word such as `funding` that marks the file as something other than traded prices."""


def read_name(path: Path) -> CandleName:
    """`path` starts at the candle folder. What its name leaves out, the nearest folder may say."""
    stem = path
    while stem.suffix.lower() in TABLE_SUFFIXES:
        stem = stem.with_suffix("")
    names = [_read_part(part) for part in reversed(stem.parts)]
    named = next((name for name in names if name.is_pair or name.symbol), None)
    return CandleName(
        symbol=named.symbol if named else stem.name,
        step=next((name.step for name in names if name.step), None),
        is_pair=names[0].is_pair if names[0].symbol else bool(named and named.is_pair),
        other_data=names[0].other_data,
    )


def _read_part(text: str) -> CandleName:
    words = [word for word in _SEPARATORS.split(unicodedata.normalize("NFC", text)) if word]
    steps = [step for word in words if (step := parse_timeframe(word))]
    other = next((word for word in words[1:] if _OTHER_DATA.fullmatch(word)), None)
    kept = [word for word in words if not (_FILLER.fullmatch(word) or parse_timeframe(word) or word == other)]
    # MetaTrader 4 joins the minutes to the pair, and TradingView ends a perpetual's name with .P.
    pair = re.search(
        rf"(?:^|_)([^\W_]+?_?(?:{_QUOTES})(?:\.P)?)\d*(?:_|$)", "_".join(kept), re.I | re.A
    )
    symbol = pair[1].upper() if pair and pair.start() == 0 else "_".join(kept)
    return CandleName(symbol, steps[0] if steps else None, bool(pair), other)
