"""A home may share a folder with a user's files, and must harm none of them."""

import os
import sqlite3
from contextlib import closing

import pytest

from cvn_assets.cli.init import init
from cvn_assets.errors import InputError
from cvn_assets.files import replacing
from cvn_assets.pipeline.placement import home_for_study
from cvn_assets.store.database import replace_results
from cvn_assets.store.home import Home

COLUMNS = {"crypto": str, "fold": int, "variant": str, "calibration": str, "fingerprint": str}
ROW = {"crypto": "A", "fold": 1, "variant": "none", "calibration": "none", "fingerprint": "f"}


def opened(root):
    return home_for_study(root, None, None, None)


def query(home, statement):
    with closing(sqlite3.connect(home.results_database)) as database, database:
        return database.execute(statement).fetchall()


def test_a_new_home_is_refused_over_any_name_that_a_study_writes(finished_once, tmp_path):
    for name in {path.name for path in finished_once.home.iterdir()}:
        theirs = tmp_path / f"with {name}" / name
        theirs.parent.mkdir()
        theirs.write_text("mine")

        with pytest.raises(InputError, match=name):
            opened(theirs.parent)

        assert [(path, path.read_text()) for path in theirs.parent.iterdir()] == [(theirs, "mine")]


@pytest.mark.parametrize("name", ["report.html", "gate_decision.json", "finetune_results.csv"])
def test_a_file_put_there_later_is_refused(tmp_path, name):
    opened(tmp_path)
    (tmp_path / name).write_text("mine")

    with pytest.raises(InputError, match=f"did not write .*{name}"):
        opened(tmp_path)


@pytest.mark.parametrize("name", ["home.json", "settings.toml", "report.html", "results.db", "dagster"])
@pytest.mark.parametrize("is_new", [True, False])
def test_a_dangling_link_is_a_users_file(tmp_path, name, is_new):
    if not is_new:
        opened(tmp_path).stamp.with_name(name).unlink(missing_ok=True)
    (tmp_path / name).symlink_to("unmounted")

    with pytest.raises(InputError, match=name):
        opened(tmp_path)

    assert (tmp_path / name).is_symlink()


def test_init_leaves_a_dangling_link(tmp_path):
    (tmp_path / "cvn.toml").symlink_to("unmounted")

    with pytest.raises(InputError, match="already exists"):
        init(tmp_path / "cvn.toml")

    assert (tmp_path / "cvn.toml").is_symlink()


@pytest.mark.parametrize("table", ["trades", "finetune_results"])
def test_a_users_database_is_not_written_to(tmp_path, table):
    home = opened(tmp_path)
    query(home, f"create table {table} as select 'BTC' as crypto")
    before = home.results_database.read_bytes()

    with pytest.raises(InputError, match="did not write"):
        replace_results(home, COLUMNS, [ROW])

    assert home.results_database.read_bytes() == before


def test_an_older_results_table_gains_columns_and_keeps_a_users_view(tmp_path):
    home = opened(tmp_path)
    replace_results(home, COLUMNS, [ROW])
    query(home, "create view mine as select crypto from finetune_results")

    replace_results(home, COLUMNS | {"new": float}, [ROW | {"new": 0.5}])

    assert query(home, "select new, mine.crypto from finetune_results, mine") == [(0.5, "A")]


def test_only_our_own_scratch_files_are_swept(tmp_path):
    home, theirs = opened(tmp_path), tmp_path / ".download.partial"
    with replacing(tmp_path / "written") as ours:
        ours.touch()
    for path in (ours, theirs):
        path.touch()
        os.utime(path, (0, 0))

    home.remove_abandoned_writes()

    assert (ours.exists(), theirs.exists()) == (False, True)


def test_a_finished_home_opens_again(finished):
    assert opened(finished.home) == Home(finished.home)
