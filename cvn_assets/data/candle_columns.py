"""Which columns of a table hold a bar's prices and volume."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cvn_assets.data.dates import fold_accents
from cvn_assets.data.tables.cells import Cells
from cvn_assets.data.tables.numbers import read_numbers
from cvn_assets.errors import InputError

Values = dict[str, NDArray[np.float64]]

PRICES = ("open", "high", "low", "close")
COLUMNS = (*PRICES, "volume")

# English, German, French, Spanish, Portuguese and Italian. An earlier name wins over a later one.
_PRICE_NAMES = {
    "open": "open opening o eroffnung ouverture apertura abertura",
    "high": "high highest h hoch haut plushaut maximo maxima massimo",
    "low": "low lowest l tief bas plusbas minimo minima",
    "close": "close closing closelast c schluss cloture cierre fechamento chiusura last price",
}
_VOLUME_NAMES = (r"vol(umen?)?|v", r"(?!.*(taker|buy|sell|volat|tick|ma$)).*vol.*", r"tickvol(ume)?")
_LONGEST_NAME = 100
_HEADER_ADVICE = "name the columns time, open, high, low, close and volume in the first row"


class NotCandlesError(InputError):
    """The table holds something else, as opposed to candles with a fault."""


def key_of(name: str) -> str:
    """`Open price`, `<OPEN>` and `1. open` are all `open`."""
    key = re.sub(r"^\d+\. |[\W_]", "", fold_accents(name[:_LONGEST_NAME]))
    return key.replace("price", "") or key


def named_values(cells: Cells) -> Values:
    keys = [key_of(name) for name in cells.names]
    if "<OPEN>" in cells.names:
        cells = replace(cells, separator=None)  # MetaTrader's tabs cast no doubt on its decimal points.
    prices = _price_columns(cells, keys)
    volumes = [[at for at, key in enumerate(keys) if re.fullmatch(name, key)] for name in _VOLUME_NAMES]
    volumes = [group for group in volumes if group]
    if not volumes:
        raise InputError(f"{cells.source} has no volume column among {_listed(cells)}; export it with volume")
    values = dict(zip(PRICES, _numbers(cells, prices), strict=True))
    # MetaTrader leaves the traded volume at zero where it only counts ticks.
    for group in volumes:
        candidates = _numbers(cells, group)
        if np.nansum(candidates) or group is volumes[-1]:
            break
    return values | {"volume": _base_volume(cells, group, candidates, values["close"])}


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
    """Names such as `BTC open` and `BTC high` belong together when they add the same text to each price."""
    sets: dict[str, dict[str, int]] = defaultdict(dict)
    for price, names in _PRICE_NAMES.items():
        for name in names.split():
            for at, key in enumerate(keys):
                if name == key or (len(name) > 1 and name in key and "time" not in key):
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


def _base_volume(cells: Cells, group: list[int], volumes: list[NDArray], close: NDArray) -> NDArray:
    """Of a volume in coins and one in money, the first. Exports differ on their order and their names."""
    if all(np.array_equal(volumes[0], other, equal_nan=True) for other in volumes[1:]):
        return volumes[0]
    if len(volumes) == 2:
        traded = (volumes[0] > 0) & (volumes[1] > 0) & (close > 0)
        ratio, price = np.log(volumes[1][traded] / volumes[0][traded]), np.log(close[traded])
        if traded.any() and min(errors := [np.median(abs(side * ratio - price)) for side in (1, -1)]) < 0.2:
            return volumes[int(np.argmin(errors))]
    names = " and ".join(repr(cells.names[at]) for at in group[:3])
    raise InputError(f"{cells.source} has several volume columns, {names}; keep one, or name one `volume`")


def _numbers(cells: Cells, positions: list[int]) -> list[NDArray[np.float64]]:
    decoded = [
        column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        for column in cells.columns
    ]
    columns = read_numbers(replace(cells, columns=decoded), positions, required=True)
    for at, column in columns.items():
        if not any(
            test(column.type) for test in (pa.types.is_floating, pa.types.is_integer, pa.types.is_null)
        ):
            raise InputError(f"{cells.source}: {cells.title(at)} holds {column.type}; save it as numbers")
    return [columns[at].cast(pa.float64(), safe=False).to_numpy() for at in positions]


def _listed(cells: Cells) -> str:
    return ", ".join(repr(name[:30]) for name in cells.names[:8]) + (" …" if len(cells.names) > 8 else "")
