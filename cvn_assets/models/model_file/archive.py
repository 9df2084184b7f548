"""The container of stored fits and models: a zip file whose comment is the SHA-256 of the rest."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cvn_assets.errors import ModelFileError

VERSION = 3
MAX_BYTES = 1_000_000_000

_STAMP = "format.json"
_DIGEST_LENGTH = 64


def pack(kind: str, members: Mapping[str, bytes]) -> bytes:
    """The same members always give the same bytes."""
    stamp = json.dumps({"format": f"cvn-{kind}", "version": VERSION}).encode()
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in {_STAMP: stamp, **members}.items():
            # A bare ZipInfo has a fixed date; a bare name would get the clock's.
            archive.writestr(zipfile.ZipInfo(name), content)
        archive.comment = bytes(_DIGEST_LENGTH)
    body = stream.getvalue()[:-_DIGEST_LENGTH]
    return body + _digest(body)


@contextmanager
def unpacked(kind: str, content: bytes) -> Iterator[dict[str, bytes]]:
    """The members. Anyone can write a checksum, so what fails to parse in the block is damage as well."""
    if not content.startswith(b"PK"):
        raise ModelFileError(f"not a cvn {kind} file; `cvn train` writes one")
    if _digest(content[:-_DIGEST_LENGTH]) != content[-_DIGEST_LENGTH:]:
        raise ModelFileError(f"damaged, or not a cvn {kind} file: its checksum does not match; copy it again")
    with _parsing(kind):
        members = _members(content)
        stamp = json.loads(members.pop(_STAMP))
        if stamp["format"] != f"cvn-{kind}":
            raise ModelFileError(f"holds a {stamp['format']!r:.40}, not a cvn-{kind}")
        if stamp["version"] > VERSION:
            raise ModelFileError(
                f"has format version {stamp['version']}, and this release reads {VERSION}; upgrade cvn-assets"
            )
        yield members


def read_archive(path: Path) -> bytes:
    """A file's bytes. Its first two are looked at alone, because a device such as /dev/zero has no end."""
    with path.open("rb") as stream:
        if path.stat().st_size > MAX_BYTES:
            raise ModelFileError("is over the limit of 1 GB for a model; train fewer or shallower trees")
        start = stream.read(2)
        return start + stream.read() if start == b"PK" else start


def holds(kind: str, path: Path) -> bool:
    """Whether any release of cvn wrote the file as this kind."""
    try:
        with _parsing(kind):
            return bool(json.loads(_members(read_archive(path))[_STAMP])["format"] == f"cvn-{kind}")
    except ModelFileError:
        return False


def _members(content: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        entries = archive.infolist()
        # `pack` compresses nothing, so reading never needs more memory than the file's own size.
        is_compressed = any(entry.compress_type != zipfile.ZIP_STORED for entry in entries)
        if is_compressed or sum(entry.compress_size for entry in entries) > len(content):
            raise ValueError("it is compressed, and could unpack to any size")
        return {entry.filename: archive.read(entry) for entry in entries}


@contextmanager
def _parsing(kind: str) -> Iterator[None]:
    try:
        yield
    except ModelFileError:
        raise
    # zipfile, json and NumPy have a dozen types of error for malformed input between them.
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:160]
        raise ModelFileError(f"is not a {kind} as cvn writes one ({cause}); train it again") from None


def _digest(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()
