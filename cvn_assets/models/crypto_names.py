"""Which crypto a file's name says that it holds, and whether two names are of one crypto."""

import re
from pathlib import Path

from cvn_assets.data.candle_names import read_name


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
    """BTC, btc-usdt and BTCUSDT are one crypto. ETH and ETHFI are two."""
    short, long = sorted((re.sub(r"[\W_]", "", name).upper() for name in (first, second)), key=len)
    if short == long or not long.startswith(short):
        return short == long
    pair = f"{short}_{long.removeprefix(short)}"
    name = read_name(Path(f"{pair}.csv"), Path())
    return name.is_pair and name.symbol == pair
