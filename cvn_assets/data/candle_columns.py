"""Which columns of a table hold a bar's time, prices and volume."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from cvn_assets.data.dates import fold_accents
from cvn_assets.data.tables.cells import ROW, Cells, is_text
from cvn_assets.data.tables.numbers import read_numbers
from cvn_assets.data.times import parse_times
from cvn_assets.errors import InputError

PRICES = ("open", "high", "low", "close")
COLUMNS = (*PRICES, "volume")


class NotCandlesError(InputError):
    """The table holds something else, as opposed to candles with a fault."""


def bars_of(cells: Cells) -> pd.DataFrame:
    """`time` and the five values of each row, in the file's order, on the file's row numbers."""
    keys = [re.sub(r"[\W_]", "", fold_accents(name)) for name in cells.names]
    if not any(keys):
        keys = ["time", *COLUMNS]
    def find(*names: str) -> int:
        for name in names:
            for at, key in enumerate(keys):
                if key == name or (name == "volume" and key.startswith(name)):
                    return at
        raise NotCandlesError(f"{cells.source} has no {names[0]} column")
    at = {name: find(name, "tickvol") for name in COLUMNS}
    numbers = read_numbers(cells, at.values(), required=True)
    time = find("opentime", "timeopen", "unix", "timestamp", "datetime", "date", "time", "price", "")
    values = cells.series(time)
    if keys[time] == "date" and "time" in keys:
        values = values + " " + cells.series(keys.index("time"))
    bars = pd.DataFrame({name: numbers[at[name]].to_numpy().astype(float) for name in COLUMNS}, values.index)
    return bars.assign(time=parse_times(values, cells.source))
