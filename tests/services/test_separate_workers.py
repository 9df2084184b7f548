"""Workers, a web server and a daemon that share PostgreSQL, Redis and a bucket, and no folder."""

import os
import signal
import time
from collections import Counter

import pandas as pd
import pytest
import requests

from cvn_assets.runtime.broker import celery_app
from cvn_assets.store.home import Home
from cvn_assets.store.leases import leases
from tests.market import made_up_candles
from tests.small_study import SmallStudy, free_port, is_listening, wait_for

SETTINGS = """
data.candles = "candles"
features.extra = "mine.py:features"
walk_forward.folds = 1
trees.n_estimators = 20
variants.mild_focus.enabled = false
variants.aggressive_focus.enabled = false
"""
ON_WORKERS = 'execution.executor = "celery"\n'
TWO_VARIANTS = "variants.class_balanced.enabled = false\n"
BLINDFOLD = """
import sys

def hide(event, arguments):
    if event in ("open", "os.listdir", "os.scandir", "os.mkdir") and str(arguments[0]).startswith({folder!r}):
        print("A worker reached for", arguments[0], file=sys.__stderr__, flush=True)
        raise FileNotFoundError(arguments[0])

sys.addaudithook(hide)
"""
BACKFILL = """
mutation ($cells: [String!]) {
  launchPartitionBackfill(backfillParams: {partitionNames: $cells, selector: {
    partitionSetName: "full_cell_partition_set",
    repositorySelector: {repositoryName: "__repository__", repositoryLocationName: "cvn_assets.definitions"}
  }}) { __typename }
}
"""
TERMINATE = "mutation ($run: String!) { terminateRun(runId: $run) { __typename } }"


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    (folder / "candles").mkdir(parents=True)
    for coin, crypto in enumerate(("AAA", "BBB")):
        made_up_candles(coin, bars=4000).to_csv(folder / "candles" / f"{crypto}.csv")
    (folder / "helper.py").write_text("BARS = 7")
    (folder / "mine.py").write_text(
        "from helper import BARS\ndef features(bars): return {'mine': bars['close'].pct_change(BARS)}"
    )
    return SmallStudy(folder)


def outlast_the_visibility_timeout(app):
    """Have Redis hand out again every step that is running, as it does with one that takes long."""
    with app.connection_for_read(transport_options={"visibility_timeout": 0}) as connection:
        client = connection.default_channel.client
        running = client.hlen("unacked")
        client.delete("unacked_mutex")
        connection.default_channel.qos.restore_visible(interval=1)
    return running


def test_workers_with_empty_homes_finish_a_study_through_faults_from_the_command_and_the_ui(
    project, bucket, minio, postgres, tls_redis, serve, tmp_path
):
    settings = project.folder / "cvn.toml"
    settings.write_text(SETTINGS)
    SmallStudy(project.folder, {"CVN_STORE_URL": ""}).run("--home", tmp_path / "local", "--workers", 1)
    expected = pd.read_parquet(tmp_path / "local" / "finetune_results.parquet")
    database = postgres.pooled(postgres.new_database())
    os.environ.update(
        CVN_DATABASE_URL=database, CVN_BROKER_URL=f"{tls_redis.url}?ssl_ca_certs={tls_redis.certificate}"
    )

    def start_worker(name):
        (folder := tmp_path / name).mkdir()
        (folder / "sitecustomize.py").write_text(BLINDFOLD.format(folder=str(project.folder)))
        path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
        return serve(SmallStudy(folder, {"PYTHONPATH": path}), "serve", "worker", "--workers", 1)

    def log_of(name):
        return (tmp_path / name / "servers.log").read_text()

    def steps_started():
        assert run.poll() is None, run.communicate()
        return len(app.backend.client.keys("cvn-started-*"))

    def is_frozen_in_a_step():
        os.killpg(doomed.pid, signal.SIGSTOP)
        time.sleep(0.1)
        is_working = any(lease.is_held for lease in leases(Home.at(project.home), "tasks"))
        return is_working or os.killpg(doomed.pid, signal.SIGCONT)

    settings.write_text(SETTINGS + ON_WORKERS + TWO_VARIANTS)
    app, doomed = celery_app(), start_worker("doomed")
    wait_for(lambda: app.control.ping(limit=1))
    run = project.start("run", "--workers", 2)
    wait_for(lambda: steps_started() and is_frozen_in_a_step())
    os.killpg(doomed.pid, signal.SIGKILL)
    workers = [start_worker(name) for name in ("first", "second")]
    wait_for(lambda: steps_started() > 3)
    with minio.stopped():
        wait_for(lambda: "waiting_for_bucket" in log_of("first") + log_of("second"))
        assert outlast_the_visibility_timeout(app)
    _, log = run.communicate(timeout=400)
    assert "Traceback" not in log, log
    assert not bucket.listing("store/failures/")
    project.run("--workers", 2)

    common = expected[expected["variant"] != "class_balanced"].reset_index(drop=True)
    # A row's fingerprint covers the list of variants.
    pd.testing.assert_frame_equal(
        project.results().drop(columns="fingerprint"), common.drop(columns="fingerprint"), check_exact=True
    )

    # The same workers, with one more variant, for a web server and a daemon that have empty homes too.
    settings.write_text(SETTINGS + ON_WORKERS)
    port, web = free_port(), project.folder / "web"
    serve(project, "serve", "webserver", "--home", web, "--port", port)
    serve(project, "serve", "daemon", "--home", project.folder / "daemon", "--workers", 2, cold=True)
    wait_for(lambda: is_listening(port))

    def ask(mutation, **variables):
        query = {"query": mutation, "variables": variables}
        reply = requests.post(f"http://127.0.0.1:{port}/graphql", json=query, timeout=120).json()
        assert "Success" in str(reply["data"]), reply

    ask(BACKFILL, cells=["AAA|1", "BBB|1"])
    wait_for(lambda: len(pd.read_parquet(web / "finetune_results.parquet")) == len(expected), 400)

    pd.testing.assert_frame_equal(
        pd.read_parquet(web / "finetune_results.parquet"), expected, check_exact=True
    )
    model = "cells/BBB/1/models/class_balanced.cvn"
    assert wait_for((web / model).exists)
    assert (web / model).read_bytes() == (tmp_path / "local" / model).read_bytes()
    starts = "select run_id, step_key from event_logs where dagster_event_type = 'STEP_START'"
    assert set(Counter(postgres.query(database, starts)).values()) == {1}
    assert all(list(Home(tmp_path / name / ".cvn").store.objects()) for name in ("first", "second"))
    assert "reached for" not in log_of("doomed") + log_of("first") + log_of("second")
    assert "s3cret" not in postgres.dump(database)
    assert not [key for key in bucket.listing("") if b"s3cret" in bucket.get(key)]

    # With no worker left, a run of the daemon's waits until the web server ends it.
    for worker in workers:
        os.killpg(worker.pid, signal.SIGKILL)
    ask(BACKFILL, cells=["AAA|1"])
    waiting = "select run_id from runs where status = 'STARTED' and partition = 'AAA|1'"
    ((run_id,),) = wait_for(lambda: postgres.query(database, waiting))
    ask(TERMINATE, run=run_id)
    cancelled = "select run_id from runs where status = 'CANCELED'"
    assert wait_for(lambda: postgres.query(database, cancelled)) == [(run_id,)]
