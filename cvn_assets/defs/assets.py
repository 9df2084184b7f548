"""One Dagster asset for each stage, with its checks."""

import warnings
from collections.abc import Iterator

import dagster as dg

from cvn_assets.defs.inputs import INPUTS
from cvn_assets.defs.metadata import presentation_of
from cvn_assets.defs.partitions import PARTITIONS
from cvn_assets.defs.resources import STORE, WhatIfLimits
from cvn_assets.defs.step import Reported, Step
from cvn_assets.pipeline.stage import Stage
from cvn_assets.pipeline.study import Study


def build_asset(stage: Stage, position: int) -> dg.AssetsDefinition:
    shown, partitions = presentation_of(stage), PARTITIONS[stage.scope]
    spec = dg.AssetSpec(
        stage.name,
        deps=[*stage.after, *([INPUTS] if stage.scope == "study" and stage.after else [])],
        description=stage.description,
        group_name=stage.branch.name(shown.group),
        kinds=set(shown.kinds),
        code_version=stage.version,
        partitions_def=partitions,
    )

    def body(
        context: dg.AssetExecutionContext, study: dg.ResourceParam[Study], limits: WhatIfLimits
    ) -> Iterator[Reported]:
        yield from Step(stage, context, study, limits).run()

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
            name=stage.name,
            specs=[spec.with_io_manager_key(STORE)],
            check_specs=checks,
            can_subset=True,
            # Steps then run in the order of the table of stages.
            op_tags={"dagster/priority": -position},
        )
        return define(body)
