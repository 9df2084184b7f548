"""Short digests of data and settings, which key all stored work."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from pydantic_core import to_json

from cvn_assets.errors import InputError


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def fingerprint(*parts: object) -> str:
    """A digest of settings and other plain values."""
    return digest(to_json(parts, fallback=str))[:20]


def file_digest(path: Path) -> str:
    return _digest_of_version(path, file_version(path))


def file_version(path: Path) -> tuple[int, ...]:
    """Changes with any write to the file, even one that restores its size and modification time."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def unchanged(digests: Mapping[Path, str]) -> Iterator[None]:
    """Raise unless the files hold the bytes of these digests for the whole of the block that reads them."""
    versions = {path: file_version(path) for path in digests if path.exists()}
    try:
        yield
    finally:
        for path, expected in digests.items():
            # The version shows a write that was undone, and the bytes one within a tick of the disk's clock.
            if not path.exists() or (_hash(path), file_version(path)) != (expected, versions.get(path)):
                _digest_of_version.cache_clear()
                raise InputError(f"{path} changed while it was being read; run again once it is written")


@lru_cache(maxsize=50_000)
def _digest_of_version(path: Path, _version: tuple[int, ...]) -> str:
    return _hash(path)


def _hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
