"""The immutable store. A file is kept once, under the digest of its content, and is never changed.

An artefact is what one stage made for one partition: a record, under the fingerprint of all that went into
it, which names its files. The record is written last, so half-written work is never found.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from cvn_assets.errors import StaleError
from cvn_assets.files import replacing, write_atomically
from cvn_assets.store.fingerprints import digest, file_digest, fingerprint

_DIGEST_LENGTH = 32
_OBJECT_NAME = re.compile(rf"[0-9a-f]{{{_DIGEST_LENGTH}}}\.\w+")
_READ_ONLY = 0o444
_Shape = TypeVar("_Shape", bound=BaseModel)


@dataclass(frozen=True)
class Output:
    """What a stage's function returns."""

    files: Mapping[str, bytes]
    """By their paths within the partition's folder. The first is the main one."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """A few plain values that can be had without reading the files."""
    blocks: str | None = None
    """Why no later stage may run, if this one found a fault."""


class Failure(BaseModel):
    """Why a stage's last attempt raised. Unlike an artefact it is no result, and the stage is tried again."""

    message: str
    is_bad_input: bool


class _Record(BaseModel):
    format: Literal[1] = 1
    objects: dict[str, str]
    facts: dict[str, Any]
    blocks: str | None


@dataclass(frozen=True)
class Artefact:
    store: "Store"
    fingerprint: str
    objects: Mapping[str, str]
    """The stored object behind each of its files."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    blocks: str | None = None

    @property
    def digest(self) -> str:
        """Of the content alone. Later stages are keyed by it, so an equal result redoes nothing."""
        return fingerprint(list(self.objects.values()))

    def path(self, name: str | None = None) -> Path:
        return self.store.path_of(self._object(name))

    def read(self, name: str | None = None) -> bytes:
        """One of its files, by default the main one."""
        return self.store.read(self._object(name))

    def _object(self, name: str | None) -> str:
        return self.objects[name] if name else next(iter(self.objects.values()))


@dataclass(frozen=True)
class Store:
    root: Path

    def find(self, made_from: str) -> Artefact | None:
        """The artefact with this fingerprint, if all of it is there and undamaged."""
        record = _read(_Record, self._record_path(made_from))
        if record is None or not all(map(self.holds, record.objects.values())):
            return None
        return Artefact(self, made_from, record.objects, record.facts, record.blocks)

    def put(self, made_from: str, output: Output) -> Artefact:
        objects = {name: self.add(content, name) for name, content in output.files.items()}
        record = _Record(objects=objects, facts=dict(output.facts), blocks=output.blocks)
        write_atomically(self._record_path(made_from), record.model_dump_json().encode(), durable=False)
        return Artefact(self, made_from, objects, record.facts, record.blocks)

    def add(self, content: bytes, file_name: str) -> str:
        """Keep one file, and return its object's name. A damaged copy is mended."""
        name = _object_name(digest(content), file_name)
        if not self.holds(name):
            with replacing(self.path_of(name)) as scratch:
                scratch.write_bytes(content)
                scratch.chmod(_READ_ONLY)
        return name

    def holds(self, name: str) -> bool:
        try:
            return object_name_of(self.path_of(name)) == name
        except FileNotFoundError:
            return False

    def read(self, name: str) -> bytes:
        path = self.path_of(name)
        if not path.exists() or _object_name(digest(content := path.read_bytes()), name) != name:
            raise StaleError(f"{path} is missing or damaged; `cvn run` makes it again")
        return content

    def path_of(self, name: str) -> Path:
        return self.root / "objects" / name[:2] / name

    def find_failure(self, made_from: str) -> Failure | None:
        return _read(Failure, self._failure_path(made_from))

    def put_failure(self, made_from: str, failure: Failure) -> None:
        write_atomically(self._failure_path(made_from), failure.model_dump_json().encode(), durable=False)

    def objects(self) -> Iterator[Path]:
        return (path for path in self.root.glob("objects/*/*") if _OBJECT_NAME.fullmatch(path.name))

    def forget_broken_records(self) -> None:
        """Delete the records that name an object which is gone."""
        for path in self.root.glob("records/*/*.json"):
            record = _read(_Record, path)
            if record and not all(self.path_of(name).exists() for name in record.objects.values()):
                path.unlink()

    @property
    def last_change(self) -> list[int]:
        """Differs after any artefact or failure is stored."""
        folders = [*self.root.glob("records/*"), *self.root.glob("failures")]
        return [folder.stat().st_mtime_ns for folder in sorted(folders)]

    def _record_path(self, made_from: str) -> Path:
        return self.root / "records" / made_from[:1] / f"{made_from}.json"

    def _failure_path(self, made_from: str) -> Path:
        return self.root / "failures" / f"{made_from}.json"


def object_name_of(path: Path) -> str:
    """The name under which the store would keep this file."""
    return _object_name(file_digest(path), path.name)


def _object_name(sha256: str, file_name: str) -> str:
    return sha256[:_DIGEST_LENGTH] + PurePath(file_name).suffix


def _read(shape: type[_Shape], path: Path) -> _Shape | None:
    try:
        return shape.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
