"""The container of stored fits and models: a zip file whose comment is the SHA-256 of the rest."""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping

from cvn_assets.errors import ModelFileError

VERSION = 2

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


def unpack(kind: str, content: bytes) -> dict[str, bytes]:
    if not content.startswith(b"PK"):
        raise ModelFileError(f"not a cvn {kind} file; `cvn train` writes one")
    if _digest(content[:-_DIGEST_LENGTH]) != content[-_DIGEST_LENGTH:]:
        raise ModelFileError(f"damaged, or not a cvn {kind} file: its checksum does not match; copy it again")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    stamp = json.loads(members.pop(_STAMP))
    if stamp["format"] != f"cvn-{kind}":
        raise ModelFileError(f"holds a {stamp['format']}, not a cvn-{kind}")
    if stamp["version"] > VERSION:
        raise ModelFileError(
            f"has format version {stamp['version']}, and this release reads {VERSION}; upgrade cvn-assets"
        )
    return members


def _digest(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()
