"""The study's own assets on Dagster's default executor: the peer of a UI backfill."""

import dagster as dg

from cvn_assets.runtime.graph import build_definitions
from cvn_assets.store.home import Home


@dg.definitions
def defs():
    ours = build_definitions(Home.from_environment())
    return dg.Definitions(assets=ours.assets, jobs=ours.jobs, sensors=ours.sensors, resources=ours.resources)
