"""A study of four small cells, driven through the `cvn` command as a user would drive it."""

import json
import os
import socket
import time
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from cvn_assets.dataset.fold_file import write_fold
from tests.market import folds_of, made_up_candles
from tests.warm import CVN as CVN
from tests.warm import start_cvn

SETTINGS = "trees.n_estimators = 30\n"
CELL_KEY = ["crypto", "fold", "variant", "calibration"]
ROWS_PER_CELL = 5 * 7


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while True:
        asked = time.monotonic()
        if found := condition():
            return found
        assert asked < deadline, "waited in vain"
        # A question that is dear to answer would take the cores from the work that it waits for.
        time.sleep(min(max(0.2, 3 * (time.monotonic() - asked)), 2))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class SmallStudy:
    folder: Path
    env: dict = field(default_factory=dict)

    @classmethod
    def create(cls, folder, cryptos=("AAA", "BBB")):
        study = cls(folder)
        for coin, crypto in enumerate(cryptos):
            for number, fold in enumerate(folds_of(made_up_candles(coin, bars=5000), folds=2), 1):
                write_fold(fold, study.fold_file(crypto, number))
        study.configure()
        return study

    @property
    def home(self):
        return self.folder / ".cvn"

    def fold_file(self, crypto, fold):
        return self.folder / "folds" / f"captured-fold-{crypto}-{fold}.parquet"

    def configure(self, more=""):
        (self.folder / "cvn.toml").write_text(f'data.folds = "folds"\n{SETTINGS}{more}\n')

    def spoil(self, crypto, fold, column="leak"):
        table = pd.read_parquet(self.fold_file(crypto, fold))
        table.assign(**{column: table["label"]}).to_parquet(self.fold_file(crypto, fold))

    def start(self, *arguments, **options):
        return start_cvn(*arguments, cwd=self.folder, env=os.environ | self.env, **options)

    def run(self, *arguments, exits=0, cold=False):
        """`cvn run --json`, as its answer and its log."""
        process = self.start("run", "--json", *arguments, cold=cold)
        output, log = process.communicate(timeout=600)
        assert process.returncode == exits, log
        assert "Traceback" not in log, log
        return {**json.loads(output or "{}"), "log": log}

    def results(self):
        return pd.read_parquet(self.home / "finetune_results.parquet")

    def work(self, pattern="*/*/fits/*"):
        """When each stored file was last written."""
        cells = self.home / "cells"
        found = (path for path in cells.glob(pattern) if path.is_file() and not path.name.startswith("."))
        return {str(path.relative_to(cells)): path.stat().st_mtime_ns for path in found}
