"""A finished study as a run, with a run under it for the baseline and each variant."""

from cvn_assets.evaluation.results import HEADLINE, ModelScores, Outcome, VariantOutcome
from cvn_assets.settings.study import Settings
from cvn_assets.store.history import Manifest
from cvn_assets.store.home import DECISION, TOP_FILES, Home
from cvn_assets.store.stored_settings import as_toml
from cvn_assets.tracking.experiment import Content, Experiment


def publish_study(experiment: Experiment, home: Home, manifest: Manifest) -> None:
    files = {name: home.store.read(manifest.files[name]) for name in TOP_FILES if name in manifest.files}
    settings, outcome = Settings.checked(manifest.settings), Outcome.model_validate_json(files[DECISION])
    content = Content(
        kind="study",
        name=f"study {manifest.study[:8]} {manifest.decision}",
        at=manifest.finished,
        tags={
            **outcome.model_dump(include=HEADLINE),
            "study": manifest.study,
            "changes": manifest.changes,
        },
        settings=settings.model_dump(mode="json", exclude={"variants"}),
        figures={"tries": outcome.tries, "cells": len(outcome.cells), "missing_cells": len(outcome.missing)},
        files={**files, "settings.toml": as_toml(settings).encode()},
        parts=[_variant(manifest, settings, outcome, scores) for scores in outcome.models],
    )
    experiment.record(manifest.study, content)


def _variant(manifest: Manifest, settings: Settings, outcome: Outcome, scores: ModelScores) -> Content:
    is_judged = isinstance(scores, VariantOutcome)
    figures = scores.model_dump(mode="json")
    return Content(
        kind="variant",
        name=scores.variant,
        at=manifest.finished,
        tags={
            "study": manifest.study,
            "variant": scores.variant,
            "is_baseline": not is_judged,
            "profitable": scores.variant in outcome.profitable,
            "undefined": scores.undefined or None,
            **{key: figures.get(key) for key in ("verdict", "judged_on", "reasons")},
        },
        settings=settings.recipe_of(scores.variant).model_dump(mode="json"),
        figures=figures,
    )
