"""A damaged SQLite file is set aside and made again, and a user's own is never written to."""

import os
import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import dagster as dg
import pytest

from cvn_assets.errors import InputError, StorageError
from cvn_assets.runtime import instance_databases
from cvn_assets.runtime.instance import open_instance
from cvn_assets.store import sqlite_files
from cvn_assets.store.database import plain_database_errors, replace_results
from cvn_assets.store.home import Home

COLUMNS = {"crypto": str, "fold": int, "variant": str, "calibration": str, "fingerprint": str}
ROW = {"crypto": "A", "fold": 1, "variant": "none", "calibration": "none", "fingerprint": "f"}
SHARED = ["history/runs.db", "history/runs/index.db", "schedules/schedules.db"]
DAMAGE = {
    "emptied": lambda content: b"",
    "halved": lambda content: content[: len(content) // 2],
    "junk": lambda content: random.Random(0).randbytes(len(content)),
    "junk at the end": lambda content: content[:-8192] + random.Random(0).randbytes(8192),
}


@dg.asset
def one():
    return dg.MaterializeResult()


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


def in_another_process(code, *arguments):
    """Opening a database's file here would drop the locks of this process's connections."""
    subprocess.run([sys.executable, "-c", code, *map(str, arguments)], check=True)


def query(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def used(home):
    """The id of a run in a history that nothing has open."""
    with open_instance(home) as instance:
        run_id = dg.materialize([one], instance=instance).run_id
    for path in home.root.glob("dagster/**/*.db"):
        query(path, "PRAGMA wal_checkpoint(TRUNCATE)")
        # A copy takes the file's place, which parts it from this process's idle connections.
        content = path.read_bytes()
        for part in path.parent.glob(f"{path.name}*"):
            part.unlink()
        path.write_bytes(content)
    return run_id


def kept(home, name):
    return [path.read_bytes() for path in home.root.glob(f"**/cvn-kept/*/{name}")]


def spoil(path, how):
    path.write_bytes(content := DAMAGE[how](path.read_bytes()))
    return content


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("name", [*SHARED, "history/runs/{}.db"])
def test_a_damaged_history_is_set_aside_and_rebuilt(home, capsys, name, how):
    run_id = used(home)
    path = home.root / "dagster" / name.format(run_id)
    content = spoil(path, how)

    with open_instance(home) as instance:
        assert (instance.get_run_by_id(run_id) is None) == (name == SHARED[0])
        assert bool(instance.all_logs(run_id)) == (name in SHARED)
        assert instance.all_instigator_state() == []
        assert dg.materialize([one], instance=instance).success
    open_instance(home).dispose()

    assert kept(home, path.name) == [content]
    assert capsys.readouterr().err.count("event=damaged_database_rebuilt") == 1


@pytest.mark.parametrize("name", SHARED[:2])
def test_an_instance_that_was_open_all_along_uses_the_rebuilt_file(home, name):
    path = home.root / "dagster" / name
    with open_instance(home) as server:
        dg.materialize([one], instance=server)
        in_another_process("import os, sys; os.truncate(sys.argv[1], 8192)", path)

        open_instance(home).dispose()
        run_id = dg.materialize([one], instance=server).run_id

    table = "runs" if name == SHARED[0] else "event_logs"
    assert query(path, f"select distinct run_id from {table}") == [(run_id,)]


def test_a_connection_to_the_old_file_cannot_harm_the_new_one(home):
    used(home)
    path = home.root / "dagster" / SHARED[0]
    with closing(sqlite3.connect(path, isolation_level=None)) as old:
        old.execute("create table late (x)")
        in_another_process("import os, sys; os.truncate(sys.argv[1], 8192)", path)
        with open_instance(home) as instance:
            run_id = dg.materialize([one], instance=instance).run_id
        old.execute("insert into late values (1)")

    assert query(path, "select run_id from runs") == [(run_id,)]
    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    assert kept(home, "runs.db-wal")[0]


def test_a_write_under_way_is_no_damage(home):
    used(home)
    with closing(sqlite3.connect(home.root / "dagster" / SHARED[0])) as writer:
        writer.execute("delete from runs")

        with open_instance(home) as instance:
            assert len(instance.get_runs()) == 1

    assert kept(home, "*") == []


def test_a_run_that_is_making_its_file_is_left_to_it(home):
    with open_instance(home) as instance:
        run = instance.add_run(dg.DagsterRun("job"))
    (home.root / "dagster" / "history" / "runs" / f"{run.run_id}.db").touch()

    open_instance(home).dispose()

    assert kept(home, "*") == []


def test_unchanged_runs_are_not_opened_again(home, monkeypatch):
    used(home)
    stamp = home.root / "dagster" / "ready"
    os.utime(stamp, (stamp.stat().st_mtime + 60,) * 2)
    opened = []
    monkeypatch.setattr(instance_databases, "is_sound", lambda path: not opened.append(path.name))

    open_instance(home).dispose()

    assert opened == ["runs.db", "index.db", "schedules.db"]


@pytest.mark.parametrize("how", ["emptied", "halved", "junk"])
def test_a_large_file_is_judged_without_reading_it(home, monkeypatch, how):
    monkeypatch.setattr(sqlite_files, "_LARGEST_READ_WHOLE", 0)
    used(home)
    content = spoil(home.root / "dagster" / SHARED[1], how)

    open_instance(home).dispose()

    assert kept(home, "index.db") == [content]


def test_damage_deep_in_a_large_file_fails_one_command_only(home, monkeypatch):
    monkeypatch.setattr(sqlite_files, "_LARGEST_READ_WHOLE", 0)
    used(home)
    path = home.root / "dagster" / SHARED[0]
    [(page,)] = query(path, "select rootpage from sqlite_master where name = 'runs'")
    with path.open("r+b") as stream:
        stream.seek((page - 1) * 4096)
        stream.write(b"junk" * 1024)

    with pytest.raises(StorageError, match="run the command again"), plain_database_errors():
        open_instance(home).get_runs()

    assert open_instance(home).get_runs() == []


@pytest.mark.parametrize("name", SHARED)
def test_a_users_database_in_the_history_is_refused(home, name):
    used(home)
    path = home.root / "dagster" / name
    path.unlink()
    query(path, "create table trades (x)")
    before = path.read_bytes()

    with pytest.raises(InputError, match="did not write"):
        open_instance(home)

    assert path.read_bytes() == before


@pytest.mark.parametrize("how", DAMAGE)
def test_damaged_results_are_set_aside_and_rebuilt(home, capsys, how):
    replace_results(home, COLUMNS, [ROW])
    content = spoil(home.results_database, how)

    replace_results(home, COLUMNS, [ROW])
    replace_results(home, COLUMNS, [ROW])

    assert query(home.results_database, "select crypto from finetune_results") == [("A",)]
    assert kept(home, "results.db") == [content]
    assert capsys.readouterr().err.count("event=damaged_database_rebuilt") == 1


@pytest.mark.parametrize("table", ["trades", "finetune_results"])
def test_a_users_results_database_is_not_written_to(home, table):
    query(home.results_database, f"create table {table} as select 'BTC' as crypto")
    before = home.results_database.read_bytes()

    with pytest.raises(InputError, match="did not write"):
        replace_results(home, COLUMNS, [ROW])

    assert home.results_database.read_bytes() == before
