"""How large a table may be. Each limit is checked before the work that it guards."""

from typing import Literal

from cvn_assets.errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 1_000_000_000
GIB = 2**30
MAX_FILE_BYTES = 8 * GIB
MAX_UNPACKED_BYTES = 2 * GIB
MAX_JSON_BYTES = GIB // 2
"""Parsed, JSON takes about ten times its size."""


def check_size(rows: int, columns: int, source: object) -> None:
    """Refuse a table that is past the stated limits."""
    for count, limit, unit, fix in (
        (rows, MAX_ROWS, "rows", "use a shorter period or longer bars"),
        (columns, MAX_COLUMNS, "columns", "keep fewer columns"),
        (rows * columns, MAX_CELLS, "cells", "keep fewer rows or columns"),
    ):
        if count > limit:
            raise InputError(f"{source} has {count:,} {unit}, over the limit of {limit:,}; {fix}")


def check_bytes(size: int, source: object, kind: Literal["file", "unpacked", "json"]) -> None:
    limit, verb = {
        "file": (MAX_FILE_BYTES, "holds"),
        "unpacked": (MAX_UNPACKED_BYTES, "unpacks to"),
        "json": (MAX_JSON_BYTES, "is JSON of"),
    }[kind]
    if size > limit:
        raise InputError(
            f"{source} {verb} more than the limit of {limit / GIB:g} GiB; split it, or save it as parquet"
        )
