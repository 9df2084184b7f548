"""Finished studies. Each is a manifest that names its files in the store, and none is ever rewritten."""

import logging
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from cvn_assets.errors import InputError
from cvn_assets.events import log_event
from cvn_assets.files import write_atomically
from cvn_assets.store.changes import describe_changes
from cvn_assets.store.home import Home

MANIFEST_FORMAT = 1


class Manifest(BaseModel):
    format: int = MANIFEST_FORMAT
    study: str
    """The fingerprint of its folds, settings and results. A study that comes out the same has the same."""
    finished: datetime
    decision: str
    summary: str
    settings: dict[str, Any]
    files: dict[str, str]
    """The stored object behind each of its paths in the home."""
    code: str | None = None
    """The version of all its stages' code together."""
    changes: list[str] = Field(default_factory=list)
    """What differs from the study before it."""


def add_study(home: Home, manifest: Manifest) -> None:
    """Make it the latest study. If it is that already, nothing is written."""
    with FileLock(home.lock_file("history")):
        latest = latest_study(home)
        if latest and (latest.study, latest.files) == (manifest.study, manifest.files):
            return
        before = next((one for _, one in manifests(home) if one.study != manifest.study), None)
        changes = describe_changes(before, manifest) if before else []
        number = max((int(path.stem) for path in _paths(home)), default=0) + 1
        content = manifest.model_copy(update={"changes": changes}).model_dump_json(indent=1)
        write_atomically(_folder(home) / f"{number:06}.json", content.encode())


def latest_study(home: Home) -> Manifest | None:
    return next((manifest for _, manifest in manifests(home)), None)


def list_studies(home: Home) -> list[Manifest]:
    """Newest first. A study that was come back to is listed once, at its last time."""
    newest: dict[str, Manifest] = {}
    for _, manifest in manifests(home):
        newest.setdefault(manifest.study, manifest)
    return list(newest.values())


def manifests(home: Home) -> Iterator[tuple[Path, Manifest]]:
    """Each manifest with its file, newest first."""
    for path in sorted(_paths(home), reverse=True):
        try:
            manifest = Manifest.model_validate_json(path.read_bytes())
        except ValidationError:
            log_event("damaged_study_skipped", level=logging.WARNING, file=path)
            continue
        if manifest.format > MANIFEST_FORMAT:
            raise InputError(f"{path} was written by a newer release of cvn; upgrade to open it")
        yield path, manifest


def _paths(home: Home) -> Iterator[Path]:
    return _folder(home).glob(f"{'[0-9]' * 6}.json")


def _folder(home: Home) -> Path:
    return home.store.root / "studies"
