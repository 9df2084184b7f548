import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of third-party data, which is not part of the project."""
    if not os.environ.get("CVN_TEST_DATA"):
        pytest.skip("CVN_TEST_DATA does not name the folder of real candles and tables")
    return Path(os.environ["CVN_TEST_DATA"]).resolve()


@pytest.fixture
def cvn(tmp_path):
    """Run the `cvn` command in a new process, in the test's own folder."""

    def run(*arguments, env=None):
        return subprocess.run(
            [Path(sys.executable).with_name("cvn"), *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            check=False,
        )

    return run
