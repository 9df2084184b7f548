"""Telling a damaged SQLite file from a sound one, and setting it aside.

Only SQLite may open these files: closing any other handle on one drops the whole process's locks on it.
"""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from cvn_assets.errors import StorageError
from cvn_assets.events import log_event

SUSPECT = "-suspect"
"""Ends the name of an empty file beside a database in which a query met damage."""
_LARGEST_READ_WHOLE = 32 * 2**20
_PARTS = ("", "-wal", "-shm", "-journal")
_BUSY_SECONDS = 30


def is_damage(error: BaseException | None) -> bool:
    """As against a busy database, a full disk or a missing right, which no rebuilding mends."""
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def tables_of(path: Path) -> set[str] | None:
    """None if the file is too damaged to say."""
    # SQLite would delete the write-ahead log of an empty file.
    if not _size(path):
        return set()
    with _until_damage(path) as database:
        return {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    return None


def is_sound(path: Path) -> bool:
    """A small or suspect file is read whole. A large one need only be as long as it claims to be."""
    suspicion = _beside(path, SUSPECT)
    with _until_damage(path) as database:
        # Within one read, no other process can empty the write-ahead log of pages that the file lacks.
        database.execute("BEGIN")
        [(claimed,)] = database.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        )
        is_long_enough = claimed <= _size(_beside(path, "-wal")) + _size(path)
        if claimed > _LARGEST_READ_WHOLE and is_long_enough and not suspicion.exists():
            return True
        if database.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]:
            suspicion.unlink(missing_ok=True)
            return True
    return False


def mark_suspect(path: Path) -> None:
    _beside(path, SUSPECT).touch()


def set_aside(path: Path, folder: Path) -> None:
    """Move what there is of the file into `cvn-kept` in `folder`, with a note.

    SQLite notices the move, so a process that still has the file open cannot harm its successor.
    """
    _beside(path, SUSPECT).unlink(missing_ok=True)
    if not any(_beside(path, ending).exists() for ending in _PARTS):
        return
    kept = folder / "cvn-kept" / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}" / path.name
    kept.parent.mkdir(parents=True)
    for ending in _PARTS:
        with suppress(FileNotFoundError):
            _beside(path, ending).rename(_beside(kept, ending))
    log_event("damaged_database_rebuilt", level=logging.WARNING, file=path, kept=kept)


@contextmanager
def _until_damage(path: Path) -> Iterator[sqlite3.Connection]:
    """Damage ends the block quietly. Any other failure is an error."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", _BUSY_SECONDS, uri=True)) as database:
            yield database
    except UnicodeDecodeError:
        pass  # SQLite's complaint quoted the junk.
    except sqlite3.Error as error:
        if not is_damage(error):
            raise StorageError(f"the database {path} failed: {error}") from None


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
