"""Which of a cell's assets a `cvn run` still has to materialise."""

import dagster as dg

from cvn_assets.forensics.checks import CHECKS
from cvn_assets.pipeline.examination import Examination, read_verdict
from cvn_assets.pipeline.modelling import Modelling
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.assets.forensics import VERDICT
from cvn_assets.runtime.assets.models import COMPARISON, model_name
from cvn_assets.runtime.history import is_recorded, is_recorded_as_blocked
from cvn_assets.runtime.partitions import partition_key
from cvn_assets.store.home import Cell


def assets_to_run(instance: dg.DagsterInstance, study: Study, cell: Cell) -> list[str]:
    variants, key = study.settings.variant_names, partition_key(cell)
    everything = [
        "captured_fold",
        *(check.label for check in CHECKS),
        VERDICT,
        *map(model_name, variants),
        COMPARISON,
    ]
    examination = Examination.standing(study, cell)
    # Limits from the launchpad were for that run alone.
    if examination is None or examination.overrides:
        return everything
    if read_verdict(examination.verdict).status != "NO_DIVERGENCE":
        return [] if is_recorded_as_blocked(instance, key, examination.verdict) else everything
    if not is_recorded(instance, VERDICT, key, examination.verdict):
        return everything
    modelling = Modelling(study, cell, examination.fold)
    if modelling.is_scored() and is_recorded(instance, COMPARISON, key, modelling.scores):
        untrained = [name for name in variants if not modelling.fit_of(name).is_current()]
        return [model_name(name) for name in untrained]
    unrecorded = [
        name for name in variants if not is_recorded(instance, model_name(name), key, modelling.fit_of(name))
    ]
    return [*map(model_name, unrecorded), COMPARISON]
