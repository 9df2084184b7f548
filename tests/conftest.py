import json
import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from filelock import FileLock
from hypothesis import settings

from tests.released import check_out_release
from tests.small_study import SmallStudy
from tests.warm import start_cvn

# MLflow reads these as it is imported. Without them, it and its server would contact other hosts.
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="")
# A developer's own server must not be sent the tests' studies.
for variable in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"):
    os.environ.pop(variable, None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of third-party data, which is not part of the project."""
    if not os.environ.get("CVN_TEST_DATA"):
        pytest.skip("CVN_TEST_DATA does not name the folder of real candles and tables")
    return Path(os.environ["CVN_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A checkout of the released version."""
    return check_out_release(tmp_path_factory.mktemp("release"))


@pytest.fixture
def cvn(tmp_path):
    """Run the `cvn` command in a new process, in the test's own folder."""

    def run(*arguments, env=None, cold=False):
        with start_cvn(*arguments, cwd=tmp_path, env=os.environ | (env or {}), cold=cold) as process:
            output, log = process.communicate()
        return subprocess.CompletedProcess(process.args, process.returncode, output, log)

    return run


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """`make(folder)` is called once for all of xdist's workers. Gives the folder, and the JSON returned."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def made(name, make):
        folder, record = root / f"{name}-once", root / f"{name}-once.json"
        with FileLock(root / f"{name}-once.lock"):
            if not record.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                record.write_text(json.dumps(make(folder)))
        return folder, json.loads(record.read_text())

    return made


@pytest.fixture(scope="session")
def finished_once(made_once):
    """Run cold, so that every test that compares with it compares across processes with nothing in common."""
    folder, answer = made_once("finished", lambda new: SmallStudy.create(new).run("--workers", 2, cold=True))
    study = SmallStudy(folder)
    study.answer = answer
    return study


@pytest.fixture
def finished(finished_once, tmp_path):
    """The test's own copy of a small study that has been run to its end."""
    shutil.copytree(finished_once.folder, tmp_path, dirs_exist_ok=True)
    return SmallStudy(tmp_path)


@pytest.fixture
def fresh(tmp_path):
    """A small study that has never been run."""
    return SmallStudy.create(tmp_path)


@pytest.fixture(autouse=True)
def own_environment():
    """Opening a Dagster instance sets variables, and a developer's own must not reach the tests."""
    with mock.patch.dict(os.environ):
        for name in [name for name in os.environ if name.startswith("CVN_") and name != "CVN_TEST_DATA"]:
            del os.environ[name]
        yield
