"""Why a catch-up failed, in one line with no secret in it."""

import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

from filelock import Timeout

from cvn_assets.errors import CvnError
from cvn_assets.tracking.publishing import TIMEOUT_VARIABLE, URI_VARIABLE

_LONGEST = 300
_SECRET_VARIABLES = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")


def describe(error: BaseException) -> str:
    if isinstance(error, CvnError):
        return str(error)
    if isinstance(error, Timeout):
        return "another process is still publishing this home"
    if isinstance(error, ModuleNotFoundError) and error.name == "mlflow":
        return f"{URI_VARIABLE} is set, but MLflow is not installed; install cvn with its `mlflow` extra"
    *_, root = _chain(error)
    if isinstance(root, TimeoutError):
        text = f"gave no answer in {os.environ[TIMEOUT_VARIABLE]} s; {TIMEOUT_VARIABLE} allows more"
    elif isinstance(root, OSError) and root.strerror and not root.filename:
        text = f"cannot be reached: {root.strerror}"
    else:
        text = f"failed: {error}"
    return " ".join(_without_secrets(f"MLflow at {os.environ[URI_VARIABLE]} {text}").split())[:_LONGEST]


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _without_secrets(text: str) -> str:
    """Not parsed as a URL, because the errors that quote most are about addresses that do not parse."""
    login, _, place = os.environ[URI_VARIABLE].split("://", 1)[-1].rpartition("@")
    secrets = [login, login.partition(":")[2], place.partition("?")[2]]
    secrets += [*map(unquote, secrets), *(os.environ.get(name, "") for name in _SECRET_VARIABLES)]
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return re.sub(r"://\S*@", "://", text)
