"""Publishing to a real MLflow server on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import dagster as dg
import numpy as np
import pandas as pd
import pytest

from cvn_assets import load_model
from cvn_assets.runtime import mlflow_sensor
from cvn_assets.runtime.assembly import assemble
from cvn_assets.settings.study import Settings
from cvn_assets.store.home import Home
from cvn_assets.store.model_versions import ModelLog, Refit
from cvn_assets.store.opening import open_home
from cvn_assets.tracking.names import accepted, name_of_home
from cvn_assets.tracking.publishing import Receipt, publish, receipt_of, start_catch_up
from tests.small_study import free_port, is_listening, wait_for

ODD_CRYPTO = "币安/USDT:USDT@'50%"
SECRET = "s3cret-of-mlflow"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mlflow"), free_port()
    options = f"--backend-store-uri sqlite:///mlflow.db --workers 1 --host 127.0.0.1 --port {port}"
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "mlflow", "server", *options.split()],
            cwd=folder,
            env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        wait_for(lambda: is_listening(port))
        yield SimpleNamespace(url=f"http://127.0.0.1:{port}", folder=folder)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def client(server, own_environment):
    from mlflow import MlflowClient

    # The tests share the machine, so the server may be slow.
    os.environ.update(MLFLOW_TRACKING_URI=server.url, MLFLOW_HTTP_REQUEST_TIMEOUT="120")
    return MlflowClient()


@pytest.fixture(scope="module")
def models(finished_once):
    """Three model files, whose probabilities differ."""
    return sorted(finished_once.home.glob("cells/*/*/models/none.cvn"))[:3]


@pytest.fixture
def home(tmp_path):
    return open_home(tmp_path / "desk" / ".cvn")


def promote(home, crypto, model, bar_seconds=900):
    start, end = datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 3, 1, tzinfo=UTC)
    refit = Refit(
        made_from=str(model),
        variant="γ=2 [wide]",
        recipe=Settings().recipe_of("standard"),
        bar_seconds=bar_seconds,
        trained_from=start,
        trained_until=end,
        candles_until=end,
        evidence={
            "auc": 0.61,
            "auc_ci95": [0.6, 0.62],
            "ci95": None,
            "undefined": {"ci95": "too few rows"},
            "by name": {"rsi<30": 2},
        },
    )
    return ModelLog(home, crypto).promote(refit, model.read_bytes())


def catch_up(home):
    """In this process, which has imported MLflow already."""
    from cvn_assets.tracking.catch_up import CatchUp

    CatchUp(home, receipt := Receipt(), lambda: None).run()
    return receipt


def model_name(home, crypto, timeframe="15m"):
    return f"{name_of_home(home)}.{accepted(crypto)}.{timeframe}"


def champion(client, *model):
    """By the home's own number."""
    name = model_name(*model)
    number = client.get_registered_model(name).aliases.get("champion")
    return number and int(client.get_model_version(name, number).tags["cvn.version"])


def runs(client, home, kind):
    experiment = client.get_experiment_by_name(name_of_home(home))
    return client.search_runs([experiment.experiment_id], f"tags.`cvn.kind` = '{kind}'")


def test_a_study_arrives_once_and_whole_after_a_kill(client, server, finished):
    home = Home.at(finished.home)
    name = name_of_home(home)
    with start_catch_up(home) as killed:
        while not (client.get_experiment_by_name(name) and runs(client, home, "variant")):
            assert killed.poll() is None
            time.sleep(0.02)
        killed.kill()
    assert [run.info.status for run in runs(client, home, "study")] == ["RUNNING"]

    answer = finished.run()

    assert "event=mlflow_published" in answer["log"]
    (study,) = runs(client, home, "study")
    assert (study.info.status, study.data.tags["decision"]) == ("FINISHED", answer["decision"])
    assert study.data.params["trees.n_estimators"] == "30"
    for name in ("report.html", "finetune_results.parquet", "gate_decision.json"):
        (sent,) = server.folder.glob(f"mlartifacts/*/{study.info.run_id}/artifacts/{name}")
        assert sent.read_bytes() == (finished.home / name).read_bytes()
    decision = json.loads((finished.home / "gate_decision.json").read_text())
    variants = sorted(runs(client, home, "variant"), key=lambda run: run.info.run_name)
    assert [(run.info.run_name, run.data.metrics["auc"]) for run in variants] == sorted(
        (one["variant"], one["auc"]) for one in [decision["baseline"], *decision["variants"]]
    )
    assert {run.data.tags["mlflow.parentRunId"] for run in variants} == {study.info.run_id}


def test_the_champion_follows_the_home_and_scores_as_it_does(client, server, home, models, finished_once):
    import mlflow.pyfunc

    promote(home, ODD_CRYPTO, models[0])
    promote(home, ODD_CRYPTO, models[1])
    receipts = [receipt_of(each) for each in [start_catch_up(home), start_catch_up(home)]]

    assert sorted((one.versions, one.problems) for one in receipts) == [(0, []), (2, [])]
    name, rows = model_name(home, ODD_CRYPTO), pd.read_parquet(finished_once.fold_file("AAA", 1))
    expected = [load_model(model).predict_proba(rows) for model in models[:2]]
    assert not np.array_equal(*expected)
    assert np.array_equal(mlflow.pyfunc.load_model(f"models:/{name}@champion").predict(rows), expected[1])
    version = client.get_model_version_by_alias(name, "champion")
    assert (version.tags["crypto"], version.tags["trained_until"]) == (ODD_CRYPTO, "2024-03-01T00:00:00Z")
    run = client.get_run(version.run_id).data
    assert (run.params["loss.gamma"], run.metrics["evidence.auc"]) == ("2.0", 0.61)
    sent = server.folder.glob(f"mlartifacts/*/{version.run_id}/artifacts/**/*")
    assert {path.name for path in sent if path.is_file()} == {
        *("version.json", "model.cvn", "MLmodel"),
        *("conda.yaml", "python_env.yaml", "requirements.txt"),
    }

    ModelLog(home, ODD_CRYPTO).roll_back()
    promote(home, ODD_CRYPTO, models[2], bar_seconds=3600)
    catch_up(home)

    assert np.array_equal(mlflow.pyfunc.load_model(f"models:/{name}@champion").predict(rows), expected[0])
    assert champion(client, home, ODD_CRYPTO, "1h") == 3
    assert catch_up(home) == Receipt(experiment=name_of_home(home))


def test_the_commands_publish_and_an_outage_stops_none(client, cvn, models, tmp_path):
    (tmp_path / "cvn.toml").write_text("synthetic = {cryptos = 1, bars = 4000}\ntrees.n_estimators = 20")
    down = f"127.0.0.1:{free_port()}"

    refit = cvn("refit", "--json", env={"MLFLOW_TRACKING_URI": f"http://me:{SECRET}@{down}"})

    (made,) = json.loads(refit.stdout)
    assert (refit.returncode, made["state"]) == (0, "promoted")
    assert refit.stderr.count("event=mlflow_is_behind") == 1
    assert f"http://{down} cannot be reached" in refit.stderr and SECRET not in refit.stderr

    promote(home := Home.at(tmp_path / ".cvn"), made["crypto"], models[0])
    rollback = cvn("rollback", "--crypto", made["crypto"])

    assert rollback.returncode == 0 and "versions=2" in rollback.stderr
    assert champion(client, home, made["crypto"]) == 1


def test_what_mlflow_has_lost_comes_back_and_a_damaged_model_is_never_champion(client, home, models):
    for crypto in ("AAA", "BBB"):
        promote(home, crypto, models[0])
    catch_up(home)
    client.delete_registered_model(model_name(home, "BBB"))
    client.delete_experiment(client.get_experiment_by_name(name_of_home(home)).experiment_id)
    ModelLog(home, "AAA").model_path(promote(home, "AAA", models[1])).write_bytes(b"damaged")

    (problem,) = catch_up(home).problems

    assert problem.startswith("AAA version 2:") and "damaged" in problem
    assert [champion(client, home, crypto) for crypto in ("AAA", "BBB")] == [None, 1]
    first, _ = runs(client, home, "model")
    assert sorted(first.data.metrics.values()) == [0.6, 0.61, 0.62, 2]


def test_a_home_that_has_parted_from_its_model_leaves_the_champion_alone(client, home, models, tmp_path):
    promote(home, "AAA", models[0])
    name_of_home(home)
    shutil.copytree(home.root, tmp_path / "backup")
    promote(home, "AAA", models[1])
    catch_up(home)
    shutil.rmtree(home.root)
    (tmp_path / "backup").rename(home.root)

    assert "holds changes that this home never made" in catch_up(home).problem
    assert champion(client, home, "AAA") == 2


def test_a_home_keeps_its_name_when_moved_and_a_copy_gets_another(home, tmp_path):
    name = name_of_home(home)
    copy = Home.at(shutil.copytree(home.root, tmp_path / "other" / "desk" / ".cvn"))

    assert name.startswith("desk-")
    assert name_of_home(copy) != name
    assert name_of_home(Home.at(home.root.rename(tmp_path / "moved"))) == name
    assert len({accepted(text) for text in ("A/B", "A:B", "A_B", "A" * 300, "A" * 301)}) == 5


@contextmanager
def hanging():
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        yield deaf.getsockname()[1]


@contextmanager
def refusing():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(503)

        def log_message(self, *_):
            pass

    asked = []
    with HTTPServer(("127.0.0.1", 0), Handler) as busy:
        threading.Thread(target=busy.serve_forever, daemon=True).start()
        yield busy.server_port
        busy.shutdown()
    assert len(asked) == len(set(asked)), "a request was tried again"


@pytest.mark.parametrize(("fault", "cause"), [(hanging, "gave no answer in 1 s"), (refusing, "503")])
def test_a_server_at_fault_is_one_warning_without_the_password(fault, cause, home, capfd):
    with fault() as port:
        os.environ["MLFLOW_TRACKING_URI"] = f"http://me:{SECRET}@127.0.0.1:{port}"
        os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"] = "1"
        publish(home)

    output, log = capfd.readouterr()
    (warning,) = log.splitlines()
    assert cause in warning and f"http://127.0.0.1:{port}" in warning
    assert (output, SECRET in log) == ("", False)


def test_without_the_extra_the_warning_names_it(home, tmp_path, capfd):
    (tmp_path / "mlflow.py").write_text("raise ModuleNotFoundError(name='mlflow')")
    os.environ["PYTHONPATH"] = os.pathsep.join([str(tmp_path), *sys.path])
    publish(home)
    assert capfd.readouterr() == ("", "")

    os.environ["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{free_port()}"
    publish(home)
    assert "`mlflow` extra" in capfd.readouterr().err


def test_the_sensor_catches_up_after_an_outage(client, server, home, models, monkeypatch, capfd):
    def tick_until(text):
        wait_for(lambda: text in sensor().skip_message)

    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(mlflow_sensor, "time", clock)
    del os.environ["MLFLOW_TRACKING_URI"]
    assert "mlflow" not in [one.name for one in assemble(home).sensors]
    os.environ["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{free_port()}"
    sensor = assemble(home).resolve_sensor_def("mlflow")
    assert sensor.default_status == dg.DefaultSensorStatus.RUNNING
    promote(home, "AAA", models[0])
    tick_until("cannot be reached")

    os.environ["MLFLOW_TRACKING_URI"] = server.url
    clock.monotonic = lambda: 61
    tick_until("up to date")
    assert champion(client, home, "AAA") == 1
    assert capfd.readouterr().err.count("event=mlflow_is_behind") == 1

    promote(home, "AAA", models[1])
    tick_until("up to date")
    assert champion(client, home, "AAA") == 2
