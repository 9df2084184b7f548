"""Which crypto a file's name says that it holds, and whether two names are of one crypto."""

import re
from pathlib import Path

from cvn_assets.market.names import CandleName, read_name


def crypto_of_table(path: Path) -> str | None:
    """From a name such as `captured-fold-BTC-1.parquet` or `BTC_USDT.csv`. `X.csv` names no crypto."""
    if fold := re.fullmatch(r"captured-fold-(.+)-\d+\.[a-z.]+", path.name, re.IGNORECASE):
        return fold[1]
    name = read_name(path, path.parent)
    return name.symbol if name.is_pair else None


def crypto_of_candles(path: Path) -> str | None:
    name = read_name(path, path.parent)
    return name.symbol if (name.is_pair or name.is_plain) and not name.symbol.isdigit() else None


def is_same_crypto(first: str, second: str) -> bool:
    """BTC, btc-usdt and BTCUSDT_PERP are one crypto. ETH and ETHFI are two."""
    symbols = ((_read(text).symbol or text).replace("_", "").upper() for text in (first, second))
    short, long = sorted(symbols, key=len)
    if short == long or not long.startswith(short):
        return short == long
    pair = f"{short}_{long.removeprefix(short)}"
    return _read(pair).is_pair and _read(pair).symbol == pair


def _read(text: str) -> CandleName:
    root = Path("/")  # It has no name to lend.
    return read_name(root / (re.sub(r"\W", "_", text) + ".csv"), root)
