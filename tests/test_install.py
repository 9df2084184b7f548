"""The package as users get it: built from the checkout's files, and run in an empty folder."""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import requests

from tests.small_study import CVN, free_port, is_listening, wait_for

ROOT = Path(__file__).parents[1]
UV = CVN.with_name("uv")


def call(*command, cwd):
    return subprocess.run(
        list(map(str, command)), cwd=cwd, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def lend_bytecode(environment):
    """Compiling the libraries would be most of this test. Python ignores bytecode of another source."""
    ours, (theirs,) = Path(sysconfig.get_path("purelib")), environment.glob("lib/*/site-packages")
    for folder in [Path(folder) for folder, _, _ in os.walk(theirs)]:
        if (compiled := ours / folder.relative_to(theirs) / "__pycache__").is_dir():
            shutil.copytree(compiled, folder / "__pycache__", dirs_exist_ok=True)


def test_the_wheel_runs_a_study_and_its_ui_with_only_its_own_dependencies(tmp_path, monkeypatch):
    call(UV, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT, cwd=tmp_path)
    call(UV, "venv", "--quiet", "--python", sys.executable, "environment", cwd=tmp_path)
    programs, (wheel,) = tmp_path / "environment" / "bin", tmp_path.glob("*.whl")
    lock = ROOT / "requirements.lock"
    call(UV, "pip", "install", "-q", "-p", programs / "python", "-c", lock, wheel, cwd=tmp_path)
    lend_bytecode(programs.parent)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    folder, port = tmp_path / "empty", free_port()
    folder.mkdir()
    call(programs / "cvn", "init", cwd=folder)
    (folder / "cvn.toml").write_text("synthetic = {cryptos = 1, bars = 4000}\nwalk_forward.folds = 1")

    assert "1 of 1 cleared" in call(programs / "cvn", "run", cwd=folder)

    with subprocess.Popen([programs / "cvn", "ui", "--port", str(port)], cwd=folder) as server:
        try:
            wait_for(lambda: is_listening(port))
            query = {"query": "{assetNodes {assetKey {path} partitionKeys}}"}
            reply = requests.post(f"http://127.0.0.1:{port}/graphql", json=query, timeout=120).json()
        finally:
            server.send_signal(signal.SIGTERM)
    assert {"assetKey": {"path": ["model_standard"]}, "partitionKeys": ["SYNTH_ALDER|1"]} in reply["data"][
        "assetNodes"
    ]
