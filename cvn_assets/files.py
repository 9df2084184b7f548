"""Writing files safely: all or nothing, never over a user's own, and with no formula to run."""

import hashlib
import logging
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cvn_assets.errors import InputError
from cvn_assets.events import log_event

if TYPE_CHECKING:
    import pandas as pd

PARTIAL_SUFFIX = ".partial"
SCRATCH_FILES = f".{'[0-9a-f]' * 32}{PARTIAL_SUFFIX}"
"""A glob of the names that `replacing` makes, and of no download that a user has under way."""
_FORMULA_START = re.compile(r"^(?=\s*[=+\-@])")


def output_path(path: Path | str, kind: str, is_ours: Callable[[Path], bool]) -> Path:
    """Where to write a file that the user named. Call it before any long work.

    A file that is already there may be replaced only if `is_ours` knows it for earlier output of this
    `kind`, such as "model". A link is followed, so that writing keeps the link.
    """
    target = Path(os.path.realpath(Path(path).expanduser()))
    if os.path.lexists(target) and not (target.is_file() and is_ours(target)):
        raise InputError(
            f"{path} exists and is not a {kind} that cvn wrote, so it is left alone; "
            "choose another name, or move it away"
        )
    return target


def in_the_way(path: Path) -> InputError:
    """The refusal for something of the user's under a name that a home needs."""
    return InputError(
        f"cvn did not write {path}, which would be overwritten; move it away, or give --home a new folder"
    )


def keep_copy(path: Path) -> None:
    """Call before replacing a file of ours that has changed: an edit looks the same as damage."""
    if content := path.read_bytes():
        copy = path.parent / "cvn-kept" / f"{hashlib.sha256(content).hexdigest()[:12]}-{path.name}"
        write_atomically(copy, content)
        log_event("changed_file_kept", level=logging.WARNING, file=path, copy=copy)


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
