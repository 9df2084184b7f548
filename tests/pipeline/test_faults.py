"""Whatever stops a run, the next one ends with the results of a run that nothing stopped."""

import os
import random
import resource
import signal
import sqlite3
import time
from contextlib import closing

import pandas as pd
import pytest

from tests.small_study import wait_for


def assert_whole(study, undisturbed):
    pd.testing.assert_frame_equal(study.results(), undisturbed.results(), check_exact=True)
    with closing(sqlite3.connect(study.home / "dagster" / "history" / "runs.db")) as database:
        statuses = {status for (status,) in database.execute("select status from runs")}
    assert statuses <= {"SUCCESS", "FAILURE", "CANCELED"}


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_is_stopped_again_and_again(fresh, finished_once, stop):
    chance = random.Random(int(stop))
    for sign_of_life in ("dagster", "cells/*/*/checks", "cells/*/*/fits/*.fit"):
        # The first stop lands among the imports, and Ctrl-C also has Python's own tidying to get through.
        is_cold = sign_of_life == "dagster" or stop == signal.SIGINT
        how = {"preexec_fn": listen_to_ctrl_c} if is_cold else {}
        process = fresh.start("run", start_new_session=True, **how)
        assert "event=study_started" in process.stderr.readline()
        wait_for(lambda: any(fresh.home.glob(sign_of_life)))  # noqa: B023
        time.sleep(chance.uniform(0, 0.3))
        # A terminal sends Ctrl-C to the whole group. `kill -9` hits the parent alone.
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        # This returns only once every process that shares the pipes has ended.
        _, log = process.communicate(timeout=60)
        assert process.returncode != 0
        assert "Traceback" not in log, log
    kept = stored_fits(fresh)

    fresh.run()

    assert kept.items() <= stored_fits(fresh).items()
    assert_whole(fresh, finished_once)


def listen_to_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def stored_fits(study):
    return {path: path.stat().st_mtime_ns for path in study.home.glob("store/objects/*/*.fit")}


@pytest.mark.parametrize("largest_file", [20_000, 1_000_000])
def test_a_disk_that_takes_no_more(fresh, finished_once, largest_file):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    process = fresh.start("run", preexec_fn=limit_files)
    _, log = process.communicate(timeout=300)
    assert process.returncode != 0
    assert "Traceback" not in log, log

    fresh.run()

    assert_whole(fresh, finished_once)


def test_truncated_artefacts_are_made_again_and_nothing_else(finished, finished_once):
    finished.run()  # A copy's files are linked to its store again, so that damage reaches both.
    fits = finished.work()
    for damaged in (
        "cells/AAA/1/fits/standard.fit",
        "cells/AAA/2/captured-fold-AAA-2.parquet",
        "cells/BBB/1/scores.bin",
        "cells/BBB/1/models/none.cvn",
        "cells/BBB/2/verdict.json",
        "finetune_results.parquet",
        "gate_decision.json",
    ):
        (finished.home / damaged).chmod(0o644)
        os.truncate(finished.home / damaged, 40)

    finished.run()

    assert {name for name, _ in finished.work().items() - fits.items()} == {"AAA/1/fits/standard.fit"}
    assert_whole(finished, finished_once)


def test_two_runs_on_one_new_home(fresh, finished_once):
    other = fresh.start("run", "--json")

    computed = fresh.run()["cells"]["computed"]

    assert f'"computed": {4 - computed}' in other.communicate(timeout=300)[0]
    assert_whole(fresh, finished_once)
