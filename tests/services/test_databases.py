import os
import signal
import time

import pandas as pd
import pytest
from celery import Celery

from tests.small_study import ROWS_PER_CELL, wait_for

ROWS = "select count(*), count(distinct (crypto, fold, variant, calibration)) from finetune_results"


def assert_whole(study, on_sqlite, postgres):
    url = study.env["CVN_DATABASE_URL"]
    pd.testing.assert_frame_equal(study.results(), on_sqlite.results(), check_exact=True)
    assert postgres.query(url, ROWS) == [(4 * ROWS_PER_CELL,) * 2]
    assert not postgres.query(url, "select run_id from runs where status not in ('SUCCESS', 'FAILURE')")
    assert "s3cret" not in postgres.dump(url)
    assert not [path for path in study.home.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]


def test_postgres_gives_the_same_results_even_after_losing_the_connection(fresh, finished_once, postgres):
    fresh.env = {"CVN_DATABASE_URL": postgres.new_database()}
    process = fresh.start("run")
    wait_for(fresh.work)

    postgres.stop()
    try:
        _, log = process.communicate(timeout=300)
        refused = fresh.run(exits=1)["log"]
    finally:
        postgres.start()

    assert process.returncode == 1
    assert "Traceback" not in log, log
    assert "error: the database failed" in log
    assert "error: the database failed" in refused
    assert "s3cret" not in log + refused
    fits = fresh.work()
    fresh.env["CVN_DATABASE_URL"] = postgres.pooled(fresh.env["CVN_DATABASE_URL"])
    fresh.run()
    assert fits.items() <= fresh.work().items()
    assert "belongs to the study in" in fresh.run("--home", "another", exits=2)["log"]
    assert_whole(fresh, finished_once, postgres)


def test_two_celery_workers_give_the_same_results_even_after_one_was_killed(
    fresh, finished_once, postgres, redis_url, serve
):
    fresh.env = {"CVN_DATABASE_URL": postgres.pooled(postgres.new_database()), "CVN_BROKER_URL": redis_url}
    fresh.configure('execution.executor = "celery"')
    assert "no Celery worker answers" in fresh.run(exits=1)["log"]
    doomed = serve(fresh, "serve", "worker", "--workers", 1)
    with Celery(broker=redis_url, set_as_current=False) as app:
        wait_for(lambda: app.control.ping(limit=1))
    process = fresh.start("run", "--workers", 4)

    def is_frozen_in_a_step():
        os.killpg(doomed.pid, signal.SIGSTOP)
        time.sleep(0.05)
        return any(fresh.home.glob("leases/tasks/*.held")) or os.killpg(doomed.pid, signal.SIGCONT)

    wait_for(lambda: fresh.work("*/*/checks/*") and is_frozen_in_a_step())
    os.killpg(doomed.pid, signal.SIGKILL)
    for _ in range(2):
        serve(fresh, "serve", "worker", "--workers", 1)

    _, log = process.communicate(timeout=400)
    assert "Traceback" not in log, log
    fresh.run("--workers", 4)
    assert_whole(fresh, finished_once, postgres)


@pytest.mark.parametrize("url", ["mysql://me:s3cret@127.0.0.1/study", "s3cret"])
def test_a_mistyped_database_url_is_refused_without_showing_it(fresh, url):
    fresh.env = {"CVN_DATABASE_URL": url}

    log = fresh.run(exits=2)["log"]

    assert "CVN_DATABASE_URL must look like" in log
    assert "s3cret" not in log
