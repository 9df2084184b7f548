"""The whole study: beside a plain script, run again, from the UI, and at ten times the cryptos."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import dagster as dg
import pandas as pd
import requests

from benchmarks.sample_folds import data_folder, real_candles
from benchmarks.timing import CVN, measure
from cvn_assets.dataset.fold_file import write_fold
from cvn_assets.defs.jobs import CELL_JOB
from cvn_assets.defs.partitions import partition_key, sync_partitions
from cvn_assets.pipeline.adopting import adopt
from cvn_assets.pipeline.names import DERIVATIVES
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.instance import open_instance
from cvn_assets.store.opening import open_home
from tests.market import folds_of
from tests.small_study import free_port, wait_for

_OURS, _PEER = "cvn_assets.definitions", "benchmarks.default_executor"
_LAUNCH = """mutation($backfill: LaunchBackfillParams!) {
  launchPartitionBackfill(backfillParams: $backfill) { ... on LaunchBackfillSuccess { backfillId } } }"""


def real_folds(scratch: Path) -> Path:
    folder = scratch / "folds"
    for crypto, candles in () if folder.exists() else real_candles("5m").items():
        for number, fold in enumerate(folds_of(candles), 1):
            write_fold(fold, folder / f"captured-fold-{crypto}-{number}.parquet")
    return folder


def cold_and_again(scratch: Path):
    folds = real_folds(scratch)
    plain = measure(sys.executable, "-m", "benchmarks.plain_script", folds)
    cold, again = (measure(CVN, "run", "--folds", folds, "--json", cwd=scratch) for _ in range(2))
    auc = pd.read_parquet(json.loads(cold.output)["results"])["auc"].mean()
    yield (
        "`cvn run --folds`, 25 real 5m folds, cold",
        f"{cold.seconds:.1f} s, AUC {auc:.4f}",
        f"plain script {plain.seconds:.1f} s, AUC {json.loads(plain.output)['mean_test_auc']:.4f}",
        f"{plain.seconds / cold.seconds:.2f}× faster",
    )
    share = again.seconds / cold.seconds
    yield "The same again", f"{again.seconds:.1f} s", "the cold run", f"{share:.0%} of its time"


def backfill(scratch: Path):
    candles = data_folder() / "candles" / "15m"
    command = measure(CVN, "run", "--candles", candles, "--home", scratch / "command").seconds
    ui = _backfill_seconds(adopt(open_home(scratch / "ui"), None, candles, None), _OURS, [CVN, "ui"])
    yield (
        "A UI backfill of the 25 real 15m cells",
        f"{ui:.1f} s",
        f"`cvn run` {command:.1f} s",
        f"{ui / command:.2f}× the time",
    )


def beside_default_executor(scratch: Path):
    ours, peer = (
        adopt(open_home(scratch / name), None, None, real_folds(scratch)) for name in (_OURS, _PEER)
    )
    open_instance(peer.home).dispose()
    with (peer.home.root / "dagster" / "dagster.yaml").open("a") as settings:
        settings.write("run_launcher: {module: dagster, class: DefaultRunLauncher}\n")
    warm = _backfill_seconds(ours, _OURS, [CVN, "ui"])
    default = _backfill_seconds(peer, _PEER, [CVN.with_name("dagster"), "dev", "-m", _PEER])
    yield (
        "A UI backfill of those cells",
        f"{warm:.0f} s",
        f"default executor {default:.0f} s",
        f"{default / warm:.1f}× faster",
    )


def _backfill_seconds(study: Study, location: str, server: list) -> float:
    """From the request that the UI's button sends, as soon as the UI answers, to the end of the last run."""
    instance, cells, port = open_instance(study.home), study.source.cells, free_port()
    sync_partitions(instance, study.source)
    repository = {"repositoryName": "__repository__", "repositoryLocationName": location}
    request = {
        "selector": {"partitionSetName": f"{CELL_JOB}_partition_set", "repositorySelector": repository},
        "assetSelection": [
            {"path": [name]} for name in (DERIVATIVES, *(each.name for each in study.stages_in("cell")))
        ],
        "partitionNames": [partition_key(cell) for cell in cells],
    }
    finished = dg.RunsFilter(
        job_name=CELL_JOB, statuses=[dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]
    )

    def launch():
        with suppress(requests.ConnectionError):
            query, asked = {"query": _LAUNCH, "variables": {"backfill": request}}, time.time()
            reply = requests.post(f"http://127.0.0.1:{port}/graphql", json=query, timeout=60).json()
            return reply["data"]["launchPartitionBackfill"].get("backfillId") and asked

    def have_ended():
        time.sleep(1)
        return instance.get_runs_count(finished) >= len(cells)

    # A server would inherit an ignored SIGINT, as from a shell's `&`, and could then not be stopped.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen([*server, "--port", str(port)], env=environment, **quiet) as process:
        try:
            start = wait_for(launch)
            wait_for(have_ended, seconds=3600)
        finally:
            process.send_signal(signal.SIGINT)
    records = instance.get_run_records(finished)
    assert all(record.dagster_run.is_success for record in records)
    return max(record.end_time for record in records) - start


def many_cryptos(scratch: Path):
    costs = {}
    for cryptos in (5, 50):
        config = scratch / f"{cryptos}.toml"
        config.write_text(f"synthetic.cryptos = {cryptos}")
        costs[cryptos] = measure(CVN, "run", "--config", config, "--home", config.with_suffix(""))
    few, many = (
        f"{cost.seconds / cryptos / 5:.2f} s a cell, {cost.megabytes:.0f} MB"
        for cryptos, cost in costs.items()
    )
    ratio = costs[50].seconds / costs[5].seconds / 10
    yield "50 synthetic cryptos × 5 folds", many, f"5 × 5: {few}", f"{ratio:.2f}× the time a cell"
