"""One Dagster asset for each stage. Its body makes the stage, and reports what `metadata` says of it."""

import warnings
from collections.abc import Iterator
from typing import Any

import dagster as dg

from cvn_assets.defs.failures import plain_failures
from cvn_assets.defs.jobs import STORED_CAPTURE_JOB
from cvn_assets.defs.metadata import presentation_of
from cvn_assets.defs.metadata.forensics import report_verdict
from cvn_assets.defs.metadata.presentation import Presentation
from cvn_assets.defs.partitions import PARTITIONS, partition_of
from cvn_assets.defs.resources import STORE, WhatIfLimits
from cvn_assets.pipeline.names import FOLD, VERDICT
from cvn_assets.pipeline.stage import Stage
from cvn_assets.pipeline.study import Made, Study
from cvn_assets.pipeline.what_if import what_if
from cvn_assets.store.home import Cell

REUSED = "reused"

Reported = dg.MaterializeResult | dg.AssetCheckResult | dg.AssetObservation


def build_asset(stage: Stage) -> dg.AssetsDefinition:
    shown, partitions = presentation_of(stage.name), PARTITIONS[stage.scope]
    spec = dg.AssetSpec(
        stage.name,
        deps=stage.after,
        description=stage.description,
        group_name=shown.group,
        kinds=set(shown.kinds),
        code_version=stage.version,
        partitions_def=partitions,
    )

    def body(
        context: dg.AssetExecutionContext, study: dg.ResourceParam[Study], limits: WhatIfLimits
    ) -> Iterator[Reported]:
        with plain_failures():
            reports = list(_run(stage, shown, context, study, limits))
        yield from reports

    with warnings.catch_warnings():
        # Users can do nothing about it, and the tests pin the behaviour that the graph relies on.
        warnings.filterwarnings("ignore", message=".*partitions_def on an AssetCheckSpec.*")
        checks = [
            dg.AssetCheckSpec(
                check.name,
                asset=stage.name,
                description=check.meaning,
                blocking=check.blocking,
                partitions_def=partitions,
            )
            for check in shown.checks
        ]
        # With subsets, a probe that could not run can give no result, and so shows as skipped, not passed.
        define = dg.multi_asset(
            name=stage.name, specs=[spec.with_io_manager_key(STORE)], check_specs=checks, can_subset=True
        )
        return define(body)


def _run(
    stage: Stage,
    shown: Presentation,
    context: dg.AssetExecutionContext,
    standing: Study,
    limits: WhatIfLimits,
) -> Iterator[Reported]:
    partition, study = partition_of(context.partition_key if stage.scope != "study" else None), standing
    if shown.group == "forensics":
        assert isinstance(partition, Cell)
        study = what_if(
            standing, partition, limits.given(), on_last_capture=context.job_name == STORED_CAPTURE_JOB
        )
    if stage.name == FOLD and not study.source.has(partition):
        # Cryptos may differ in their folds, and a backfill asks for the whole grid.
        context.log.warning(f"{partition} is not in {study.source.description}, so it is skipped.")
        return
    made = study.make(stage.name, partition)
    metadata, results = shown.describe(study, partition, made.artefact)
    # A verdict that is only a what-if clears nothing, so it is not materialised and the models are skipped.
    is_trial_verdict = stage.name == VERDICT and study is not standing
    if made.artefact.objects and context.selected_asset_keys and not is_trial_verdict:
        label = {"data": study.source.description} if study.source.is_synthetic else {}
        yield _materialisation(made, {**label, **metadata}, is_standing=study is standing)
    # Checks come after their asset: one that precedes it vanishes from the UI.
    asked_for = {key.name for key in context.selected_asset_check_keys}
    yield from (result for result in results if result.check_name in asked_for)
    if isinstance(partition, Cell):
        yield from report_verdict(partition, made.artefact, is_what_if=study is not standing)


def _materialisation(made: Made, metadata: dict[str, Any], *, is_standing: bool) -> dg.MaterializeResult:
    return dg.MaterializeResult(
        value=made.artefact if is_standing else None,
        metadata={
            **metadata,
            REUSED: made.reused,
            "path": made.artefact.path(),
            **({} if is_standing else {"what_if": True}),
        },
        data_version=dg.DataVersion(made.artefact.digest),
    )
