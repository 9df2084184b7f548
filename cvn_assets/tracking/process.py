"""The process in which a catch-up runs. It prints a `Receipt`, whatever MLflow does."""

import os
import sys
import threading
from pathlib import Path
from typing import NoReturn

from cvn_assets.garbage import collect_garbage_seldom
from cvn_assets.store.home import Home
from cvn_assets.store.locks import locked
from cvn_assets.tracking.causes import describe
from cvn_assets.tracking.publishing import TIMEOUT_VARIABLE, Receipt

_LOCK_SECONDS = 30
_TIMEOUTS_PER_STEP = 4


def main() -> None:
    collect_garbage_seldom()
    # MLflow prints links to its runs.
    sys.stdout = sys.stderr
    receipt, progress = Receipt(), threading.Event()
    try:
        from cvn_assets.tracking.catch_up import CatchUp

        home, seconds = Home.at(Path(sys.argv[1])), _TIMEOUTS_PER_STEP * int(os.environ[TIMEOUT_VARIABLE])
        # The home is read under the lock, so a slow process cannot bring an older champion back.
        with locked(home, "mlflow", _LOCK_SECONDS):
            threading.Thread(target=_end_if_stalled, args=(receipt, progress, seconds), daemon=True).start()
            CatchUp(home, receipt, progress.set).run()
    except Exception as error:
        receipt.problems.insert(0, describe(error))
    _end(receipt)


def _end_if_stalled(receipt: Receipt, progress: threading.Event, seconds: int) -> None:
    """MLflow's timeout covers neither a name lookup nor the clients of databases and buckets."""
    while progress.wait(seconds):
        progress.clear()
    receipt.problems.insert(0, f"MLflow made no progress in {seconds} s; {TIMEOUT_VARIABLE} allows more")
    _end(receipt)


def _end(receipt: Receipt) -> NoReturn:
    print(receipt.model_dump_json(), file=sys.__stdout__, flush=True)
    # A stalled thread would hold an orderly exit up.
    os._exit(0)


if __name__ == "__main__":
    main()
