"""The process that makes MLflow agree with one home. It prints a `Receipt`."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from cvn_assets.errors import CvnError
from cvn_assets.store.history import list_studies
from cvn_assets.store.home import Home
from cvn_assets.store.locks import locked
from cvn_assets.store.model_versions import Entry, ModelLog, cryptos_with_models
from cvn_assets.tracking.causes import describe
from cvn_assets.tracking.names import name_of_home
from cvn_assets.tracking.publishing import Receipt

if TYPE_CHECKING:
    from cvn_assets.tracking.experiment import Experiment

_LOCK_SECONDS = 30
_STALL_SECONDS = 60


class _LogAsRead(ModelLog):
    """Read once, so that a refit meanwhile cannot name a champion that was not there to publish."""

    def entries(self) -> Iterator[Entry]:
        return iter(self._entries)

    @cached_property
    def _entries(self) -> list[Entry]:
        return list(super().entries())


class _CatchUp:
    def __init__(self, home: Home, answer: TextIO) -> None:
        self.home, self.answer, self.receipt = home, answer, Receipt()
        self.progress = threading.Event()

    def run(self) -> None:
        threading.Thread(target=self._end_if_stalled, daemon=True).start()
        try:
            self._publish()
        except Exception as error:
            self.receipt.problems.insert(0, describe(error))
        self._end()

    def _publish(self) -> None:
        from cvn_assets.tracking.experiment import Experiment

        # The home is read under the lock, so a slow process cannot bring an older champion back.
        with locked(self.home, "mlflow", _LOCK_SECONDS):
            self.receipt.experiment = name_of_home(self.home)
            experiment = Experiment(self.receipt.experiment, self.progress.set)
            self._publish_models(experiment)
            self._publish_studies(experiment)

    def _publish_models(self, experiment: "Experiment") -> None:
        from cvn_assets.tracking.models import Registry

        registry = Registry(experiment)
        for crypto in cryptos_with_models(self.home):
            log = _LogAsRead(self.home, crypto)
            with self._apart(crypto):
                for name, versions in registry.models_of(log).items():
                    registry.claim(name, log)
                    for version in registry.lacking(name, versions):
                        with self._apart(f"{crypto} version {version.number}"):
                            registry.add(name, log, version)
                            self.receipt.versions += 1
                    self.receipt.champions |= registry.crown(name, log)

    def _publish_studies(self, experiment: "Experiment") -> None:
        published = experiment.keys("study")
        for manifest in reversed(list_studies(self.home)):
            if manifest.study not in published:
                from cvn_assets.tracking.studies import publish_study

                with self._apart(f"study {manifest.study}"):
                    publish_study(experiment, self.home, manifest)
                    self.receipt.studies += 1

    @contextmanager
    def _apart(self, subject: str) -> Iterator[None]:
        """A fault of one thing holds back no other. One of the connection ends the catch-up."""
        from cvn_assets.tracking.experiment import is_rejection

        self.progress.set()
        try:
            yield
        except Exception as error:
            if not (isinstance(error, CvnError) or is_rejection(error)):
                raise
            self.receipt.problems.append(f"{subject}: {describe(error)}")

    def _end_if_stalled(self) -> None:
        """MLflow's timeout covers neither a name lookup nor the clients of databases and buckets."""
        while self.progress.wait(_STALL_SECONDS):
            self.progress.clear()
        self.receipt.problems.insert(0, f"MLflow made no progress in {_STALL_SECONDS} s")
        self._end()

    def _end(self) -> None:
        print(self.receipt.model_dump_json(), file=self.answer, flush=True)
        # A stalled thread would hold an orderly exit up.
        os._exit(0)


if __name__ == "__main__":
    # MLflow prints links to its runs.
    receipt_stream, sys.stdout = sys.stdout, sys.stderr
    _CatchUp(Home.at(Path(sys.argv[1])), receipt_stream).run()
