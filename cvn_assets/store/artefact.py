"""One stored result: a file, and beside it a record of what it was made from.

The record is written last and holds the file's checksum, so a half-written or damaged file is never current.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from cvn_assets.errors import StaleError
from cvn_assets.files import in_the_way, keep_copy, write_atomically
from cvn_assets.store.fingerprints import digest, file_digest
from cvn_assets.store.home import claim_path, is_foreign, record_path


class Record(BaseModel):
    format: Literal[1] = 1
    fingerprint: str
    sha256: str
    facts: dict[str, Any]


@dataclass(frozen=True)
class Artefact:
    path: Path
    fingerprint: str

    @classmethod
    def found_at(cls, path: Path) -> "Artefact | None":
        """Whatever is stored whole at `path`, under the fingerprint that it was made with."""
        record = _read_record(path)
        found = cls(path, record.fingerprint) if record else None
        return found if found and found.is_current() else None

    def is_current(self) -> bool:
        record = _read_record(self.path)
        try:
            return record is not None and (record.fingerprint, record.sha256) == (
                self.fingerprint,
                file_digest(self.path),
            )
        except FileNotFoundError:
            return False

    @property
    def record(self) -> Record:
        record = _read_record(self.path)
        if record is None or record.fingerprint != self.fingerprint:
            raise self._stale()
        return record

    def read(self) -> bytes:
        expected = self.record.sha256
        content = self.path.read_bytes()
        if digest(content) != expected:
            raise self._stale()
        return content

    def write(self, content: bytes, **facts: Any) -> None:
        record = Record(fingerprint=self.fingerprint, sha256=digest(content), facts=facts)
        self._make_way(record.sha256)
        write_atomically(self.path, content, durable=False)
        write_atomically(record_path(self.path), record.model_dump_json().encode(), durable=False)
        claim_path(self.path).unlink(missing_ok=True)

    def ensure(self, make: Callable[[], bytes]) -> "Made":
        """Store `make()`, unless the current result is already there."""
        reused = self.is_current()
        if not reused:
            self.write(make())
        return Made(self, reused)

    def _make_way(self, sha256: str) -> None:
        """Only what this class wrote, and nobody has changed since, is replaced without a trace."""
        if is_foreign(self.path):
            raise in_the_way(self.path)
        if not self.path.exists():
            claim_path(self.path).parent.mkdir(parents=True, exist_ok=True)
            claim_path(self.path).touch()
        elif file_digest(self.path) != sha256 and not self.found_at(self.path):
            keep_copy(self.path)

    def _stale(self) -> StaleError:
        return StaleError(f"{self.path} is missing, damaged or out of date; `cvn run` makes it again")


def discard(paths: Iterable[Path]) -> None:
    """Delete those that are artefacts as they were stored. Anything else may be a user's."""
    for path in paths:
        if Artefact.found_at(path):
            path.unlink(missing_ok=True)
            record_path(path).unlink(missing_ok=True)


class Made(NamedTuple):
    artefact: Artefact
    reused: bool


def _read_record(path: Path) -> Record | None:
    try:
        return Record.model_validate_json(record_path(path).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
