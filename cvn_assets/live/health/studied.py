"""What the home's studies achieved with a recipe on a crypto's test folds."""

from io import BytesIO
from itertools import takewhile

import pandas as pd

from cvn_assets.live.health.skill import TrackRecord
from cvn_assets.live.health.terms import Terms, record_of
from cvn_assets.live.inputs import LiveInputs
from cvn_assets.live.judgement import FinishedStudy, judge
from cvn_assets.pipeline.relocating import at_present_paths
from cvn_assets.store.home import PREDICTIONS
from cvn_assets.store.model_versions import ModelVersion


def predictions_of(study: FinishedStudy, crypto: str, variant: str) -> pd.DataFrame:
    return pd.read_parquet(
        BytesIO(study.home.store.read(study.manifest.files[PREDICTIONS])),
        columns=["fold", "timestamp", "label", "raw_margin"],
        filters=[("crypto", "==", crypto), ("variant", "==", variant)],
    )


def later_record(
    inputs: LiveInputs, version: ModelVersion, in_force: FinishedStudy | None
) -> TrackRecord | None:
    """For a model whose refit found no standard of skill, such as one that was made before its study.

    It is the record that sets the highest standard, so that a study of a dead period cannot excuse it.
    """
    if in_force is None or (terms := Terms.stored_in(version)) is None or terms.watch.standard:
        return None
    recipe, records = at_present_paths(version.recipe, inputs.home, inputs.settings), []
    for study in takewhile(lambda one: one.manifest.study != version.study, in_force.and_earlier()):
        if study.end <= in_force.end and (variant := judge(study, recipe, version.crypto, inputs).variant):
            tests = predictions_of(study, version.crypto, variant)
            records.append(record_of(tests, recipe.label.horizon_bars))
    # Of those that set none, the earliest: live labels may have added up with it to a standard.
    return max(filter(None, reversed(records)), key=_least_lift, default=None)


def _least_lift(record: TrackRecord) -> float:
    return standard.lift if (standard := record.standard()) else 0.0
