"""Making the SQLite files of a home's Dagster instance, and making damaged ones again."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg

from cvn_assets.files import in_the_way, replacing
from cvn_assets.store.sqlite_files import SUSPECT, is_sound, set_aside, tables_of

CHECKED = "ready"
"""An empty file whose time is that of the last check. Without it, every run's database is checked."""
_INDEX = "history/runs/index.db"
_MAIN_TABLES = {"history/runs.db": "runs", _INDEX: "event_logs", "schedules/schedules.db": "job_ticks"}
# Dagster makes this table last.
_VERSION_TABLE = "alembic_version"


def mend_shared_databases(folder: Path) -> None:
    """The three files that all runs use. Call with the instance's lock held."""
    for name in _MAIN_TABLES:
        _mend(folder, folder / name, name)


def mend_run_databases(folder: Path, instance: dg.DagsterInstance) -> None:
    """Each run's file of events, if it has changed or failed a query since the last check."""
    stamp, index = folder / CHECKED, folder / _INDEX
    checked = stamp.stat().st_mtime_ns if stamp.exists() else 0
    with replacing(stamp) as next_stamp:
        next_stamp.touch()
        for name in _changed_since(index.parent, checked) - {index.name}:
            path = index.with_name(name)
            tables = tables_of(path)
            # An unfinished run may be making its file right now. If not, Dagster completes it on first use.
            if _is_complete(tables, _INDEX) or (
                (run := instance.get_run_by_id(path.stem)) and (run.is_finished or tables is None)
            ):
                _mend(folder, path, _INDEX)


def _mend(folder: Path, path: Path, kind: str) -> None:
    is_complete = _is_complete(tables := tables_of(path), kind)
    if is_complete and is_sound(path):
        return
    content, own_tables = _blanks()[kind]
    if tables and not is_complete and not tables <= own_tables:
        raise in_the_way(path)
    with replacing(path) as scratch:
        scratch.write_bytes(content)
        set_aside(path, folder)


@cache
def _blanks() -> dict[str, tuple[bytes, set[str]]]:
    """New databases and their tables. They are made elsewhere, so that no process meets a half-made one."""
    with TemporaryDirectory() as scratch:
        Path(scratch, "dagster.yaml").touch()
        dg.DagsterInstance.from_config(scratch).dispose()
        paths = {name: Path(scratch, name) for name in _MAIN_TABLES}
        return {name: (path.read_bytes(), tables_of(path) or set()) for name, path in paths.items()}


def _is_complete(tables: set[str] | None, kind: str) -> bool:
    return {_MAIN_TABLES[kind], _VERSION_TABLE} <= (tables or set())


def _changed_since(folder: Path, nanoseconds: int) -> set[str]:
    changed = set()
    for entry in os.scandir(folder):
        with suppress(FileNotFoundError):
            if entry.name.endswith((".db", SUSPECT)) and entry.stat().st_ctime_ns >= nanoseconds:
                changed.add(entry.name.removesuffix(SUSPECT))
    return changed
