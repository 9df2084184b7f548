"""How `cvn refit`, `cvn rollback` and `cvn history` find and show a crypto's model versions."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from cvn_assets.errors import InputError
from cvn_assets.forensics.probe import listing
from cvn_assets.live.inputs import crypto_named
from cvn_assets.store.home import Home
from cvn_assets.store.model_versions import ModelLog, ModelVersion, cryptos_with_models
from cvn_assets.store.opening import open_used_home


def log_named(root: Path, name: str) -> ModelLog:
    """It needs no candles, so it also finds a crypto that has left the study."""
    if (home := open_used_home(root)) is None or not (cryptos := cryptos_with_models(home)):
        raise InputError(f"no crypto has a model in {root}; `cvn refit` makes them")
    return ModelLog(home, crypto_named(name, cryptos))


def version_entry(home: Home, version: ModelVersion) -> dict[str, Any]:
    log, path = ModelLog(home, version.crypto), None
    with suppress(InputError):
        log.read_model(version)  # With a bucket, this brings the file to the path.
        path = str(log.model_path(version))
    shown = version.model_dump(mode="json", exclude={"number", "made_from", "model_digest", "health"})
    return {"version": version.number, **shown, "model": path}


def describe_version(version: ModelVersion) -> str:
    dates = f"{version.trained_from:%F} to {version.trained_until:%F %R} UTC"
    return f"version {version.number}: {version.variant}, trained from {dates}"


def remarks_on(version: ModelVersion) -> Iterator[str]:
    if version.synthetic:
        yield "The model learnt from the synthetic market, which is invented data."
    if version.suspected_columns:
        yield (
            f"A leak is suspected in {listing(version.suspected_columns)}, so no trade is signalled."
            " `cvn refit --json` has the findings."
        )
    if version.evidence and not version.evidence["is_profitable"]:
        yield f"When the model was made, the study did not list {version.variant} as profitable."
    yield from version.notes
