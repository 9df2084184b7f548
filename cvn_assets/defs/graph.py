"""The assets, jobs and resources of a home's study."""

from itertools import count

import dagster as dg

from cvn_assets.defs.assets import build_asset
from cvn_assets.defs.inputs import inputs_are_usable, study_inputs
from cvn_assets.defs.jobs import build_jobs
from cvn_assets.defs.resources import STORE, WhatIfLimits, store_io_manager, study_resource
from cvn_assets.defs.today.assets import build_todays_assets
from cvn_assets.pipeline.names import CANDLES
from cvn_assets.pipeline.study import Study


def build_graph(study: Study) -> dg.Definitions:
    """Reads only the settings, so the graph loads even while the data is broken."""
    today = [build_todays_assets()] if CANDLES in study.stages else []
    return dg.Definitions(
        assets=[study_inputs, *map(build_asset, study.stages.values(), count()), *today],
        asset_checks=[inputs_are_usable],
        jobs=build_jobs(study),
        resources={
            "study": study_resource(study.home.root),
            "limits": WhatIfLimits(),
            STORE: store_io_manager,
        },
    )
