"""The ledger of tries: which models each study judged, against which baseline and on which test rows.

Each entry is a file of its own that never changes, so runs on several machines need no lock to add theirs.
It names no stored object, and so outlasts `cvn prune`.
"""

import json
import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import BaseModel

from cvn_assets.errors import InputError
from cvn_assets.events import log_event
from cvn_assets.store.history import peek_studies
from cvn_assets.store.home import Home
from cvn_assets.store.judged_rows import JudgedRows, are_same_rows

LEDGER_FORMAT = 1
_ENTRIES = "*/*.json"


class Try(BaseModel):
    """One variant or model, known by what it does."""

    changes: str
    """A digest of its recipe, or of what it changes of the baseline's, but for its features' files."""
    sources: list[str]
    """The names of the files that those come from."""
    captures: dict[str, str]
    """If it has such files: what it captured in each cell, by a name for the data there."""

    def repeats(self, other: "Try") -> bool:
        """Of two with the same `changes`. Values tell best, as a file can be edited, renamed or extended."""
        if cells := self.captures.keys() & other.captures.keys():
            return all(self.captures[cell] == other.captures[cell] for cell in cells)
        return self.sources == other.sources


class Entry(BaseModel):
    format: int = LEDGER_FORMAT
    tries: list[Try]
    """Its variants, by what they change."""
    models: list[Try]
    """Its baseline and variants, by their whole recipes."""
    label: str
    """A digest of the settings behind the labels in `rows`."""
    rows: dict[str, JudgedRows]

    def has_rows_of(self, other: "Entry") -> bool:
        return are_same_rows(self.rows, other.rows, have_one_label=self.label == other.label)


def count_distinct(tries: Iterable[Try]) -> int:
    distinct = defaultdict[str, list[Try]](list)
    for one in tries:
        if not any(map(one.repeats, distinct[one.changes])):
            distinct[one.changes].append(one)
    return sum(map(len, distinct.values()))


def read_entries(home: Home) -> Mapping[tuple[str, str], Entry | None]:
    """By baseline and name. A damaged one is None."""
    paths = sorted(home.mirror.sizes(_folder(home), _ENTRIES))
    # Entries never change, so a sound copy on disk saves asking the bucket.
    return {(path.parent.name, path.stem): _read(home.local, path) or _read(home, path) for path in paths}


def has_entry(home: Home, baseline: str, name: str) -> bool:
    return _read(home, _path(home, baseline, name)) is not None


def add_entry(home: Home, baseline: str, name: str, entry: Entry) -> None:
    home.mirror.write(_path(home, baseline, name), entry.model_dump_json().encode())


def discard_damaged(home: Home) -> None:
    for key in [key for key, entry in read_entries(home).items() if entry is None]:
        path, why = _path(home, *key), "it is damaged, and the history no longer has its study"
        log_event("study_not_counted", level=logging.WARNING, file=home.mirror.place(path), why=why)
        home.mirror.delete(path)


def covers_history(home: Home) -> bool:
    """Whether the studies that finished with no ledger to enter have been entered since."""
    return home.mirror.peek(_note(home)) is not None


def note_history(home: Home, *, is_covered: bool) -> None:
    if is_covered:
        home.mirror.write(_note(home), b"")
    else:
        home.mirror.delete(_note(home))


def send_ledger(home: Home) -> None:
    """Give the bucket the folder's own entries, before its studies."""
    own, shared = (place.mirror.sizes(_folder(home), _ENTRIES) for place in (home.local, home))
    for path in own.keys() - shared.keys():
        home.mirror.write(path, path.read_bytes())
    if own or peek_studies(home.local):
        places = (home.local, home)
        note_history(home, is_covered=all(covers_history(one) or not peek_studies(one) for one in places))


def _read(home: Home, path: Path) -> Entry | None:
    try:
        given = json.loads(content := home.mirror.read(path) or b"")
        if given["format"] <= LEDGER_FORMAT:
            return Entry.model_validate_json(content)
    except (ValueError, KeyError, TypeError):
        return None
    raise InputError(f"{home.mirror.place(path)} was written by a newer release of cvn; upgrade to open it")


def _path(home: Home, baseline: str, name: str) -> Path:
    return _folder(home) / baseline / f"{name}.json"


def _note(home: Home) -> Path:
    return _folder(home) / "history-entered"


def _folder(home: Home) -> Path:
    return home.store.root / "tries"
