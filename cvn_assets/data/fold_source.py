"""A table whose columns load one at a time, so that reading a fold holds little more than its matrix."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cvn_assets.data.fold_file import PANDAS_ATTRS, Stamp
from cvn_assets.errors import InputError

_SAVED_INDEX = re.compile(r"|Unnamed: \d+|__index_level_\d+__|column0+")


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    load: Callable[[], pd.Series]
    is_index: bool = False
    """It is, or was saved from, a pandas index."""


@dataclass(frozen=True)
class Source:
    name: str
    rows: int
    columns: list[Column]
    stamp: Stamp


@contextmanager
def open_source(given: Path | str | bytes | pd.DataFrame) -> Iterator[Source]:
    if isinstance(given, pd.DataFrame):
        yield _frame_source(given, "the table")
    elif isinstance(given, bytes):
        with _parquet_source(pa.BufferReader(given), "the stored fold") as source:
            yield source
    elif (path := Path(given).expanduser()).suffix.lower() == ".parquet" and path.is_file():
        with _parquet_source(path, path.name) as source:
            yield source
    else:
        from cvn_assets.data.tables import read_table

        yield _frame_source(read_table(path), path.name)


def _frame_source(frame: pd.DataFrame, name: str) -> Source:
    columns = [
        Column(str(title), partial(frame.iloc.__getitem__, (slice(None), position)), _is_saved_index(title))
        for position, title in enumerate(frame.columns)
    ]
    for level, title in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if title is not None or values.dtype.kind not in "iu":
            columns.append(Column(str(title or ""), partial(pd.Series, values), is_index=True))
    return Source(name, len(frame), columns, Stamp.of(frame.attrs, name))


@contextmanager
def _parquet_source(origin: Path | pa.NativeFile, name: str) -> Iterator[Source]:
    try:
        with pq.ParquetFile(origin, pre_buffer=False) as file:
            yield _describe_parquet(file, name)
    except (pa.ArrowException, OSError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{name} cannot be read as parquet ({cause}); save it again") from None


def _describe_parquet(file: pq.ParquetFile, name: str) -> Source:
    schema, rows = file.schema_arrow, file.metadata.num_rows
    if len(set(schema.names)) < len(schema.names):
        repeated = pd.Index(schema.names)
        raise InputError(f"{name} has two columns named {repeated[repeated.duplicated()][0]!r}; rename one")

    def load(title: str) -> pd.Series:
        return file.read([title], use_threads=False).column(0).to_pandas()

    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    columns = [
        Column(title, partial(load, title), title in indexes or _is_saved_index(title))
        for title in schema.names
    ]
    # pandas stores a RangeIndex as three numbers, not as a column.
    for span in indexes:
        if isinstance(span, dict) and span["name"] is not None:
            values = range(span["start"], span["stop"], span["step"])
            if len(values) == rows:
                columns.append(Column(str(span["name"]), partial(pd.Series, values), is_index=True))
    attrs = json.loads((schema.metadata or {}).get(PANDAS_ATTRS, "{}"))
    return Source(name, rows, columns, Stamp.of(attrs, name))


def _is_saved_index(title: object) -> bool:
    return bool(_SAVED_INDEX.fullmatch(str(title).strip()))
