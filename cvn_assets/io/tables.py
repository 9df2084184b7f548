"""Any table file, as people really save it. Nothing here knows what the columns mean."""

from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa

from cvn_assets.errors import InputError
from cvn_assets.io.formats import read_cells
from cvn_assets.io.limits import check_size
from cvn_assets.io.numbers import parse_numbers

__all__ = ["check_size", "read_table"]


def read_table(path: Path) -> pd.DataFrame:
    """The table with numbers as numbers and text as text, on an index that counts the data rows from 0.

    A row of empty cells is left out, and its number with it.
    Times in text files stay text, for `parse_times`. A column without a name is called `Unnamed: N`, as in
    pandas, except that a first one of whole numbers is a saved row index and is dropped.
    """
    cells = read_cells(Path(path))
    for name, count in Counter(filter(None, cells.names)).items():
        if count > 1:
            raise InputError(f"{path} has {count} columns named {name!r}; rename or remove all but one")
    columns = parse_numbers(cells, range(len(cells.names)), required=False)
    if any(cells.names) and not cells.names[0] and pa.types.is_integer(columns[0].type):
        del columns[0]
    names = [cells.names[at] or f"Unnamed: {at}" for at in columns]
    table = pa.table([_with_nan(column) for column in columns.values()], names=names)
    return table.to_pandas(date_as_object=False).set_axis(cells.data_row_numbers() - 1)


def _with_nan(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Truth values with holes, and columns of nothing, would otherwise become Python objects."""
    holed = pa.types.is_null(column.type) or (pa.types.is_boolean(column.type) and column.null_count)
    return column.cast(pa.float64()) if holed else column
