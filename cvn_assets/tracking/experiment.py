"""A home's experiment, in which each thing gets one whole run."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run

from cvn_assets.settings.tables import flattened
from cvn_assets.tracking.names import accepted

Kind = Literal["study", "variant", "model"]
# Without it, MLflow's UI opens an experiment on its pages for language models.
_OF_TRAINING = {"mlflow.experimentKind": "custom_model_development"}


@dataclass(frozen=True)
class Content:
    """What one run shows."""

    kind: Kind
    name: str
    at: datetime
    tags: Mapping[str, Any]
    settings: Mapping[str, Any]
    figures: Mapping[str, Any]
    """Nested tables, of which the numbers and intervals become metrics."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    parts: Sequence["Content"] = ()


class Experiment:
    def __init__(self, name: str, on_progress: Callable[[], None]) -> None:
        self.name, self.client, self._on_progress = name, MlflowClient(), on_progress
        found = self.client.get_experiment_by_name(name)
        self.id = found.experiment_id if found else self.client.create_experiment(name, tags=_OF_TRAINING)
        # A deleted experiment still holds its name.
        if found and found.lifecycle_stage == "deleted":
            self.client.restore_experiment(self.id)

    def keys(self, kind: Kind) -> set[str]:
        """Of the whole runs."""
        runs = self._search(f"tags.`cvn.kind` = '{kind}' and attributes.status = 'FINISHED'")
        return {run.data.tags["cvn.key"] for run in runs}

    def record(self, key: str, content: Content) -> Run:
        """The one run with this key. It is finished last, so what a kill has left is known, and replaced."""
        earlier = self._search(f"tags.`cvn.key` = '{key}'")
        for run in earlier:
            if (run.data.tags["cvn.kind"], run.info.status) == (content.kind, "FINISHED"):
                return run
        for run in earlier:
            self.client.delete_run(run.info.run_id)
        return self._write(content, {"cvn.key": key})

    def _write(self, content: Content, inherited: dict[str, str]) -> Run:
        self._on_progress()
        client, time = self.client, round(content.at.timestamp() * 1000)
        tags = {**as_texts(content.tags), **inherited, "cvn.kind": content.kind}
        run = client.create_run(self.id, time, tags, content.name)
        run_id = run.info.run_id
        client.log_batch(
            run_id,
            metrics=[Metric(key, value, time, 0) for key, value in _numbers(content.figures)],
            params=[Param(key, text) for key, text in as_texts(_dotted(content.settings)).items()],
            synchronous=True,
        )
        self._on_progress()
        with TemporaryDirectory() as folder:
            for name, data in content.files.items():
                (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            client.log_artifacts(run_id, folder)
        for part in content.parts:
            self._write(part, inherited | {"mlflow.parentRunId": run_id})
        client.set_terminated(run_id, end_time=time)
        return run

    def _search(self, condition: str) -> list[Run]:
        return list(every_page(partial(self.client.search_runs, [self.id], condition)))


def every_page(search: Callable[..., Any]) -> Iterator[Any]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))


def as_texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in values.items()
        if value is not None
    }


def _dotted(table: Mapping[str, Any]) -> dict[str, Any]:
    return {".".join(map(accepted, key)): value for key, value in flattened(table).items()}


def _numbers(figures: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    """An undefined score is left out, as a metric cannot be null."""
    for key, value in _dotted(figures).items():
        if key.endswith("ci95") and isinstance(value, list):
            yield from zip((f"{key}.low", f"{key}.high"), value, strict=True)
        elif type(value) in (int, float) and math.isfinite(value):
            yield key, value
