"""A SQLAlchemy dialect under which Dagster's SQLite storage reuses connections and compiled statements.

Dagster builds a new engine for each query, about 900 a cell, which would cost more than the cell's training.
"""

import os
import sqlite3
import threading
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, event
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.util import LRUCache

from cvn_assets.runtime.own_process import FOLDER_VARIABLE
from cvn_assets.store.sqlite_files import is_damage, mark_suspect

# Each run has a database of its own, so old ones must be let go.
_MOST_IDLE = 6


class _Reusable(sqlite3.Connection):
    path: str
    identity: tuple[int, int]
    announced_changes = 0


class ReusingSQLite(SQLiteDialect_pysqlite):
    supports_statement_cache = True

    _statements: LRUCache[Any, Any] = LRUCache(500)
    _idle: list[_Reusable] = []  # noqa: RUF012
    _idle_lock = threading.Lock()

    # A compiled statement is cached under its dialect, so all instances must count as one.
    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __hash__(self) -> int:
        return hash(type(self))

    @classmethod
    def engine_created(cls, engine: Engine) -> None:
        engine.update_execution_options(compiled_cache=cls._statements)

    def get_default_isolation_level(self, connection: Any) -> Any:
        return "SERIALIZABLE"  # SQLite's default, which each new engine would ask for.

    def connect(self, path: str, **options: Any) -> Any:
        if not (_is_dagsters(path) and Path(path).exists()):
            return super().connect(path, **options)
        # A connection serves neither a forked process nor a file that was rebuilt under the same name.
        identity = os.getpid(), Path(path).stat().st_ino
        with self._idle_lock:
            for connection in self._idle:
                if (connection.path, connection.identity) == (path, identity):
                    self._idle.remove(connection)
                    return connection
        connection = sqlite3.connect(path, factory=_Reusable, timeout=30, check_same_thread=False)
        connection.path, connection.identity = path, identity
        # With a write-ahead log this cannot corrupt. A power cut may lose the last events, which are redone.
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    def do_close(self, connection: Any) -> None:
        if not isinstance(connection, _Reusable) or connection.in_transaction:
            connection.close()
            return
        if connection.total_changes != connection.announced_changes:
            # The UI follows a run by watching this file, which an open connection's writes do not touch.
            os.utime(connection.path)
            connection.announced_changes = connection.total_changes
        with self._idle_lock:
            self._idle.append(connection)
            if len(self._idle) > _MOST_IDLE:
                self._idle.pop(0).close()


@event.listens_for(ReusingSQLite, "handle_error")
def _note_damage(context: ExceptionContext) -> None:
    """Damage deep inside a large file shows only when a query meets it."""
    path = context.engine and context.engine.url.database
    if path and _is_dagsters(path) and is_damage(context.original_exception):
        mark_suspect(Path(path))


def _is_dagsters(path: str) -> bool:
    return path.startswith(os.environ.get(FOLDER_VARIABLE, "\0") + os.sep)
