"""Giving MLflow what it lacks of a home. Any step can be interrupted, and all of it repeated."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

from mlflow.exceptions import MlflowException

from cvn_assets.errors import CvnError
from cvn_assets.store.history import list_studies
from cvn_assets.store.home import Home
from cvn_assets.store.model_versions import Entry, ModelLog, cryptos_with_models
from cvn_assets.tracking.causes import describe
from cvn_assets.tracking.experiment import Experiment
from cvn_assets.tracking.models import Registry
from cvn_assets.tracking.names import name_of_home
from cvn_assets.tracking.publishing import Receipt
from cvn_assets.tracking.studies import publish_study


class _LogAsRead(ModelLog):
    """Read once, so that a refit meanwhile cannot name a champion that was not there to publish."""

    def entries(self) -> Iterator[Entry]:
        return iter(self._entries)

    @cached_property
    def _entries(self) -> list[Entry]:
        return list(super().entries())


class CatchUp:
    def __init__(self, home: Home, receipt: Receipt, on_progress: Callable[[], None]) -> None:
        self._home, self._receipt, self._on_progress = home, receipt, on_progress

    def run(self) -> None:
        """Models go first, as a stale champion matters more than a missing study."""
        self._receipt.experiment = name_of_home(self._home)
        experiment = Experiment(self._receipt.experiment, self._on_progress)
        registry = Registry(experiment)
        for crypto in cryptos_with_models(self._home):
            with self._apart(crypto):
                self._publish_models(registry, _LogAsRead(self._home, crypto))
        published = experiment.keys("study")
        for manifest in reversed(list_studies(self._home)):
            if manifest.study not in published:
                with self._apart(f"study {manifest.study}"):
                    publish_study(experiment, self._home, manifest)
                    self._receipt.studies += 1

    def _publish_models(self, registry: Registry, log: ModelLog) -> None:
        for name, versions in registry.models_of(log).items():
            registry.claim(name, log)
            for version in registry.lacking(name, versions):
                with self._apart(f"{log.crypto} version {version.number}"):
                    registry.add(name, log, version)
                    self._receipt.versions += 1
            self._receipt.champions |= registry.crown(name, log)

    @contextmanager
    def _apart(self, subject: str) -> Iterator[None]:
        """A fault of one thing holds back no other. One of the connection ends the catch-up."""
        self._on_progress()
        try:
            yield
        except (CvnError, ValueError, LookupError, MlflowException) as error:
            if isinstance(error, MlflowException) and error.error_code != "INVALID_PARAMETER_VALUE":
                raise
            self._receipt.problems.append(f"{subject}: {describe(error)}")
