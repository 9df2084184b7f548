"""Homes of format 1, which kept only the latest work, each file with a record in a `.records` folder.

Every step can be repeated. The new stamp is written only when all is in the store, and the old records are
removed only after that, so a migration that is interrupted starts again and loses nothing.
"""

import html
import json
import os
import re
import shlex
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import tomli_w

from cvn_assets.errors import SettingsError
from cvn_assets.events import log_event
from cvn_assets.files import write_atomically
from cvn_assets.settings.file import read_toml
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import BASELINE
from cvn_assets.store.fingerprints import file_digest
from cvn_assets.store.history import Manifest, add_study
from cvn_assets.store.home import DECISION, REPORT, RESULTS, Home
from cvn_assets.store.latest_files import show
from cvn_assets.store.stored_settings import SETTINGS_FORMAT, StoredSettings

_RECORDS = ".records"
_SCORES = "scores.bin"
_SETTINGS = re.compile(r"<summary>Settings</summary><pre>(.*?)</pre>", re.DOTALL)
_REPRODUCING_COMMAND = re.compile(r"<pre>(cvn run --home .*?)</pre>", re.DOTALL)


def has_leftovers(home: Home) -> bool:
    return any(home.root.glob(f"{_RECORDS}/*.json")) or any(home.cells.glob(f"*/{_RECORDS}"))


def import_format_1(home: Home) -> None:
    """Put the home's files in the store, and its last results in the history."""
    _upgrade_settings(home)
    records = dict(_whole_files(home))
    files = {name: home.store.add((home.root / name).read_bytes(), name) for name in records}
    # The copies must outlast a power cut before the originals give way to them.
    os.sync()
    if DECISION in files:
        decision = json.loads(home.store.read(files[DECISION]))
        finished = datetime.fromtimestamp((home.root / DECISION).stat().st_mtime, UTC)
        add_study(
            home,
            Manifest(
                study=records[DECISION]["fingerprint"],
                finished=finished.replace(microsecond=0),
                decision=decision["decision"],
                summary=decision["summary"],
                settings=_reported_settings(home).model_dump(mode="json"),
                files=_with_strays_apart(home, files, records),
            ),
        )
    show(home, files)
    log_event("home_migrated", home=home.root, files=len(files))


def remove_leftovers(home: Home) -> None:
    for folder in list(home.cells.rglob(_RECORDS)):
        shutil.rmtree(folder)
    for record in home.root.glob(f"{_RECORDS}/*.json"):
        record.unlink()
    with suppress(OSError):
        (home.root / _RECORDS).rmdir()


def _whole_files(home: Home) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each file that still matches its record. One that was edited or damaged stays where it is."""
    for path in sorted([*home.root.glob(f"{_RECORDS}/*.json"), *home.cells.rglob(f"{_RECORDS}/*.json")]):
        file = path.parent.parent / path.stem
        with suppress(ValueError, KeyError, TypeError, FileNotFoundError):
            if (record := json.loads(path.read_bytes()))["sha256"] == file_digest(file):
                yield file.relative_to(home.root).as_posix(), record


def _with_strays_apart(home: Home, files: dict[str, str], records: dict[str, Any]) -> dict[str, str]:
    """Cells of an earlier study, or of a run that never ended, are kept too, but not as this study's."""
    rows = pq.read_table(home.store.path_of(files[RESULTS])) if RESULTS in files else None
    scored = set(rows["fingerprint"].to_pylist()) if rows else set()
    strays = tuple(
        name.removesuffix(_SCORES)
        for name, record in records.items()
        if name.endswith(_SCORES) and record["fingerprint"] not in scored
    )
    return {f"other/{name}" if name.startswith(strays) else name: stored for name, stored in files.items()}


def _reported_settings(home: Home) -> Settings:
    """Those of the last results. The home's own are newer if a later run never ended."""
    with suppress(ValueError, KeyError):
        if text := _from_report(home, _SETTINGS):
            return Settings.checked(_upgraded(tomllib.loads(text)))
    return StoredSettings.read(home).settings


def _upgraded(settings: dict[str, Any]) -> dict[str, Any]:
    """Its variants took their trees from the study, not the baseline, and its market could be one bar."""
    variants = settings["variants"]
    of_study = {key: settings["trees"][key] for key in variants[BASELINE]["trees"]}
    for variant in variants.values():
        variant["trees"] = of_study | variant["trees"]
    settings["synthetic"]["bars"] = max(settings["synthetic"]["bars"], 2)
    return settings


def _upgrade_settings(home: Home) -> None:
    if not home.settings_file.exists():
        return
    try:
        stored = read_toml(home.settings_file)
        if stored["stored"]["format"] != 1:
            return
        stored = _upgraded(stored)
    except (ValueError, KeyError, TypeError):
        raise SettingsError(f"{home.settings_file} is damaged; delete it and name the data again") from None
    stored["stored"] |= {"format": SETTINGS_FORMAT, "home": str(_first_place(home))}
    write_atomically(home.settings_file, tomli_w.dumps(stored).encode())


def _first_place(home: Home) -> Path:
    """Where the home was when its paths were written down. Only the report says."""
    command = _from_report(home, _REPRODUCING_COMMAND)
    return Path(shlex.split(command)[-1]) if command else home.root


def _from_report(home: Home, pattern: re.Pattern[str]) -> str | None:
    report = home.root / REPORT
    found = pattern.search(report.read_text("utf-8", "replace")) if report.exists() else None
    return html.unescape(found[1]) if found else None
