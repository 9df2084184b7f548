"""What a candle file's name says: the symbol, the timeframe, and whether it is other market data."""

import re
import unicodedata
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import pandas as pd

from cvn_assets.data.candle_timeframe import parse_timeframe

_DOLLAR = "(?:USD[TC]?|[BT]USD|FDUSD)"
_QUOTE = f"(?:{_DOLLAR}|EUR|GBP|JPY|KRW|TRY|BRL|AUD|CAD|CHF|DAI|BTC|XBT|ETH|BNB)"
# `country` is no pair, so only dollars may be joined on in lower case. A second quote marks a future, as does
# TradingView's `.P`, and MetaTrader 4 adds the minutes.
_PAIR = re.compile(rf"([^\W_]+?(?:(?i:_{_QUOTE}|{_DOLLAR})|{_QUOTE})(?i:_{_QUOTE}|\.P)?)\d*(_.*)?")
_SOURCE = re.compile(
    "binance(us)?|bitfinex|bitget|bitmex|bitstamp|bittrex|bybit|coinbase|gateio|gemini|huobi|kraken|kucoin|mexc"
    "|okx|poloniex|yahoo|yfinance|tradingview|coinmarketcap|ccxt|freqtrade",
    re.I,
)
_FILLER = re.compile(
    r"candles?|klines?|ohlcv?|bars|prices?|data|historical|history|export|spot|futures|copy|of|part\d*|q[1-4]"
    r"|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?|oct(ober)?"
    r"|(nov|dec)(ember)?|\(\d+\)",
    re.I,
)
_OTHER_DATA = re.compile(r"(agg)?trades|funding(rate)?|mark|(premium)?index|book(ticker|depth)|metrics", re.I)
_SUFFIXES = re.compile(r"(\.(csv|tsv|txt|jsonl?|tar|zip|part\d*))*\.[^.]+$", re.I)


@dataclass(frozen=True)
class CandleName:
    symbol: str
    step: pd.Timedelta | None
    is_pair: bool
    """It names a coin and a quote currency, as BTCUSDT and ETH-EUR do."""
    is_plain: bool
    """It holds a pair or an upper-case ticker, and beyond that only what exports add, such as dates."""
    other_data: str | None
    """A word such as `funding` that marks the file as something other than traded prices."""


def read_name(path: Path, folder: Path) -> CandleName:
    """A symbol that the file's own name lacks comes from the nearest folder that has one."""
    own = _read(_SUFFIXES.sub("", path.name))
    above = [_read(part) for part in reversed(path.parent.relative_to(folder).parts)]
    if own.is_plain or own.is_pair:
        return own
    named = next((name for name in above if name.is_pair), None)
    named = named or next((name for name in (own, *above, _read(folder.resolve().name)) if name.symbol), None)
    if named is None:
        return replace(own, symbol=folder.resolve().name)
    return replace(own, symbol=named.symbol, is_plain=named.is_plain and not own.symbol)


def _read(text: str) -> CandleName:
    words = list(filter(None, re.split(r"[-_,\s]|\.(?=\d{4})", unicodedata.normalize("NFC", text))))
    is_dated = any(re.fullmatch(r"[\d.]{4,}", word) for word in words)
    kept, steps, other_data = [], [], None
    for word, following in pairwise([*words, ""]):
        if _SOURCE.fullmatch(word):
            continue
        if re.fullmatch(_DOLLAR, following, re.I):
            kept.append(word)  # DATA, INDEX and 4 are coins too.
        elif step := parse_timeframe(word):
            steps.append(step)
        elif kept and _OTHER_DATA.fullmatch(word):
            other_data = word
        elif not _FILLER.fullmatch(word) and not (is_dated and re.fullmatch(r"[\d.]+", word)):
            kept.append(word)
    symbol, step = "_".join(kept), steps[0] if steps else None
    if pair := _PAIR.fullmatch(symbol):
        return CandleName(pair[1].upper(), step, True, not re.search(r"[^\d_]", pair[2] or ""), other_data)
    return CandleName(symbol, step, False, bool(re.fullmatch(r"[A-Z\d]{1,10}", symbol)), other_data)
