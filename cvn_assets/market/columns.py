"""Which columns of a table hold a bar's prices and volume."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cvn_assets.errors import InputError
from cvn_assets.io.cells import Cells
from cvn_assets.io.column_names import TIME_WORDS, words_of
from cvn_assets.io.numbers import parse_numbers
from cvn_assets.market.volume import second_is_coins

Values = dict[str, NDArray]

PRICES = ("open", "high", "low", "close")
COLUMNS = (*PRICES, "volume")
MENDED = "mended"
"""Marks the bars whose volumes in coins and in money stood in each other's columns."""
UNIT = "unit"
"""`COINS` or `MONEY` where the file shows which its volume counts, and otherwise 0."""
COINS, MONEY = 1, 2

# English, German, French, Spanish, Portuguese and Italian. An earlier name wins over a later one.
_PRICE_NAMES = {
    "open": "open opening o eroffnung ouverture apertura abertura",
    "high": "high highest h hoch haut plushaut maximo maxima massimo",
    "low": "low lowest l tief bas plusbas minimo minima",
    "close": "close closing closelast c schluss cloture cierre fechamento chiusura last price",
}
_VOLUME_WORDS = {"volume", "volumes", "volumen", "volumi", "vol"}
_MONEY_WORDS = {"quote", "to", "usd", "usdt", "eur"}
_DERIVED_WORDS = {
    *("taker", "maker", "buy", "buyer", "sell", "seller", "ma", "sma", "ema", "avg", "average", "mean"),
    *("change", "ratio", "delta", "pct", "implied", "realized", "realised", "weighted", "balance"),
}
_HEADER_ADVICE = "name the columns time, open, high, low, close and volume in the first row"


class NotCandlesError(InputError):
    """The table holds something else, as opposed to candles with a fault."""


def column_key(name: str) -> str:
    """`Open price`, `<OPEN>` and `1. open` are all `open`."""
    return "".join(word for word in words_of(name) if word != "price") or "".join(words_of(name))


def named_values(cells: Cells) -> Values:
    keys = [column_key(name) for name in cells.names]
    if "<OPEN>" in cells.names:
        cells = replace(cells, separator=None)  # MetaTrader's tabs cast no doubt on its decimal points.
    values = dict(zip(PRICES, _numbers(cells, _price_columns(cells, keys)), strict=True))
    return values | _volume(cells, values)


def unnamed_values(cells: Cells, first: int) -> Values:
    """Without a header, the order is open, high, low, close and volume."""
    width = len(cells.columns) - first
    if width < len(COLUMNS):
        raise InputError(f"{cells.source} has no header and only {width} values a bar; {_HEADER_ADVICE}")
    values = dict(zip(COLUMNS, _numbers(cells, list(range(first, first + len(COLUMNS)))), strict=True))
    # Kraken's API puts the average price before the volume, and Yahoo the adjusted close.
    fifth = values["volume"]
    is_price = (values["low"] * 0.999 <= fifth) & (fifth <= values["high"] * 1.001)
    if width - len(COLUMNS) in (1, 2) and is_price.sum() > 0.9 * np.count_nonzero(fifth):
        values["volume"] = _numbers(cells, [first + len(COLUMNS)])[0]
    return values


def _price_columns(cells: Cells, keys: list[str]) -> list[int]:
    """`bidopen` is a price only where three more names add the same text to the other prices."""
    is_time = [not TIME_WORDS.isdisjoint(words_of(name)) for name in cells.names]
    sets: dict[str, dict[str, int]] = defaultdict(dict)
    for price, names in _PRICE_NAMES.items():
        for name in names.split():
            for at, key in enumerate(keys):
                if name == key or (len(name) > 1 and name in key and not is_time[at]):
                    sets[key.replace(name, "", 1)].setdefault(price, at)
    whole = [added for added, found in sets.items() if len(found) == len(PRICES)]
    if not whole:
        found = max(sets.values(), key=len, default={})
        missing = " or ".join(price for price in PRICES if price not in found)
        kind = InputError if len(found) > 2 else NotCandlesError
        raise kind(f"{cells.source} has no {missing} column among {_listed(cells)}; {_HEADER_ADVICE}")
    # pandas renames a second `Open` to `Open.1`.
    if "" in whole and "1" not in whole:
        whole = [""]
    chosen = [sets[whole[0]][price] for price in PRICES]
    rivals = [(chosen[0], sets[added]["open"]) for added in whole[1:]]
    rivals += [(at, other) for at in chosen for other, key in enumerate(keys) if key == keys[at]]
    for at, other in rivals:
        if at != other and not cells.columns[at].equals(cells.columns[other]):
            raise InputError(
                f"{cells.source} has two columns for one price, {cells.names[at]!r} and"
                f" {cells.names[other]!r}; keep one set of prices, of one symbol, in each file"
            )
    return chosen


def _volume_rank(name: str) -> int | None:
    """0 for plain volume, 1 for a volume with more words to its name, and 2 for a count of ticks."""
    words = set(words_of(name))
    if words == {"v"} or (words and words <= _VOLUME_WORDS):
        return 0
    # With a window's length, as in `vol_20`, it is an indicator.
    if not words & _VOLUME_WORDS or words & _DERIVED_WORDS or any(map(str.isdigit, words)):
        return None
    return 2 if "tick" in words else 1


def _volume(cells: Cells, prices: Values) -> Values:
    """Of a volume in coins and one in money, the first. Exports differ on their order and their names."""
    ranks = [_volume_rank(name) for name in cells.names]
    plain, worded, ticks = ([at for at, rank in enumerate(ranks) if rank == each] for each in range(3))
    if not (groups := [group for group in (plain, worded, ticks) if group]):
        raise InputError(f"{cells.source} has no volume column among {_listed(cells)}; export it with volume")
    # MetaTrader leaves the traded volume at zero where it only counts ticks.
    for group in groups:
        volumes = _numbers(cells, group)
        if np.nansum(volumes):
            break
    filled = [at for at, volume in enumerate(volumes) if np.nansum(volume)] or [0]
    first, volumes = cells.names[group[filled[0]]], [volumes[at] for at in filled]
    is_single = all(np.array_equal(volumes[0], other, equal_nan=True) for other in volumes[1:])
    if group is plain and len(plain) == len(worded) == 1:
        with suppress(InputError):  # A column that is not needed may hold anything.
            volumes += _numbers(cells, worded)
    sides = second_is_coins(volumes[0], volumes[1], prices) if len(volumes) == 2 else None
    if sides is not None and (not is_single or 0 < sides.sum() < len(sides)):
        coins = np.where(sides, volumes[1], volumes[0])
        return {"volume": coins, MENDED: sides != (sides.mean() > 0.5), UNIT: np.full(len(coins), COINS)}
    if is_single:
        unit = MONEY if _MONEY_WORDS & set(words_of(first)) else 0
        if sides is not None:
            unit = MONEY if sides.any() else COINS
        return {"volume": volumes[0], UNIT: np.full(len(volumes[0]), unit)}
    names = " and ".join(repr(cells.names[at]) for at in group[:3])
    raise InputError(f"{cells.source} has several volume columns, {names}; keep one, or name one `volume`")


def _numbers(cells: Cells, positions: list[int]) -> list[NDArray[np.float64]]:
    decoded = [
        column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        for column in cells.columns
    ]
    columns = parse_numbers(replace(cells, columns=decoded), positions, required=True)
    for at, column in columns.items():
        if not any(
            test(column.type) for test in (pa.types.is_floating, pa.types.is_integer, pa.types.is_null)
        ):
            raise InputError(f"{cells.source}: {cells.title(at)} holds {column.type}; save it as numbers")
    return [columns[at].cast(pa.float64(), safe=False).to_numpy() for at in positions]


def _listed(cells: Cells) -> str:
    return ", ".join(repr(name[:30]) for name in cells.names[:8]) + (" …" if len(cells.names) > 8 else "")
