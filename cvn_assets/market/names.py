"""What a candle file's name says: the symbol, market and timeframe, and whether it is other data."""

import re
import unicodedata
from calendar import FRIDAY
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import pairwise
from pathlib import Path

import pandas as pd

from cvn_assets.market.timeframe import parse_timeframe

_DOLLAR = "(?:USD[TC]?|[BT]USD|FDUSD)"
_QUOTE = f"(?:{_DOLLAR}|EUR|GBP|JPY|KRW|TRY|BRL|AUD|CAD|CHF|DAI|BTC|XBT|ETH|BNB)"
# `country` is no pair, so only dollars may be joined on in lower case. A second quote marks a future, as does
# TradingView's `.P`, and MetaTrader 4 adds the minutes.
_PAIR = re.compile(rf"([^\W_]+?(?:(?i:_{_QUOTE}|{_DOLLAR})|{_QUOTE})(?i:_{_QUOTE}|\.P)?)\d*(_.*)?")
_EXCHANGE = re.compile(
    "binance(us)?|bitfinex|bitget|bitmex|bitstamp|bittrex|bybit|coinbase|gateio|gemini|huobi|kraken|kucoin|mexc"
    "|okx|poloniex|yahoo|coinmarketcap",
    re.I,
)
_TOOL = re.compile("yfinance|tradingview|ccxt|freqtrade", re.I)
_CONTRACTS = {
    **dict.fromkeys(("perp", "perps", "perpetual", "perpetuals", "swap", "swaps", "umcbl", "dmcbl"), "PERP"),
    **dict.fromkeys(("futures", "future", "fut"), "FUTURES"),
    **{word: word.upper() for word in ("um", "cm", "linear", "inverse", "delivery", "quarter", "cq", "nq")},
}
# A day straight after the pair, and not the start of a range of days.
_DAY_AFTER_PAIR = re.compile(
    rf"{_QUOTE}[-_ ]?(\d{{8}}|\d{{6}}|\d\d?[a-z]{{3}}\d\d)(?![^\W_]|[-_ ]\d{{6}})", re.I
)
_FILLER = re.compile(
    r"candles?|klines?|ohlcv?|bars|prices?|data|historical|history|export|spot|futures|copy|of|part\d*|q[1-4]"
    r"|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?|oct(ober)?"
    r"|(nov|dec)(ember)?|\(\d+\)",
    re.I,
)
_OTHER_FOLDER = re.compile(
    r"aggtrades|funding_?rates?|(mark_?price|index_?price|premium_?index)(_?klines)?", re.I
)
_OTHER_DATA = re.compile(
    rf"{_OTHER_FOLDER.pattern}|trades|funding|mark|index|book(ticker|depth)|metrics", re.I
)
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
    contract: tuple[str, ...]
    """Words such as `PERP` that set a derivative apart from the spot market."""
    exchange: str
    day: date | None
    """A day straight after the pair: a future's expiry, or the day of the download."""
    may_expire: bool
    """Futures expire on such a day."""
    remarks: frozenset[str]
    """Words beside the symbol whose meaning is unknown."""


def read_name(path: Path, folder: Path) -> CandleName:
    """What the file's own name lacks comes from the nearest folder that has it."""
    own = _read(_SUFFIXES.sub("", path.name))
    folders = path.parent.relative_to(folder).parts[::-1]
    above = list(map(_read, folders))
    name = own if own.is_plain or own.is_pair else _with_symbol(own, above, folder)
    names = (own, *above)
    dated = next((each for each in names if each.day), own)
    others = {each.symbol.upper() for each in above if symbol_key(each) != symbol_key(name)}
    return replace(
        name,
        other_data=own.other_data or next(filter(_OTHER_FOLDER.fullmatch, folders), None),
        contract=own.contract or tuple(dict.fromkeys(word for each in above[::-1] for word in each.contract)),
        exchange=next((each.exchange for each in names if each.exchange), ""),
        day=dated.day,
        may_expire=dated.may_expire,
        remarks=own.remarks | others - {""},
    )


def symbol_key(name: CandleName) -> str:
    """`BTCUSDT` and `btc_usdt` are one symbol."""
    return name.symbol.casefold().replace("_", "")


def _with_symbol(own: CandleName, above: list[CandleName], folder: Path) -> CandleName:
    # In `SOL/perp/2024.csv` the nearest name is the contract's.
    names = sorted((own, *above), key=lambda name: name.symbol.lower() in _CONTRACTS)
    names = [name for name in (*names, _read(folder.resolve().name)) if name.symbol]
    named = next((name for name in above if name.is_pair), next(iter(names), None))
    if named is None:
        return replace(own, symbol=folder.resolve().name)
    return replace(own, symbol=named.symbol, is_plain=named.is_plain and not own.symbol)


def _read(text: str) -> CandleName:
    words = list(filter(None, re.split(r"[-_,\s]|\.(?=\d{4})", unicodedata.normalize("NFC", text))))
    is_dated = any(re.fullmatch(r"[\d.]{4,}", word) for word in words)
    kept: list[str] = []
    steps, other_data = [], None
    for word, following in pairwise([*words, ""]):
        if _EXCHANGE.fullmatch(word) or _TOOL.fullmatch(word):
            continue
        is_coin = not kept and word.isalpha() and word.isupper() and re.fullmatch(_QUOTE, following)
        if is_coin or re.fullmatch(_DOLLAR, following, re.I):
            kept.append(word)  # DATA, INDEX and 4 are coins too.
        elif step := parse_timeframe(word):
            steps.append(step)
        elif kept and _OTHER_DATA.fullmatch(word):
            other_data = word
        elif not _FILLER.fullmatch(word) and not (is_dated and re.fullmatch(r"[\d.]+", word)):
            kept.append(word)
    symbol, rest = "_".join(kept), []
    is_plain = bool(re.fullmatch(r"[A-Z\d]{1,10}", symbol))
    if pair := _PAIR.fullmatch(symbol):
        symbol, rest = pair[1].upper(), re.findall(r"[^_]*[^\d_][^_]*", pair[2] or "")
        is_plain = not rest
    # PERP is a coin too, and comes first as one.
    beside = [word.lower() for word in (words[1:] if pair and words[0] == kept[0] else words)]
    day, may_expire = _day_after_pair(text)
    return CandleName(
        symbol,
        steps[0] if steps else None,
        is_pair=bool(pair),
        is_plain=is_plain,
        other_data=other_data,
        contract=tuple(dict.fromkeys(_CONTRACTS[word] for word in beside if word in _CONTRACTS)),
        exchange=next(filter(_EXCHANGE.fullmatch, words), "").upper(),
        day=day,
        may_expire=may_expire,
        remarks=frozenset(word.upper() for word in rest if word.lower() not in _CONTRACTS),
    )


def _day_after_pair(text: str) -> tuple[date | None, bool]:
    if match := _DAY_AFTER_PAIR.search(text):
        pattern = "%d%b%y" if not match[1].isdigit() else "%y%m%d" if len(match[1]) == 6 else "%Y%m%d"
        with suppress(ValueError):
            day = datetime.strptime(match[1], pattern).date()
            # Downloads are usually stamped with the whole year, so there only a quarter's end counts.
            ends_quarter = day.month % 3 == 0 and day.day >= 24
            return day, day.weekday() == FRIDAY and (ends_quarter or pattern != "%Y%m%d")
    return None, False
