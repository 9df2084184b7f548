"""From a file to its cells. The format is told by the content, since extensions are often wrong."""

import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from cvn_assets.errors import InputError
from cvn_assets.io.cells import Cells, cells_from_grid, is_text
from cvn_assets.io.delimited import read_delimited
from cvn_assets.io.encoding import as_utf8, not_text
from cvn_assets.io.json_rows import read_json
from cvn_assets.io.limits import check_bytes, check_size

_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".json", ".jsonl", ".ndjson")
_BINARY_SUFFIXES = (".parquet", ".pq", ".feather", ".arrow", ".xlsx", ".xlsm", ".xls", ".ods", ".zip", ".gz")
TABLE_SUFFIXES = (*_TEXT_SUFFIXES, *_BINARY_SUFFIXES)

_JSON_START = re.compile(rb'(\xef\xbb\xbf)?((//|```).*\n)?\s*(\{\s*["}]|\[\s*[][{"\d])')
_WORKBOOK_PARTS = {"xl/workbook.xml", "content.xml"}
_DAMAGE = (pa.ArrowException, zipfile.BadZipFile, zlib.error, csv.Error, EOFError, OSError, RuntimeError)
_NOTES_ROWS = 20
_MAX_NESTING = 2


def read_cells(path: Path) -> Cells:
    try:
        stream = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {str(error.strerror).lower()}; check the path") from None
    with stream:
        check_bytes(path.stat().st_size, path, "file")
        try:
            return _read(stream if stream.seekable() else io.BytesIO(stream.read()), str(path), nesting=0)
        except (*_DAMAGE, UnicodeError, json.JSONDecodeError) as error:
            cause = str(error).strip().partition("\n")[0][:120]
            raise InputError(
                f"{path} is damaged or cut off ({cause}); download or export it again"
            ) from error


def cells_of_frame(frame: pd.DataFrame, source: str) -> Cells:
    """As if it had been saved as parquet."""
    try:
        return _typed_cells(pa.Table.from_pandas(frame), source)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"{source} is not a plain table ({error}); give each column one type") from None


def _read(stream: IO[bytes], source: str, nesting: int) -> Cells:
    magic = stream.read(8)
    stream.seek(0)
    if nesting > _MAX_NESTING:
        raise InputError(f"{source} holds archives within archives; unpack it")
    if magic.startswith(b"PAR1"):
        return _read_parquet(stream, source)
    if magic.startswith(b"ARROW1"):
        return _read_feather(stream, source)
    if magic.startswith(b"\x1f\x8b"):
        return _read(_gunzip(stream, source), source, nesting + 1)
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        return _read_workbook(stream, source)
    if magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        with zipfile.ZipFile(stream) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()), source, "unpacked")
            if _WORKBOOK_PARTS & set(archive.namelist()):
                return _read_workbook(stream, source)
            return _read(io.BytesIO(archive.read(_only_table(archive, source))), source, nesting + 1)
    return _read_text(as_utf8(stream.read(), source), source)


def _read_text(content: bytes, source: str) -> Cells:
    if not content or content.isspace():
        raise InputError(f"{source} is empty; download or export it again")
    if b"\0" in content[:4096]:
        raise not_text(source)
    if re.match(rb"\s*<(!doctype|html|\?xml)", content[:100], re.I):
        raise InputError(f"{source} is a web page or XML, not a table; download or export it again")
    return read_json(content, source) if _JSON_START.match(content) else read_delimited(content, source)


def _gunzip(stream: IO[bytes], source: str) -> IO[bytes]:
    with gzip.open(stream) as unpacked:
        # gzip's own record of the size wraps at 4 GiB, so the size is counted, keeping nothing.
        while unpacked.read(2**22):
            check_bytes(unpacked.tell(), source, "unpacked")
        unpacked.seek(0)
        return io.BytesIO(unpacked.read())


def _only_table(archive: zipfile.ZipFile, source: str) -> str:
    paths = [PurePosixPath(member.filename) for member in archive.infolist() if not member.is_dir()]
    paths = [path for path in paths if not path.name.startswith(".")]
    tables = [p for p in paths if p.suffix.lower() in TABLE_SUFFIXES and p.stem.lower() != "readme"] or paths
    if len(tables) != 1:
        raise InputError(f"{source} holds {len(tables)} tables, not one; unpack it and name the folder")
    return next(name for name in archive.namelist() if PurePosixPath(name) == tables[0])


def _read_workbook(stream: IO[bytes], source: str) -> Cells:
    from python_calamine import CalamineError, CalamineWorkbook

    stream.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names]
    except CalamineError as error:
        raise InputError(
            f"{source} cannot be opened as a workbook ({error}); save it again as xlsx"
        ) from None
    tables = [sheet for sheet in sheets if sheet.height > _NOTES_ROWS and sheet.width > 2]
    tables = tables or [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets[:1]
    if len(tables) != 1:
        names = ", ".join(repr(sheet.name) for sheet in tables)
        raise InputError(f"{source} has tables on {len(tables)} sheets ({names}); save one sheet per file")
    check_size(tables[0].height, tables[0].width, source)
    return cells_from_grid(tables[0].to_python(skip_empty_area=False, preserve_errors=True), source)


def _read_parquet(stream: IO[bytes], source: str) -> Cells:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(stream, page_checksum_verification=True)
    check_size(file.metadata.num_rows, file.metadata.num_columns, source)
    return _typed_cells(file.read(), source)


def _read_feather(stream: IO[bytes], source: str) -> Cells:
    file = pa.ipc.open_file(stream)
    batches, rows = [], 0
    for number in range(file.num_record_batches):
        batches.append(file.get_batch(number))
        rows += batches[-1].num_rows
        check_size(rows, len(file.schema), source)
    table = pa.Table.from_batches(batches, file.schema)
    table.validate(full=True)
    return _typed_cells(table, source)


def _typed_cells(table: pa.Table, source: str) -> Cells:
    # pandas stores an index that counts evenly as a description, not as a column.
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] not in (None, *table.column_names):
            values = np.arange(index["start"], index["stop"], index["step"])
            if len(values) == table.num_rows:
                table = table.append_column(str(index["name"]), [values])
    names = ["" if name.startswith("__index_level_") else name.strip() for name in table.column_names]
    order = sorted(range(len(names)), key=lambda at: bool(names[at]))
    columns = [_plain(table.column(at)) for at in order]
    return Cells(source, [names[at] for at in order], columns, np.arange(table.num_rows) + 1, typed=True)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_decimal(column.type):
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_string_view(column.type) or is_text(column):
        return column.cast(pa.large_string())
    return column
