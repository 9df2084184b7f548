"""What a home, its models and their keys are called in MLflow."""

import re
import uuid
from datetime import timedelta
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from cvn_assets.errors import InputError
from cvn_assets.settings.durations import duration_name
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.home import Home
from cvn_assets.store.model_versions import ModelVersion

NAME_FORMAT = 1
_LONGEST_PART = 60


class _Stamp(BaseModel):
    format: int = NAME_FORMAT


class _Naming(_Stamp):
    name: str = Field(pattern=rf"^[\w-]{{1,{2 * _LONGEST_PART}}}$")
    home: Path
    """Where the home was. It tells a copy, which needs a name of its own, from a home that has moved."""


def name_file(home: Home) -> Path:
    return home.store.root / "mlflow.json"


def name_of_home(home: Home) -> str:
    """Made on first use, and kept. Folders that share a bucket are one home."""
    shared = _read(home)
    naming = shared or _read(home.local)
    if naming is None or (not home.bucket and _is_copy(home, naming)):
        folder = home.root.parent if home.root.name.startswith(".") else home.root
        naming = _Naming(name=f"{accepted(folder.name or 'cvn')}-{uuid.uuid4().hex[:6]}", home=home.root)
    elif not home.bucket:
        naming = _Naming(name=naming.name, home=home.root)
    if naming != shared:
        home.mirror.write(name_file(home), naming.model_dump_json(indent=1).encode())
    return naming.name


def name_of_model(home_name: str, version: ModelVersion) -> str:
    return f"{home_name}.{accepted(version.crypto)}.{duration_name(timedelta(seconds=version.bar_seconds))}"


def accepted(text: str) -> str:
    """A spelling that MLflow takes in any name or key. Different texts stay different."""
    plain = re.sub(r"[^\w-]", "_", text)[:_LONGEST_PART]
    return text if text and plain == text else f"{plain}-{fingerprint(text)[:6]}"


def _is_copy(home: Home, naming: _Naming) -> bool:
    original = Home.at(naming.home)
    return original.root != home.root and (found := _read(original)) is not None and found.name == naming.name


def _read(home: Home) -> _Naming | None:
    path = name_file(home)
    if (content := home.mirror.read(path)) is None:
        return None
    place = home.mirror.place(path)
    try:
        if _Stamp.model_validate_json(content).format > NAME_FORMAT:
            raise InputError(f"{place} was written by a newer release of cvn; upgrade to open it")
        return _Naming.model_validate_json(content)
    except ValidationError:
        raise InputError(
            f"{place} is damaged, or its name holds more than letters, digits, _ and -; "
            "mend it, or delete it to publish under a new name"
        ) from None
