"""The study's own assets on Dagster's default executor: the peer of a UI backfill."""

import dagster as dg

from cvn_assets.definitions import build_definitions


@dg.definitions
def defs():
    ours = build_definitions()
    return dg.Definitions(assets=ours.assets, jobs=ours.jobs, sensors=ours.sensors, resources=ours.resources)
