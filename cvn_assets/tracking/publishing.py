"""Starting a catch-up in a process of its own, and saying how it went."""

import logging
import os
import subprocess
import sys

from pydantic import BaseModel, ValidationError

from cvn_assets.events import log_event
from cvn_assets.store.home import Home

URI_VARIABLE = "MLFLOW_TRACKING_URI"
TIMEOUT_VARIABLE = "MLFLOW_HTTP_REQUEST_TIMEOUT"
_TIMEOUT_SECONDS = "5"
_OVERRIDES = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # The next catch-up is the retry. MLflow's own take minutes, and can create a thing twice.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    # It would upload the project files of the folder that the command was started in.
    "MLFLOW_UV_AUTO_DETECT": "false",
}


class Receipt(BaseModel):
    """What one catch-up changed in MLflow, and what it could not."""

    experiment: str | None = None
    studies: int = 0
    versions: int = 0
    champions: dict[str, str | None] = {}
    """The version that each alias was moved to, by registered model."""
    problems: list[str] = []

    @property
    def problem(self) -> str | None:
        more = f" (and {len(self.problems) - 1} more)" if self.problems[1:] else ""
        return self.problems[0] + more if self.problems else None

    def log_changes(self) -> None:
        if self.studies or self.versions:
            log_event(
                "mlflow_published", experiment=self.experiment, studies=self.studies, versions=self.versions
            )
        for model, version in self.champions.items():
            log_event("mlflow_champion", model=model, version=version)

    def log_problem(self) -> None:
        if self.problem:
            note = "The home has everything, and the next run, refit or rollback tries again."
            log_event("mlflow_is_behind", level=logging.WARNING, cause=self.problem, note=note)


def is_tracked() -> bool:
    return bool(os.environ.get(URI_VARIABLE))


def publish(home: Home) -> None:
    """Make MLflow agree with the home. Whatever prevents that is one warning, and never an error."""
    if is_tracked():
        try:
            receipt = receipt_of(start_catch_up(home))
        except OSError as error:
            receipt = Receipt(problems=[f"the publishing process could not start: {error}"])
        receipt.log_changes()
        receipt.log_problem()


def start_catch_up(home: Home) -> subprocess.Popen[bytes]:
    # With -P, no file in the user's folder can stand in for a library.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "cvn_assets.tracking.process", home.root],
        env=os.environ
        | _OVERRIDES
        | {TIMEOUT_VARIABLE: os.environ.get(TIMEOUT_VARIABLE) or _TIMEOUT_SECONDS},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        # MLflow's log quotes the address with its password.
        stderr=subprocess.DEVNULL,
    )


def receipt_of(catch_up: subprocess.Popen[bytes]) -> Receipt:
    """Waits for its end."""
    try:
        return Receipt.model_validate_json(catch_up.communicate()[0])
    except ValidationError:
        return Receipt(problems=[f"the publishing process ended with status {catch_up.returncode}"])
    finally:
        catch_up.kill()
