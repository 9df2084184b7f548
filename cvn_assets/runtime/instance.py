"""The Dagster instance inside a home."""

import json
import os
from pathlib import Path
from typing import Any

import dagster as dg
from filelock import FileLock
from joblib import cpu_count

from cvn_assets.files import SCRATCH_FILES, in_the_way, keep_copy, write_atomically
from cvn_assets.store.database import claim_database, postgres_url
from cvn_assets.store.home import Home

_POSTGRES_VARIABLE = "CVN_DAGSTER_DATABASE_URL"
_ON_POSTGRES = {"storage": {"postgres": {"postgres_url": {"env": _POSTGRES_VARIABLE}}}}


def instance_config(concurrent_runs: int) -> dict[str, Any]:
    return {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        "concurrency": {"runs": {"max_concurrent_runs": concurrent_runs}},
        "run_queue": {"dequeue_interval_seconds": 1},
        "run_monitoring": {"enabled": True, "poll_interval_seconds": 30, "max_runtime_seconds": 24 * 3600},
        # Capturing each step's output costs two more processes a run, and the steps print nothing.
        "compute_logs": {
            "module": "dagster._core.storage.noop_compute_log_manager",
            "class": "NoOpComputeLogManager",
        },
        "python_logs": {"python_log_level": "WARNING"},
        "retention": {"sensor": {"purge_after_days": 7}},
    }


def open_instance(home: Home, concurrent_runs: int | None = None) -> dg.DagsterInstance:
    """Create the instance if it is new, and point this process and its children at it."""
    config = instance_config(concurrent_runs or cpu_count())
    # One dagster.yaml cannot fall back between databases, so each has its own folder.
    folder = home.root / "dagster"
    if url := postgres_url():
        claim_database(home)
        folder = home.root / "dagster-postgres"
        os.environ[_POSTGRES_VARIABLE] = url.render_as_string(hide_password=False)
        config |= _ON_POSTGRES
    os.environ.update(DAGSTER_HOME=str(folder), CVN_HOME=str(home.root))
    with FileLock(home.lock_file("instance")):
        _prepare(folder, config)
    return dg.DagsterInstance.get()


def _prepare(folder: Path, config: dict[str, Any]) -> None:
    """Processes that create the databases at once, or die while doing so, corrupt them for good."""
    ready, settings = folder / "ready", folder / "dagster.yaml"
    if not ready.exists():
        if set(folder.glob("*")) - set(folder.glob(SCRATCH_FILES)) and not _is_as_written(settings):
            raise in_the_way(folder)
        for database in [*folder.glob("history/**/*.db*"), *folder.glob("schedules/*.db*")]:
            database.unlink()
    elif settings.exists() and not _is_as_written(settings):
        keep_copy(settings)
    # JSON is YAML.
    write_atomically(settings, json.dumps(config, indent=1).encode())
    if not ready.exists():
        with dg.DagsterInstance.get() as instance:
            instance.get_runs(limit=1)
            instance.get_asset_keys(limit=1)
            instance.all_instigator_state()
        ready.touch()


def _is_as_written(settings: Path) -> bool:
    try:
        stored = json.loads(settings.read_bytes())
        config = instance_config(stored["concurrency"]["runs"]["max_concurrent_runs"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return False
    return stored in (config, config | _ON_POSTGRES)
