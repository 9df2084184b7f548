"""The released version, taken from this repository's own history."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

RELEASE = "4da1798"


def check_out_release(folder):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this checkout lacks the commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder
