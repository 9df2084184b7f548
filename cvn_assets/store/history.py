"""Finished studies. Each is a manifest that names its files in the store, and none is ever rewritten."""

import logging
from collections.abc import Callable, Iterator
from datetime import datetime
from heapq import merge
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from cvn_assets.errors import InputError
from cvn_assets.events import log_event
from cvn_assets.files import write_atomically
from cvn_assets.store.changes import describe_changes
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.home import Home
from cvn_assets.store.locks import locked

MANIFEST_FORMAT = 1
_SHOWN = "shown"


class Predecessor(BaseModel):
    """What a study keeps of the one before it, which may be pruned."""

    study: str
    finished: datetime
    decision: str
    summary: str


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
    follows: Predecessor | None = None


def placed(home: Home, manifest: Manifest) -> Manifest:
    """With the study that it follows and the changes since. Entering it, or pruning, alters neither."""
    for _, one in manifests(home):
        if one.study != manifest.study:
            follows = Predecessor.model_validate(one, from_attributes=True)
            return manifest.model_copy(
                update={"follows": follows, "changes": describe_changes(one, manifest)}
            )
        if one.follows:
            return manifest.model_copy(update={"follows": one.follows, "changes": one.changes})
    return manifest


def add_study(home: Home, manifest: Manifest) -> None:
    """Make it the latest study. If it is that already, nothing is written."""
    with locked(home, "history"):
        latest = latest_study(home)
        if not latest or (latest.study, latest.files) != (manifest.study, manifest.files):
            latest = placed(home, manifest)
            _write(home, _last_number(home) + 1, latest)
        if home.bucket:
            note_shown(home, latest)


def merge_studies(home: Home) -> int:
    """Give the bucket the folder's own studies, in their places by date. Returns how many it lacked."""
    with locked(home, "history"):
        own, shared = peek_studies(home.local), peek_studies(home)
        number = max(_last_number(home.local), _last_number(home))
        if lacking := [manifest for manifest in own if manifest not in shared]:
            later = [manifest for manifest in shared if manifest.finished > lacking[0].finished]
            for offset, manifest in enumerate(merge(later, lacking, key=attrgetter("finished")), 1):
                _write(home, number + offset, manifest)
        return len({manifest.study for manifest in lacking})


def peek_studies(home: Home) -> list[Manifest]:
    """Oldest first. No manifest of the folder's is written over by the bucket's of the same number."""
    return [manifest for _, manifest in _manifests(home, home.mirror.peek)][::-1]


def note_shown(home: Home, manifest: Manifest) -> None:
    """Remember which of a bucket's studies this folder has put at its documented paths."""
    if not was_shown(home, manifest):
        write_atomically(home.store.root / _SHOWN, fingerprint(manifest).encode(), durable=False)


def was_shown(home: Home, manifest: Manifest) -> bool:
    return home.local.mirror.read(home.store.root / _SHOWN) == fingerprint(manifest).encode()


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
    return _manifests(home, home.mirror.read)


def _manifests(home: Home, read: Callable[[Path], bytes | None]) -> Iterator[tuple[Path, Manifest]]:
    for path in sorted(_paths(home), reverse=True):
        try:
            manifest = Manifest.model_validate_json(read(path) or b"")
        except ValidationError:
            log_event("damaged_study_skipped", level=logging.WARNING, file=home.mirror.place(path))
            continue
        if manifest.format > MANIFEST_FORMAT:
            raise InputError(f"{path} was written by a newer release of cvn; upgrade to open it")
        yield path, manifest


def _write(home: Home, number: int, manifest: Manifest) -> None:
    content = manifest.model_dump_json(indent=1).encode()
    home.mirror.write(_folder(home) / f"{number:06}.json", content, must_be_new=True)


def _last_number(home: Home) -> int:
    return max((int(path.stem) for path in _paths(home)), default=0)


def _paths(home: Home) -> list[Path]:
    return list(home.mirror.sizes(_folder(home), f"{'[0-9]' * 6}.json"))


def _folder(home: Home) -> Path:
    return home.store.root / "studies"
