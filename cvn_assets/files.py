"""Writing files safely: all or nothing, and with no formula for a spreadsheet to run."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

PARTIAL_SUFFIX = ".partial"
_FORMULA_START = re.compile(r"^(?=\s*[=+\-@])")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Replace `path` with `content`. `durable=False` skips the flush, for files that carry a checksum."""
    with replacing(path) as scratch, scratch.open("wb") as stream:
        stream.write(content)
        if durable:
            stream.flush()
            os.fsync(stream.fileno())


def spreadsheet_csv(frame: "pd.DataFrame") -> str:
    """`frame` without its index. Text that would open as a formula gets a leading apostrophe."""

    def as_text(value: object) -> object:
        return _FORMULA_START.sub("'", value) if isinstance(value, str) else value

    safe = frame.copy(deep=False)
    for name, column in frame.items():
        if column.dtype.kind == "O":
            safe[name] = column.map(as_text)
    return safe.rename(columns=as_text).to_csv(index=False, lineterminator="\n")
