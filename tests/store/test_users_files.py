"""A home may share a folder with a user's files, and must harm none of them."""

import os
import sqlite3
from contextlib import closing

import pytest

from cvn_assets.cli.init import init
from cvn_assets.errors import InputError
from cvn_assets.files import replacing
from cvn_assets.pipeline.placement import open_home
from cvn_assets.runtime.instance import open_instance
from cvn_assets.store.artefact import Artefact
from cvn_assets.store.database import replace_results
from cvn_assets.store.home import Home

COLUMNS = {"crypto": str, "fold": int, "variant": str, "calibration": str, "fingerprint": str}
ROW = {"crypto": "A", "fold": 1, "variant": "none", "calibration": "none", "fingerprint": "f"}


def opened(root):
    return open_home(root, None, None, None)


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


@pytest.mark.parametrize("name", ["assets.py", "dagster.yaml", "history/runs.db"])
def test_a_dagster_folder_put_there_later_is_refused(tmp_path, name):
    home, theirs = opened(tmp_path), tmp_path / "dagster" / name
    theirs.parent.mkdir(parents=True)
    theirs.write_text("mine")

    with pytest.raises(InputError, match="did not write"):
        open_instance(home)

    assert theirs.read_text() == "mine"


def test_a_half_made_instance_is_made_again_around_a_users_file(tmp_path):
    open_instance(opened(tmp_path / "whole")).dispose()
    home, folder = opened(tmp_path), tmp_path / "dagster"
    (folder / "history").mkdir(parents=True)
    (tmp_path / "whole" / "dagster" / "dagster.yaml").rename(folder / "dagster.yaml")
    (folder / "history" / "runs.db").write_text("half")
    (folder / "notes.txt").write_text("mine")

    with open_instance(home) as instance:
        assert instance.get_runs() == []

    assert (folder / "notes.txt").read_text() == "mine"


def test_an_edit_of_the_instances_settings_is_kept(tmp_path):
    home = opened(tmp_path)
    open_instance(home, 1).dispose()
    open_instance(home, 2).dispose()
    (tmp_path / "dagster" / "dagster.yaml").write_text("# mine")

    open_instance(home).dispose()

    assert [path.read_text() for path in tmp_path.glob("dagster/cvn-kept/*")] == ["# mine"]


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


def test_an_artefact_never_takes_a_users_name(tmp_path):
    (tmp_path / "report.html").write_text("mine")

    with pytest.raises(InputError, match="did not write"):
        Artefact(tmp_path / "report.html", "a").write(b"ours")

    assert (tmp_path / "report.html").read_text() == "mine"


def test_only_an_edited_artefact_is_kept(tmp_path):
    path = tmp_path / "report.html"
    Artefact(path, "a").write(b"first")
    Artefact(path, "b").write(b"second")
    path.write_text("mine")

    Artefact(path, "b").write(b"second")

    assert [copy.read_text() for copy in tmp_path.glob("cvn-kept/*")] == ["mine"]


def test_a_first_write_that_was_cut_short_is_still_ours(tmp_path, monkeypatch):
    stored = Artefact(opened(tmp_path).root / "report.html", "a")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("cvn_assets.store.artefact.Record.model_dump_json", lambda _: 1 / 0)
        stored.write(b"ours")
    assert stored.path.exists()

    opened(tmp_path)
    stored.write(b"ours")

    assert stored.is_current()


def test_a_users_model_outlives_the_studys_own(finished):
    folders = [finished.home / "cells" / "AAA" / fold / "models" for fold in "12"]
    for folder in folders:
        (folder / "mine.cvn").write_text("mine")
    finished.spoil("AAA", 1)
    finished.configure("trading.cost_bps = 3")

    finished.run(exits=1)

    assert [(folder / "mine.cvn").read_text() for folder in folders] == ["mine", "mine"]
    assert [path.name for path in folders[0].glob("*.cvn")] == ["mine.cvn"]
