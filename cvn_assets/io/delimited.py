"""CSV and other delimited text. Arrow parses it; this module says where and by which separator."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cvn_assets.errors import InputError
from cvn_assets.io.cells import HEAD_ROWS, Cells, find_header, is_text, tidy
from cvn_assets.io.limits import check_size

# Commas also stand inside numbers and spaces inside anything, so they count for less as evidence.
_SEPARATOR_WEIGHTS = {",": 1.0, ";": 3.0, "\t": 3.0, "|": 3.0, " ": 0.01}
_SURE_DECIMAL = re.compile(r"-?(0\.\d+|\d+\.(\d{1,2}|\d{4,}))(e[-+]?\d+)?")
_HEAD_BYTES = 2**22
_BLOCK_BYTES = 2**24


def read_delimited(content: bytes, source: str) -> Cells:
    """`content` is valid UTF-8."""
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="").readlines(_HEAD_BYTES)[:HEAD_ROWS]
    texts = [line.removeprefix("\ufeff") for line in lines]
    separator, width = _find_separator(texts)
    check_size(max(content.count(b"\n"), content.count(b"\r")) - 1, width, source)

    reader = csv.reader(texts, delimiter=separator, skipinitialspace=separator != " ")
    head, lines_before = [], [0]
    for row in reader:
        head.append(row)
        lines_before.append(reader.line_num)
    names, start = find_header(head)
    if start == len(head):
        width = len(names)
        return Cells(source, names, [pa.chunked_array([], pa.string())] * width, np.arange(0))
    offset = len("".join(lines[: lines_before[start]]).encode())
    body = pa.py_buffer(content).slice(offset)

    # Numbers that are plain from the first rows on are parsed in the same pass, and never held as text.
    sample = [row for row in head[start : start + 10] if len(row) == width]
    plain = {at for row in sample for at, cell in enumerate(row) if _SURE_DECIMAL.fullmatch(cell)}
    try:
        columns, rows = _parse(body, separator, width, plain, start, source)
    except pa.ArrowInvalid:
        columns, rows = _parse(body, separator, width, set(), start, source)

    filled = max((at + 1 for at, column in enumerate(columns) if _has_values(column)), default=0)
    if any(names[width:]) or 0 < len(names) < filled:
        raise InputError(
            f"{source}, row {start + 1}: {width} values under {len(names)} column names; name every column,"
            f" and put quotes around values that hold {separator!r}"
        )
    cells = Cells(source, (names + [""] * width)[:width], columns, rows, separator)
    if b'"' in content:
        _refuse_open_quotes(cells, separator)
    cells = tidy(cells)
    if cells.empty_rows and len(cells.rows):
        cells = replace(cells, empty_rows=_without_blank_lines(cells, content, separator))
    if content.endswith(separator.encode()) and len(cells.rows) > 1 and cells.columns[-1].null_count == 1:
        _refuse_cut_off_end(cells)
    return cells


def _find_separator(lines: list[str]) -> tuple[str, int]:
    """The separator and the row width that account for most cells."""
    scores = {(",", 1): 0.0}
    for separator, weight in _SEPARATOR_WEIGHTS.items():
        rows = csv.reader((line for line in lines if line.strip()), delimiter=separator)
        try:
            widths = Counter(len(row) for row in rows)
        except csv.Error:
            continue  # A quote left open under this separator has swallowed the sample.
        for width, count in widths.items():
            if width > (4 if separator == " " else 1):
                scores[separator, width] = weight * width * count
    return max(scores, key=scores.__getitem__)


def _parse(
    body: pa.Buffer, separator: str, width: int, plain: set[int], rows_above: int, source: str
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    skipped, ragged = [], []

    def on_odd_row(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f' \t\xa0\x1a"{separator}') and not row.text.startswith(("#", "```")):
            ragged.append(row)
            return "error"
        skipped.append(row.number - 1)
        return "skip"

    types = {str(at): pa.float64() if at in plain else pa.large_string() for at in range(width)}
    try:
        table = pyarrow.csv.read_csv(
            body,
            # Arrow numbers the odd rows only when it runs on one thread.
            pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_odd_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[""]),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        fix = "it is cut off or is not data: mend or remove it"
        if row.actual_columns > width:
            fix = f"put quotes around values that hold {separator!r}"
        raise InputError(
            f"{source}, row {rows_above + row.number}: {row.actual_columns} values where other rows have"
            f" {width} ({row.text[:40]!r}); {fix}"
        ) from None
    return table.columns, np.delete(np.arange(table.num_rows + len(skipped)), skipped) + rows_above + 1


def _without_blank_lines(cells: Cells, content: bytes, separator: str) -> tuple[int, ...]:
    """Arrow reads a blank line as it reads `,,,`, but only the second is a row of the table."""
    wanted = {row for row in cells.empty_rows if row < cells.rows[-1]}
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
    records = islice(csv.reader(lines, delimiter=separator), max(wanted, default=0))
    return tuple(row for row, record in enumerate(records, 1) if record and row in wanted)


def _has_values(column: pa.ChunkedArray) -> bool:
    return not is_text(column) or bool(pc.any(pc.not_equal(pc.utf8_trim_whitespace(column), "")).as_py())


def _refuse_open_quotes(cells: Cells, separator: str) -> None:
    """A quote that is never closed makes one cell of all the rows below it."""
    for column in filter(is_text, cells.columns):
        swallowed = pc.and_(
            pc.match_substring_regex(column, r"[\r\n]"),
            pc.greater_equal(pc.count_substring(column, separator), len(cells.columns) - 1),
        )
        if (at := pc.index(swallowed, True).as_py()) >= 0:
            raise InputError(f"{cells.source}, row {cells.rows[at]}: a quote is never closed; remove it")


def _refuse_cut_off_end(cells: Cells) -> None:
    if not cells.columns[-1][-1].is_valid:
        raise InputError(
            f"{cells.source}, row {cells.rows[-1]}: the file is cut off before this row's last value;"
            " export it again, or end the line if the value is meant to be empty"
        )
