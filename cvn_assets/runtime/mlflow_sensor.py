"""The sensor that keeps MLflow up to date while the UI runs."""

import time
from subprocess import Popen

import dagster as dg

from cvn_assets.errors import CvnError
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.history import latest_study
from cvn_assets.store.home import Home
from cvn_assets.store.model_versions import ModelLog, cryptos_with_models
from cvn_assets.tracking.publishing import is_tracked, receipt_of, start_catch_up

_TICK_SECONDS = 10
_RETRY_SECONDS = 60
# Only MLflow can say that it has lost something.
_RECHECK_SECONDS = 900


def mlflow_sensors(home: Home) -> list[dg.SensorDefinition]:
    if not is_tracked():
        return []
    publisher = _Publisher(home)

    @dg.sensor(minimum_interval_seconds=_TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING)
    def mlflow() -> dg.SkipReason:
        """Publishes finished studies and current models to `MLFLOW_TRACKING_URI`."""
        try:
            return dg.SkipReason(publisher.tick())
        except (CvnError, OSError) as error:
            return dg.SkipReason(str(error))

    return [mlflow]


class _Publisher:
    """A tick never waits for a catch-up, so a slow MLflow holds up no other sensor."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._catch_up: Popen[bytes] | None = None
        self._state: str | None = None
        self._problem: str | None = None
        self._due = 0.0

    def tick(self) -> str:
        if self._catch_up and self._catch_up.poll() is not None:
            receipt, self._catch_up = receipt_of(self._catch_up), None
            receipt.log_changes()
            if receipt.problem != self._problem:
                receipt.log_problem()
            self._problem = receipt.problem
            self._due = time.monotonic() + (_RETRY_SECONDS if self._problem else _RECHECK_SECONDS)
        if not self._catch_up:
            state = _state_of(self._home)
            if state != self._state or time.monotonic() >= self._due:
                self._state, self._catch_up = state, start_catch_up(self._home)
        return self._problem or ("Publishing." if self._catch_up else "MLflow is up to date.")


def _state_of(home: Home) -> str:
    logs = (ModelLog(home, crypto) for crypto in cryptos_with_models(home))
    return fingerprint(latest_study(home), [_last_change(log) for log in logs])


def _last_change(log: ModelLog) -> object:
    """One crypto's damaged log must not keep the others from being published."""
    try:
        return next(log.entries(), None)
    except CvnError as error:
        return str(error)
