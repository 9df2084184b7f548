"""What differs between two studies, in words."""

import json
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cvn_assets.store.history import Manifest

_CELL_FILE_DEPTH = 4
"""Deeper down lie the same cell's rows for other variants."""


def describe_changes(before: "Manifest", after: "Manifest") -> list[str]:
    changes = list(_changed_settings(before.settings, after.settings))
    old, new = _folds(before), _folds(after)
    # Another version may store the same rows in other bytes.
    comparable = old.keys() & new.keys() if before.code == after.code else ()
    counts = {
        "added": len(new.keys() - old.keys()),
        "removed": len(old.keys() - new.keys()),
        "with other rows": sum(old[cell] != new[cell] for cell in comparable),
    }
    changes += [f"{count} cell{'s' * (count > 1)} {what}" for what, count in counts.items() if count]
    if before.code != after.code:
        changes.append("another version of cvn or its libraries")
    return changes or ["other cells succeeded or failed"]


def _changed_settings(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key in {**old, **new}:
        was, now = old.get(key), new.get(key)
        if isinstance(was, dict) and isinstance(now, dict):
            yield from _changed_settings(was, now, f"{prefix}{key}.")
        elif isinstance(was, dict) or isinstance(now, dict):
            yield f"{prefix}{key} {'removed' if now is None else 'added'}"
        elif was != now:
            yield f"{prefix}{key}: {_spelt(was)} → {_spelt(now)}"


def _spelt(value: object) -> str:
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)


def _folds(manifest: "Manifest") -> dict[PurePosixPath, str]:
    paths = {PurePosixPath(name): stored for name, stored in manifest.files.items()}
    return {
        path.parent: stored
        for path, stored in paths.items()
        if path.match("cells/*/*/captured-fold-*") and len(path.parts) == _CELL_FILE_DEPTH
    }
