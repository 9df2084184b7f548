"""A study in a bucket of a real MinIO server."""

import json
import os
import shutil
import sys
import threading
from contextlib import chdir
from datetime import UTC, datetime
from unittest import mock

import pytest

from cvn_assets.cli.main import main
from cvn_assets.errors import InputError, StaleError, StorageError
from cvn_assets.pipeline.adopting import adopt, as_adopted
from cvn_assets.pipeline.handover import offering, receiving
from cvn_assets.pipeline.preparing import prepare
from cvn_assets.pipeline.publishing import mark_report, publish_study
from cvn_assets.pipeline.study import Study
from cvn_assets.pipeline.what_if import what_if
from cvn_assets.store.artefacts import Output, Store
from cvn_assets.store.batch_lock import between_batches, sole_batch
from cvn_assets.store.bucket import patiently
from cvn_assets.store.history import Manifest, add_study, list_studies
from cvn_assets.store.home import Cell, Home
from cvn_assets.store.leases import leased, leases
from cvn_assets.store.opening import open_home, open_used_home
from tests.small_study import SmallStudy, free_port

CELL = Cell("AAA", 1)


@pytest.fixture
def command(capsys, monkeypatch):
    """Run `cvn` in this process, and return what it printed."""

    def run(*arguments, exits=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["cvn", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert (stop.value.code or 0) == exits, printed.err
        return printed.err if exits else printed.out

    return run


def finish(home, name, year):
    files = {
        "report.html": home.store.put(name, Output({"report.html": name.encode()})).objects["report.html"]
    }
    when = datetime(year, 1, 1, tzinfo=UTC)
    add_study(
        home, Manifest(study=name, finished=when, decision="LOCK", summary="", settings={}, files=files)
    )


def names(home):
    return [manifest.study for manifest in list_studies(home)]


def shown(home):
    paths = [*home.glob("*.*"), *home.glob("cells/**/*.*")]
    return {
        str(path.relative_to(home)): path.read_bytes()
        for path in paths
        if path.name not in ("results.db", "settings.toml") and not path.name.startswith(".")
    }


def test_a_used_home_moves_into_a_bucket_and_an_empty_one_takes_its_place(
    finished, bucket, command, tmp_path_factory, monkeypatch
):
    old, new = finished.home, tmp_path_factory.mktemp("replacement") / "some" / "home"
    with monkeypatch.context() as without_bucket:
        without_bucket.delenv("CVN_STORE_URL")
        command("lock", "--force", "--home", old)
        before = command("history", "--json", "--home", old)

    assert command("history", "--json", "--home", old) == before
    old.rename(gone := tmp_path_factory.mktemp("gone") / "home")

    assert command("history", "--json", "--home", new) == before.replace(str(old), str(new))
    assert shown(new) == shown(gone)
    assert {"ftf_baseline.json", "report.html", "cells/AAA/1/models/standard.cvn"} <= shown(new).keys()

    stored = bucket.listing("store/records/")
    SmallStudy(tmp_path_factory.mktemp("elsewhere")).run("--home", new)
    # Only the report is written, as the command that it gives names the bucket.
    assert len(bucket.listing("store/records/").items() - stored.items()) == 1
    assert f"CVN_STORE_URL={bucket} cvn run" in (new / "report.html").read_text()

    command("rollback", "--home", tmp_path_factory.mktemp("third"))
    assert "nothing to roll back" in command("rollback", "--home", new, exits=1)
    assert json.loads((new / "ftf_baseline.json").read_text())["current"] is None


def offline(root):
    with mock.patch.dict(os.environ, CVN_STORE_URL=""):
        return open_home(root)


def test_a_home_can_leave_the_bucket_and_come_back_and_the_histories_are_merged_by_date(bucket, tmp_path):
    finish(offline(tmp_path / "own"), "a", 2021)
    other = open_home(tmp_path / "other")
    assert names(open_home(tmp_path / "own")) == names(other) == ["a"]
    finish(other, "b", 2022)
    finish(offline(tmp_path / "own"), "c", 2023)
    finish(other, "d", 2024)

    assert names(open_home(tmp_path / "own")) == names(other) == list("dcba")
    assert names(offline(tmp_path / "own")) == list("dcba")
    assert [other.store.find(name).read() for name in "ac"] == [b"a", b"c"]


def test_another_projects_home_is_not_mixed_into_the_bucket(bucket, command, tmp_path):
    finish(open_home(tmp_path / "ours"), "ours", 2021)
    finish(offline(tmp_path / "theirs"), "theirs", 2022)
    whole = bucket.listing("")

    assert "holds another study" in command("prune", "--home", tmp_path / "theirs", exits=2)

    assert bucket.listing("") == whole
    assert names(offline(tmp_path / "theirs")) == ["theirs"]


def test_a_notice_on_the_report_comes_and_goes_in_every_home(finished, bucket, tmp_path_factory):
    study, other = Study(open_home(finished.home)), tmp_path_factory.mktemp("other")

    def is_marked():
        return "A cell is due." in (open_used_home(other).root / "report.html").read_text()

    assert not is_marked()
    mark_report(study, "A cell is due.")
    assert is_marked()
    study.make("report")
    publish_study(study)
    assert not is_marked()


def test_prune_frees_the_bucket_and_no_cache_brings_a_study_back(bucket, command, tmp_path):
    first, second = open_home(tmp_path / "first"), open_home(tmp_path / "second")
    finish(first, "old", 2021)
    finish(first, "new", 2022)
    bucket.put("store/objects/my/notes.txt", b"a user's own")
    assert second.store.find("old") and names(second) == ["new", "old"]
    whole = bucket.listing("")

    assert "Would remove old" in command("prune", "--dry-run", "--home", first.root)
    assert bucket.listing("") == whole
    assert "Removed old" in command("prune", "--home", first.root)

    assert len(whole.keys() - bucket.listing("").keys()) == 3  # Its manifest, its record and its one file.
    assert names(open_home(second.root)) == names(first.local) == ["new"]
    assert second.store.find("old") is None
    assert second.store.find("new").read() == b"new"
    assert len(list(first.store.objects())) == 1


@pytest.mark.parametrize("damage", [None, b"other bytes"])
def test_a_file_that_is_lost_or_damaged_in_the_bucket_becomes_due_for_all(bucket, tmp_path, damage):
    maker, reader = (open_home(tmp_path / name).store for name in ("maker", "reader"))
    made = maker.put("a", Output({"work.bin": b"whole"}))
    made.path().unlink()
    assert made.read() == b"whole"
    seen, key = reader.last_change, maker.mirror.key(made.path())

    bucket.put(key, damage) if damage else bucket.delete(key)

    assert reader.find("a") is None
    assert maker.find("a") is None
    assert reader.last_change != seen
    maker.put("a", Output({"work.bin": b"whole"}))
    assert reader.find("a").read() == b"whole"


def test_an_outage_is_no_verdict_and_no_missing_work_and_a_run_waits_for_its_end(
    fresh, bucket, minio, monkeypatch
):
    with chdir(fresh.folder):
        study = adopt(open_home(fresh.home), None, None, None)
    fold, put = study.make("captured_fold", CELL).artefact, Store.put
    check = study.stages_in("cell")[1].name

    def put_in_an_outage(*arguments):
        with minio.stopped():
            with pytest.raises(StorageError, match="does not answer"):
                study.refreshed().status("captured_fold", CELL)
            return put(*arguments)

    with monkeypatch.context() as patch, pytest.raises(StorageError, match="does not answer"):
        patch.setattr(Store, "put", put_in_an_outage)
        study.make(check, CELL)
    assert study.refreshed().status(check, CELL).state == "due"

    minio.stop()
    restart = threading.Timer(2, minio.start)
    restart.start()
    with patiently():
        assert study.refreshed().require("captured_fold", CELL).digest == fold.digest
    restart.join()


def test_a_worker_is_given_the_rows_or_why_there_are_none(fresh, bucket, tmp_path_factory):
    fresh.fold_file("BBB", 1).write_bytes(b"no table")
    with chdir(fresh.folder):
        study = adopt(open_home(fresh.home), None, None, None)
    worker, broken = open_home(tmp_path_factory.mktemp("worker")), Cell("BBB", 1)
    handovers = {cell: prepare(study, cell, on_last_capture=False) for cell in (CELL, broken)}
    failure = study.refreshed().status("captured_fold", broken).failure
    (fresh.folder / "folds").rename(away := fresh.folder / "away")

    with offering(study.home, "run", handovers[CELL]), receiving(worker, "run"):
        assert as_adopted(worker).make("captured_fold", CELL).reused
        assert as_adopted(worker).source.cells == study.source.cells
    with offering(study.home, "run", handovers[broken]), receiving(worker, "run"):
        with pytest.raises(InputError) as refusal:
            as_adopted(worker).make("captured_fold", broken)
        assert str(refusal.value) == failure.message
        assert as_adopted(worker).status("captured_fold", broken).failure == failure
    with pytest.raises(StaleError, match="same CVN_STORE_URL"), receiving(worker, "run"):
        pass

    away.rename(fresh.folder / "folds")
    assert study.refreshed().status("captured_fold", broken).failure == failure


def test_a_worker_learns_of_a_mistake_in_the_settings_file_and_never_writes_settings(fresh, bucket, tmp_path):
    study = adopt(open_home(fresh.home), fresh.folder / "cvn.toml", None, None)
    worker, stored = open_home(tmp_path / "worker"), bucket.get("settings.toml")

    with offering(study.home, "run", prepare(study, None, on_last_capture=False)), receiving(worker, "run"):
        assert adopt(worker, None, None, None).settings == study.settings
    fresh.configure("trees.max_dept = 3")
    handover = prepare(study, None, on_last_capture=False)

    refusal = pytest.raises(InputError, match="max_dept")
    with offering(study.home, "run", handover), receiving(worker, "run"), refusal:
        adopt(worker, None, None, None)
    assert bucket.get("settings.toml") == stored


def test_a_worker_can_examine_the_last_capture_of_a_file_that_has_changed(finished, bucket, tmp_path_factory):
    home, worker = open_home(finished.home), open_home(tmp_path_factory.mktemp("worker"))
    captured = Study(home).require("captured_fold", CELL)
    finished.spoil(*CELL)
    handover = prepare(Study(home), CELL, on_last_capture=True)
    shutil.rmtree(finished.folder / "folds")

    with offering(home, "run", handover), receiving(worker, "run"):
        trial = what_if(as_adopted(worker), CELL, {}, on_last_capture=True)

    assert trial.require("captured_fold", CELL).read() == captured.read()


def test_locks_and_leases_reach_other_homes_of_the_study(bucket, postgres, tmp_path):
    os.environ["CVN_DATABASE_URL"] = url = postgres.new_database()
    here, there = open_home(tmp_path / "here"), open_home(tmp_path / "there")

    def states():
        return {one.work_id: (one.is_held, one.is_broken) for one in leases(there, "runs")}

    with sole_batch(here), leased(here, "runs", "ended"), between_batches(there) as is_free:
        assert not is_free
        assert states() == {"ended": (True, False)}
    with leased(here, "runs", "lost"), between_batches(there) as is_free:
        assert is_free
        holders = "from pg_stat_activity where datname = current_database() and query like 'INSERT%'"
        postgres.query(url, f"select pg_terminate_backend(pid, 10000) {holders}")
        assert states() == {"ended": (False, False), "lost": (False, True)}


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"CVN_STORE_URL": "s3://me:s3cret@bucket/study"}, "must look like s3://bucket/prefix"),
        ({"CVN_STORE_URL": "http://127.0.0.1/bucket"}, "must look like s3://bucket/prefix"),
        ({"CVN_STORE_URL": "s3://bucket/a/../b"}, "must look like s3://bucket/prefix"),
        ({"CVN_STORE_URL": "s3://not-there"}, "does not exist; create it"),
        ({"AWS_SECRET_ACCESS_KEY": "wrong-s3cret"}, "the secret key is wrong"),
        ({"AWS_ACCESS_KEY_ID": "wrong-s3cret"}, "does not know the access key"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "there are no credentials"),
        ({"AWS_ENDPOINT_URL": "me:s3cret@127.0.0.1"}, "AWS_ENDPOINT_URL or another"),
        ({"AWS_ENDPOINT_URL": "http://127.0.0.1:{port}"}, "does not answer"),
        ({}, "needs the `s3` extra"),
    ],
)
def test_a_bucket_that_cannot_be_used_is_one_line_without_secrets(
    bucket, command, tmp_path, monkeypatch, variables, cause
):
    os.environ.update({name: value.format(port=free_port()) for name, value in variables.items()})
    if not variables:
        monkeypatch.setitem(sys.modules, "boto3", None)
    is_setting = any(words in cause for words in ("must look", "credentials", "another", "extra"))

    said = command("run", "--home", tmp_path / "home", exits=2 if is_setting else 1)

    assert cause in said
    assert said.count("\n") == 1
    assert "s3cret" not in said
    assert not list(Home(tmp_path / "home").store.objects())
