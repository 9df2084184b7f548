"""A crypto's model versions in MLflow's registry, and the alias that marks the current one."""

from collections.abc import Iterable
from functools import partial
from importlib.metadata import version as installed_version
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.pyfunc

from cvn_assets.errors import InputError
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.model_versions import Entry, ModelLog, ModelVersion
from cvn_assets.tracking.experiment import Content, Experiment, as_texts, every_page
from cvn_assets.tracking.names import name_file, name_of_model

CHAMPION = "champion"
_FOLDER = "model"
_FACTS = {
    "crypto",
    "variant",
    "trained_from",
    "trained_until",
    "candles_until",
    "study",
    "synthetic",
    "suspected_columns",
}


class Registry:
    """The registered models of one home, as they stood when it was opened."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment, self._client = experiment, experiment.client
        ours = f"name LIKE '{experiment.name}.%'"
        self._models = {
            model.name: model for model in every_page(partial(self._client.search_registered_models, ours))
        }
        self._numbers = {
            (version.name, version.tags.get("cvn.key")): str(version.version)
            for version in every_page(partial(self._client.search_model_versions, ours))
        }

    def models_of(self, log: ModelLog) -> dict[str, list[ModelVersion]]:
        """Its versions, oldest first. Each timeframe is a model of its own, as it takes other features."""
        models: dict[str, list[ModelVersion]] = {}
        for version in reversed(log.versions()):
            models.setdefault(self._name(version), []).append(version)
        return models

    def claim(self, name: str, log: ModelLog) -> None:
        """A model follows only a log that holds the last entry published to it, so no two can take turns."""
        entries = [_key(entry) for entry in log.entries()]
        if name not in self._models:
            tags = {"crypto": log.crypto, "cvn.entry": entries[0]}
            self._models[name] = self._client.create_registered_model(name, tags)
        elif (published := self._models[name].tags.get("cvn.entry")) not in entries:
            raise InputError(
                f"the registered model {name} holds changes that this home never made, and is left alone; "
                f"delete it in MLflow, or change the name in {log.home.mirror.place(name_file(log.home))}"
            )
        elif published != entries[0]:
            self._client.set_registered_model_tag(name, "cvn.entry", entries[0])

    def lacking(self, name: str, versions: Iterable[ModelVersion]) -> list[ModelVersion]:
        return [version for version in versions if (name, _version_key(version)) not in self._numbers]

    def add(self, name: str, log: ModelLog, version: ModelVersion) -> None:
        """The version is registered only once its files are there."""
        key = _version_key(version)
        tags = {**version.model_dump(mode="json", include=_FACTS), "cvn.version": version.number}
        content = Content(
            kind="model",
            name=f"{version.crypto} version {version.number}",
            at=next(
                entry.at for entry in log.entries() if (entry.action, entry.version) == ("refit", version)
            ),
            tags=tags,
            settings=version.recipe.model_dump(mode="json"),
            figures={"evidence": version.evidence or {}},
            files={"version.json": version.model_dump_json(indent=1).encode(), **_model_files(log, version)},
        )
        run = self._experiment.record(key, content).info
        self._numbers[name, key] = str(
            self._client.create_model_version(
                name, f"{run.artifact_uri}/{_FOLDER}", run.run_id, as_texts({**tags, "cvn.key": key})
            ).version
        )

    def crown(self, name: str, log: ModelLog) -> dict[str, str | None]:
        """Returns the move, if it made one. No champion is better than one that the home has replaced."""
        current = next((version for version in log.lineage() if self._name(version) == name), None)
        number = self._numbers.get((name, _version_key(current))) if current else None
        if number == (str(self._models[name].aliases.get(CHAMPION, "")) or None):
            return {}
        if number:
            self._client.set_registered_model_alias(name, CHAMPION, number)
        else:
            self._client.delete_registered_model_alias(name, CHAMPION)
        return {name: number}

    def _name(self, version: ModelVersion) -> str:
        return name_of_model(self._experiment.name, version)


def _key(entry: Entry) -> str:
    return fingerprint(entry.at, _version_key(entry.version))


def _version_key(version: ModelVersion) -> str:
    return fingerprint(version.crypto, version.number, version.model_digest)


def _model_files(log: ModelLog, version: ModelVersion) -> dict[str, bytes]:
    """The home's own model file, and the name of the module that loads it."""
    with TemporaryDirectory() as scratch:
        (file := Path(scratch, "model.cvn")).write_bytes(log.read_model(version))
        mlflow.pyfunc.save_model(
            folder := Path(scratch, _FOLDER),
            loader_module="cvn_assets.tracking.loader",
            data_path=file,
            # A requirement is looked up in a public index, where cvn's name could be anyone's.
            pip_requirements=[],
            metadata={"cvn_assets": installed_version("cvn-assets")},
        )
        files = (path for path in folder.rglob("*") if path.is_file())
        return {path.relative_to(scratch).as_posix(): path.read_bytes() for path in files}
