"""A failure is told once, and so is its end. The runs are real, and are made in this process."""

import os
import shutil

import dagster as dg
import pandas as pd
import pytest
from dagster._core.execution.api import create_execution_plan

from cvn_assets.defs.partitions import sync_partitions
from cvn_assets.pipeline.adopting import adopt
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.alerts import send_alerts
from cvn_assets.runtime.assembly import assemble
from cvn_assets.store.home import Cell
from cvn_assets.store.opening import open_home
from tests.market import made_up_candles
from tests.services.alert_services import DISCORD, SLACK, TELEGRAM, alert_services

STATUS = dg.DagsterRunStatus


class Watched:
    def __init__(self, study, instance, services):
        self.study, self.instance, self.services = study, instance, services
        self.home = open_home(study.home)
        self.healthy = study.fold_file("AAA", 1).read_bytes()
        self.load()

    def load(self):
        adopt(self.home, self.study.folder / "cvn.toml", None, None)
        sync_partitions(self.instance, Study(self.home).source)
        self.definitions = assemble(self.home)

    def launch(self, key="AAA|1", job="forensics_only", config=None, tags=None):
        loggers = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
        return self.definitions.resolve_job_def(job).execute_in_process(
            loggers | (config or {}), self.instance, key, raise_on_error=False, tags=tags
        )

    def record(self, status, key="AAA|1", job="full_cell", tags=None, **more):
        """A run that did nothing."""
        tags = {"dagster/partition": key, **(tags or {})}
        return self.instance.add_run(dg.DagsterRun(job, status=status, tags=tags, **more))

    def mend(self):
        self.study.fold_file("AAA", 1).write_bytes(self.healthy)

    def news(self, **options):
        self.services.messages.clear()
        self.services.services.clear()
        send_alerts(self.instance, Study(self.home), **options)
        return list(self.services.messages)


@pytest.fixture
def watched(fresh, monkeypatch):
    monkeypatch.setenv("CVN_ALERT_URLS", SLACK)
    with alert_services(monkeypatch) as services, dg.DagsterInstance.ephemeral() as instance:
        yield Watched(fresh, instance, services)


@pytest.fixture
def leaking(watched):
    """AAA fold 1 has failed F4, and that has been told."""
    watched.study.spoil("AAA", 1)
    run_id = watched.launch().run_id
    (message,) = watched.news()
    assert f"http://127.0.0.1:3000/runs/{run_id}?logs=" in message
    return watched


def test_25_cells_fail_and_clear_in_one_message_to_each_service(watched, monkeypatch):
    monkeypatch.setenv("CVN_ALERT_URLS", f"{SLACK} {DISCORD} {TELEGRAM} {watched.services.mail_url}")
    cells = [Cell(crypto, fold) for crypto in ("AAA", "BBB", "CCC", "DDD", "EEE") for fold in range(1, 6)]
    for cell in cells:
        watched.study.fold_file(*cell).write_bytes(watched.healthy)
        watched.study.spoil(*cell, column=f"leak_of_{cell.crypto}<b>")
    watched.load()

    def told_after_group(name, work):
        last = watched.record(STATUS.STARTED, tags={"cvn/group": name})
        for number, cell in enumerate(cells):
            work(cell, {"cvn/group": name})
            assert number % 12 or not watched.news()
        watched.instance.report_run_canceled(last)
        messages = watched.news()
        assert watched.services.services == ["slack", "discord", "telegram", "mail"]
        assert not watched.news()
        return messages

    def mend(cell, tags):
        watched.study.fold_file(*cell).write_bytes(watched.healthy)
        study = Study(watched.home)
        for stage in ("captured_fold", "forensic_verdict"):
            study.make(stage, cell)
        watched.record(STATUS.SUCCESS, "{}|{}".format(*cell), tags=tags)

    for text in told_after_group("a", lambda cell, tags: watched.launch("{}|{}".format(*cell), tags=tags)):
        for part in ("25 failed", "leak_of_AAA<b>", "Remove the column", "tag:cvn/group%3Da"):
            assert part in text
    for text in told_after_group("b", mend):
        assert "cvn: 25 cleared" in text
        assert "passes F1 to F6" in text


def test_a_repeat_is_not_told_but_other_data_and_a_return_are(leaking):
    leaking.launch()
    assert not leaking.news()

    leaking.study.spoil("AAA", 1, column="second_leak")
    spoilt = leaking.study.fold_file("AAA", 1).read_bytes()
    leaking.launch()
    assert ["second_leak" in message for message in leaking.news()] == [True]

    leaking.mend()
    assert not leaking.news()
    leaking.launch()
    assert not leaking.news(hold_batches=True)
    assert ["CLEARED: AAA fold 1" in message for message in leaking.news()] == [True]

    leaking.study.fold_file("AAA", 1).write_bytes(spoilt)
    assert ["FAILED: AAA fold 1" in message for message in leaking.news()] == [True]
    leaking.launch()
    assert not leaking.news()


def test_nothing_short_of_a_pass_reads_as_one(leaking):
    leaking.launch(config={"resources": {"limits": {"config": {"leak_corr_threshold": 1.0}}}})
    leaking.record(STATUS.CANCELED)
    leaking.record(STATUS.SUCCESS, job="of_the_user")
    leaking.launch("BBB|1")
    assert not leaking.news()

    leaking.mend()
    path = leaking.study.fold_file("AAA", 1)
    table = pd.read_parquet(path)
    table.assign(shifted=table.index % 7 + 1000.0 * (table["split"] != "train")).to_parquet(path)
    leaking.launch()
    (message,) = leaking.news()
    assert "FAILED: AAA fold 1, F5" in message

    leaking.mend()
    leaking.launch()
    (message,) = leaking.news()
    assert "cvn: 1 cleared" in message


def test_a_cell_that_leaves_is_not_said_to_pass_and_the_rest_is_named(leaking):
    leaking.study.fold_file("BBB", 2).write_bytes(b"cut off")
    leaking.launch("BBB|2")
    assert ["BBB fold 2, captured_fold" in message for message in leaking.news()] == [True]
    leaking.launch("BBB|2")

    folds = leaking.study.folder / "folds"
    folds.rename(folds.with_name("unmounted"))
    assert not leaking.news()
    folds.with_name("unmounted").rename(folds)
    leaking.study.fold_file("AAA", 1).unlink()

    (message,) = leaking.news()
    assert "cvn: 1 left the study, 1 still failing" in message
    assert "Still failing: BBB fold 2" in message


def test_only_a_target_that_heard_of_a_failure_hears_of_its_end(leaking, monkeypatch):
    monkeypatch.setenv("CVN_ALERT_URLS", f"{DISCORD} {SLACK}")
    leaking.mend()
    leaking.launch()
    leaking.services.banned = "CLEARED"
    assert not leaking.news()

    leaking.services.banned = "\0"
    leaking.news()

    assert leaking.services.services == ["slack"]
    assert not leaking.news()


def test_a_command_without_the_targets_leaves_the_failure_owed_to_them(watched, monkeypatch):
    watched.study.spoil("AAA", 1)
    watched.launch()
    monkeypatch.delenv("CVN_ALERT_URLS")
    assert not watched.news()

    monkeypatch.setenv("CVN_ALERT_URLS", SLACK)

    assert ["FAILED: AAA fold 1" in message for message in watched.news()] == [True]
    assert not watched.news()


def test_an_update_is_told_of_only_when_no_cell_explains_its_failure(leaking):
    leaking.record(STATUS.FAILURE, key="", job="update_study")
    assert not leaking.news()

    leaking.mend()
    leaking.launch()
    leaking.news()
    leaking.record(STATUS.FAILURE, key="", job="update_study")

    assert ["FAILED: update_study" in message for message in leaking.news()] == [True]


def test_an_undelivered_clearing_is_dropped_when_the_cell_fails_again(leaking):
    leaking.mend()
    leaking.launch()
    leaking.services.banned = "CLEARED"
    leaking.news()
    leaking.services.banned = "\0"
    leaking.study.fold_file("AAA", 1).write_bytes(b"cut off")
    leaking.launch()

    assert ["FAILED" in message for message in leaking.news()] == [True]


def test_a_lost_run_clears_only_when_all_that_it_planned_is_done(watched):
    job = watched.definitions.resolve_job_def("full_cell")
    plan = create_execution_plan(job)
    run = watched.instance.create_run_for_job(job, plan, tags={"dagster/partition": "AAA|1"})
    watched.instance.report_run_failed(run, "The process was lost.")
    assert ["The process was lost." in message for message in watched.news()] == [True]

    watched.launch()
    assert not watched.news()

    watched.launch(job="full_cell")
    assert ["CLEARED: AAA fold 1, run\nIt passes.\n" in message for message in watched.news()] == [True]


def test_odd_runs_silence_nothing(watched):
    for key in ("BTC|fold_3", "a|b|c", "|", "", "%FF|1", "x" * 5000):
        watched.record(STATUS.FAILURE, key, tags={"cvn/alerted": ":", "cvn/group": "", "cvn/batch": "&"})
    watched.record(STATUS.FAILURE, "BBB|1", run_config={"resources": {"limits": "odd"}})
    watched.record(STATUS.STARTED, "BBB|2", tags={"cvn/group": "stuck"})
    watched.instance.report_run_failed(watched.record(STATUS.STARTED, "BBB|9"), os.fsdecode(b"bad \xff name"))
    watched.instance.add_dynamic_partitions("fold", ["fold_3"])
    watched.launch("AAA|fold_3")
    watched.study.spoil("AAA", 1)
    watched.launch()

    (message,) = watched.news()
    for part in ("BTC fold fold_3", "a fold is a number", "AAA fold 1, F4"):
        assert part in message

    watched.mend()
    watched.launch()
    (message,) = watched.news()
    assert "cvn: 1 cleared\n" in message


def test_a_users_job_clears_when_the_step_that_failed_succeeds(watched):
    @dg.op(config_schema={"fails": bool})
    def export(context):
        if context.op_config["fails"]:
            raise dg.Failure("The bucket is full.")

    @dg.op
    def other():
        pass

    @dg.job
    def nightly():
        export()
        other()

    def told(fails=False, only=None):
        config = {} if only else {"ops": {"export": {"config": {"fails": fails}}}}
        nightly.execute_in_process(config, watched.instance, raise_on_error=False, op_selection=only)
        return "".join(watched.news())

    assert not told()
    assert "The bucket is full." in told(fails=True)
    assert not told(fails=True)
    assert not told(only=["other"])
    assert "CLEARED: nightly, export" in told()
    assert "FAILED" in told(fails=True)


def test_a_candle_file_clears_when_it_reads(watched):
    folder = watched.study.folder / "candles"
    folder.mkdir()
    made_up_candles(bars=5000).to_csv(whole := folder.with_name("whole.csv"))
    shutil.copy(whole, folder / "AAA-15m.csv")
    (watched.study.folder / "cvn.toml").write_text('data.candles = "candles"')
    watched.load()
    pd.read_csv(whole).assign(high=0.001).to_csv(folder / "AAA-15m.csv", index=False)
    watched.launch("AAA", "read_candles")
    assert ["FAILED: AAA, candles" in message for message in watched.news()] == [True]

    shutil.copy(whole, folder / "AAA-15m.csv")
    watched.launch("AAA", "read_candles")

    assert ["CLEARED: AAA, candles" in message for message in watched.news()] == [True]
