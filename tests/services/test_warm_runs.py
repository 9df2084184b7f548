"""Runs that are launched from a running UI: current, cancellable, apart from each other, and gone with it."""

import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd
import pytest
import requests

from cvn_assets.defs.partitions import partition_key
from cvn_assets.runtime.instance import open_instance
from cvn_assets.store.home import Cell
from cvn_assets.store.opening import open_home
from tests.services.ui import Ui
from tests.small_study import SmallStudy, free_port, is_listening, wait_for

SMALL = """
synthetic = {cryptos = 1, bars = 5000}
walk_forward.folds = 2
features.extra = "mine.py:features"
"""
QUICK = "trees.n_estimators = 5\n"
ENDLESS = "trees = {n_estimators = 100_000, early_stopping_rounds = 100_000, learning_rate = 1e-5}\n"
FEATURES = "def features(candles):\n    return {{'{}': candles['close'].pct_change(5)}}\n"
DEAF = """
import pathlib, signal, time

def features(candles):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    pathlib.Path("stuck").touch()
    time.sleep(600)
"""


@dataclass
class WarmUi(Ui):
    study: SmallStudy
    port: int

    @classmethod
    def of(cls, folder, settings):
        port = free_port()
        ui = cls(f"http://127.0.0.1:{port}", SmallStudy(folder), port)
        ui.edit(settings, feature="first")
        return ui

    def edit(self, settings, feature):
        (self.study.folder / "mine.py").write_text(FEATURES.format(feature))
        (self.study.folder / "cvn.toml").write_text(SMALL + settings)

    def assets(self):
        return [node["assetKey"]["path"][0] for node in self.ask("{assetNodes {assetKey {path}}}")]

    def launch_fold(self, fold, *assets):
        return self.launch("full_cell", str(partition_key(Cell("SYNTH_ALDER", fold))), assets)

    def process_of(self, run):
        return int(re.search(r"pid: (\d+)", self.log(run))[1])

    def train(self, fold, *assets):
        """A run that has reached its first model, and the id of its process."""
        run = self.launch_fold(fold, *assets)
        wait_for(lambda: 'Started execution of step "model_' in self.log(run))
        return run, self.process_of(run)


def living():
    """The parent of each process."""
    table = subprocess.run(["ps", "-Ao", "pid=,ppid=,stat="], capture_output=True, text=True, check=True)
    rows = map(str.split, table.stdout.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def family(pid):
    parents, found = living(), {pid}
    while more := {child for child, parent in parents.items() if parent in found} - found:
        found |= more
    return found


@contextmanager
def running_ui(folder, cold=False):
    ui = WarmUi.of(folder, QUICK)
    with (ui.study.folder / "servers.log").open("w") as log:
        ui.process = ui.study.start(
            "ui", "--port", ui.port, "--workers", 2, stdout=log, stderr=log, cold=cold
        )
    with ui.process:
        try:
            wait_for(lambda: is_listening(ui.port))
            yield ui
        finally:
            ui.process.kill()


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    with running_ui(tmp_path_factory.mktemp("warm")) as shared:
        yield shared


@pytest.fixture
def own_ui(tmp_path):
    with running_ui(tmp_path, cold=True) as own:
        yield own


def train_endlessly(ui, settings=""):
    ui.edit(settings + ENDLESS + "[variants.endless]\ngamma = 1.5", feature="first")
    wait_for(lambda: "model_endless" in ui.assets())


def test_a_run_has_the_present_settings_variants_and_features(ui):
    assert ui.finish(ui.launch_fold(1)) == "SUCCESS"

    ui.edit(QUICK + "[variants.added]\ngamma = 3", feature="later")
    wait_for(lambda: "model_added" in ui.assets())

    assert ui.finish(ui.launch_fold(1)) == "SUCCESS"
    (fold,) = ui.study.home.glob("cells/*/1/captured-fold-*.parquet")
    assert {"first", "later"} & set(pd.read_parquet(fold).columns) == {"later"}
    assert (fold.parent / "models" / "added.cvn").exists()
    wait_for(lambda: requests.get(f"http://127.0.0.1:{ui.port}/report").text.startswith("<!"))


def test_a_crash_harms_no_other_run_which_can_be_cancelled_in_training(ui):
    train_endlessly(ui)
    other, other_pid = ui.train(1)

    for fault, words in ((signal.SIGSEGV, "crashed (Segmentation fault"), (signal.SIGKILL, "was killed")):
        run, pid = ui.train(2)
        os.kill(pid, fault)
        assert ui.finish(run) == "FAILURE"
        assert words in ui.log(run)

    assert ui.status(other) == "STARTED"
    ui.cancel(other)
    assert ui.finish(other) == "CANCELED"
    wait_for(lambda: other_pid not in living())


def test_a_failed_run_prints_no_traceback_in_the_terminal(ui):
    (ui.study.folder / "mine.py").write_text("def features(candles):\n    raise KeyError('funding')\n")
    run = ui.launch_fold(1)

    assert ui.finish(run) == "FAILURE"
    wait_for(lambda: "funding" in str(ui.asset("study_inputs")["checks"]))
    assert "Stack Trace" not in (ui.study.folder / "servers.log").read_text()


def test_a_run_that_heeds_no_interrupt_is_cancelled(ui):
    (ui.study.folder / "mine.py").write_text(DEAF)
    run = ui.launch_fold(1)
    # A sensor may call the function before the run has started.
    wait_for(lambda: (ui.study.folder / "stuck").exists() and "Started execution of step" in ui.log(run))

    ui.cancel(run)

    assert ui.finish(run) == "CANCELED"
    assert ui.process_of(run) not in living()


def test_a_run_that_is_only_starting_is_cancelled(ui):
    train_endlessly(ui)
    with open_instance(open_home(ui.study.home)) as instance:
        run = ui.launch_fold(2)
        while instance.get_run_by_id(run).status.value == "QUEUED":
            time.sleep(0.02)

        # As for the runs of a cancelled backfill.
        assert instance.run_coordinator.cancel_run(run)

    assert ui.finish(run) == "CANCELED"


def test_kill_9_leaves_no_process(own_ui):
    ui = own_ui
    train_endlessly(ui)
    _, pid = ui.train(1)
    processes = family(ui.process.pid)
    assert pid in processes

    ui.process.kill()

    wait_for(lambda: not processes & living().keys(), seconds=20)
    assert not is_listening(ui.port)
    assert "Traceback" not in (ui.study.folder / "servers.log").read_text()


def test_a_daemon_apart_runs_on_celery_and_hears_a_cancel_through_postgresql(
    tmp_path, postgres, redis_url, serve
):
    on_celery = 'execution.executor = "celery"\n'
    ui = WarmUi.of(tmp_path, on_celery + QUICK)
    ui.study.env = {"CVN_DATABASE_URL": postgres.pooled(postgres.new_database()), "CVN_BROKER_URL": redis_url}
    serve(ui.study, "serve", "webserver", "--port", ui.port)
    wait_for(lambda: is_listening(ui.port))
    daemon = serve(ui.study, "serve", "daemon")
    serve(ui.study, "serve", "worker", "--workers", 1)
    assert ui.finish(ui.launch_fold(1)) == "SUCCESS"

    train_endlessly(ui, on_celery)
    run, _ = ui.train(1, "model_endless")
    ui.cancel(run)
    assert ui.finish(run) == "CANCELED"

    # The one worker is free again.
    run, _ = ui.train(1, "model_endless")
    daemon.terminate()
    assert daemon.wait(60) == 0
    assert ui.status(run) == "CANCELED"
