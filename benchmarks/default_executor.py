"""The study's own assets on Dagster's default executor: the peer of a UI backfill."""

import dagster as dg

from cvn_assets.orchestration.graph import build_definitions
from cvn_assets.storage.home import Home

_ours = build_definitions(Home.from_environment())
defs = dg.Definitions(assets=_ours.assets, jobs=_ours.jobs, sensors=_ours.sensors, resources=_ours.resources)
