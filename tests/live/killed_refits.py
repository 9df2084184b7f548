"""Refits copies of a home, and leaves them beside it. Each but `whole` is killed during one write."""

import os
import shutil
import signal
import sys
from pathlib import Path

from cvn_assets.live.refit import refit
from cvn_assets.store.opening import open_home

KILLED_BEFORE = {"trees": "objects/*/*.fit", "model": "models/*/*.cvn", "entry": "models/*/*.json"}


def refit_copy(home: Path, name: str, crypto: str) -> None:
    refit(open_home(shutil.copytree(home, home.with_name(name))), [crypto])


def die_before_writing(pattern: str) -> None:
    land = Path.replace
    Path.replace = lambda scratch, target: (
        os.kill(os.getpid(), signal.SIGKILL) if target.match(pattern) else land(scratch, target)
    )


if __name__ == "__main__":
    home, crypto = Path(sys.argv[1]), sys.argv[2]
    # First, so that the forks share its imports.
    refit_copy(home, "whole", crypto)
    for point, pattern in KILLED_BEFORE.items():
        if not (child := os.fork()):
            die_before_writing(pattern)
            refit_copy(home, point, crypto)
            os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
