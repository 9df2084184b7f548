"""Runs a command and says what it cost. Linux only, as it reads /proc."""

import os
import select
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

CVN = Path(sys.executable).with_name("cvn")
_RESIDENT_PAGES, _SESSION = 21, 3


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    """The peak resident memory of its largest process."""
    output: str


def measure(*command, cwd=None) -> Cost:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0.0
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd, stdout=output, stderr=log, start_new_session=True
        )
        # Waiting on the descriptor, unlike polling, ends the moment that the process does.
        ended = os.pidfd_open(process.pid)
        while not select.select([ended], [], [], 0.5)[0]:
            peak = max(peak, _largest_process(process.pid))
        seconds = time.perf_counter() - start
        os.close(ended)
        if process.wait():
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read()[-3000:]}")
        output.seek(0)
        return Cost(seconds, peak, output.read())


def median_seconds(*command, repeats=5) -> float:
    return statistics.median(measure(*command).seconds for _ in range(repeats))


def _largest_process(session: int) -> float:
    pages = [0]
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            if int(fields[_SESSION]) == session:
                pages.append(int(fields[_RESIDENT_PAGES]))
    return max(pages) * os.sysconf("SC_PAGE_SIZE") / 1e6
