"""The paths that mean the latest study, such as `report.html` and `cells/<crypto>/<fold>/models/`.

They only show files that the store holds, so one is ours exactly if the store has its content. Anything else
is a user's, or has been edited, and is never lost.
"""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from cvn_assets.files import PARTIAL_SUFFIX, in_the_way, keep_copy, replacing
from cvn_assets.store.artefacts import object_name_of
from cvn_assets.store.history import latest_study
from cvn_assets.store.home import TOP_FILES, Home


def show(home: Home, files: Mapping[str, str], clearing: Path | None = None) -> None:
    """Put each stored object at its path in the home. Our other files under `clearing` are removed."""
    with FileLock(home.lock_file("latest")):
        for name, stored in files.items():
            _show(home, name, stored)
        if clearing:
            _clear(home, clearing, {home.root / name for name in files})


def shown_object(home: Home, name: str) -> str | None:
    """The stored object that is shown at this path, if the file there is one."""
    path = home.root / name
    return found if path.is_file() and home.store.holds(found := object_name_of(path)) else None


def shown_objects(home: Home) -> set[str]:
    paths = [*(home.root / name for name in TOP_FILES), *home.cells.rglob("*")]
    return {object_name_of(path) for path in paths if path.is_file()}


def is_foreign(home: Home, name: str) -> bool:
    """Whether something lies under one of the home's top names though cvn never wrote there."""
    if not os.path.lexists(home.root / name) or shown_object(home, name):
        return False
    latest = latest_study(home)
    return not ((home.root / name).is_file() and latest and name in latest.files)


def _show(home: Home, name: str, stored: str) -> None:
    path, source = home.root / name, home.store.path_of(stored)
    is_top = name in TOP_FILES
    if path.is_file() and (object_name_of(path) == stored if is_top else path.samefile(source)):
        return
    if is_top and is_foreign(home, name):
        raise in_the_way(path)
    if path.is_file() and not shown_object(home, name):
        keep_copy(path)
    with replacing(path) as scratch:
        # People open the top files in programs that save in place, so those are copies. The bulk is linked.
        with suppress(OSError):
            if not is_top:
                scratch.hardlink_to(source)
        if not scratch.exists():
            shutil.copyfile(source, scratch)


def _clear(home: Home, folder: Path, wanted: set[Path]) -> None:
    for path in sorted(set(folder.rglob("*")) - wanted, reverse=True):
        if path.is_dir():
            with suppress(OSError):
                path.rmdir()
        elif path.suffix != PARTIAL_SUFFIX and shown_object(home, str(path.relative_to(home.root))):
            path.unlink()
