"""What a run is given: the study as it stands when the run starts, and the way to its stored work."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from cvn_assets.defs.failures import plain_failures
from cvn_assets.defs.partitions import partition_of
from cvn_assets.pipeline.adopting import as_adopted, as_it_stands
from cvn_assets.pipeline.loading import can_have, load_current
from cvn_assets.pipeline.publishing import publish_partition, publish_study
from cvn_assets.pipeline.study import Study
from cvn_assets.store.artefacts import Artefact
from cvn_assets.store.bucket import patiently
from cvn_assets.store.home import Cell, Pool
from cvn_assets.store.leases import leased
from cvn_assets.store.opening import open_home

STORE = "cvn_store"
"""The key of the IO manager. It is not Dagster's default, which stays free for users' own assets."""


def study_resource(root: Path) -> dg.ResourceDefinition:
    """The home is no part of the run's configuration, as each machine that works on a run has its own."""

    @dg.resource
    def study(context: dg.InitResourceContext) -> Iterator[Study]:
        """The study's settings, data and stored work. An asset that asks for it is given a `Study`."""
        with patiently():
            home = open_home(root)
            with leased(home, "runs", context.run.run_id if context.run else ""):
                yield as_adopted(home)

    return study


class WhatIfLimits(dg.ConfigurableResource):
    """Forensic limits to try in this run. They change no verdict, and nothing is trained under them."""

    leak_corr_threshold: float | None = Field(
        default=None, description="F4: largest |correlation| with the label."
    )
    nan_ratio_threshold: float | None = Field(
        default=None, description="F3: largest share of missing values."
    )
    drift_sigma_threshold: float | None = Field(
        default=None, description="F5: largest move of a mean, in sigmas."
    )

    def given(self) -> dict[str, float]:
        return self.model_dump(exclude_none=True)


class StoreIOManager(dg.IOManager):
    """Shows each new artefact at its path in the home, and loads current ones for downstream assets."""

    def __init__(self, study: Study) -> None:
        self._study = study

    def handle_output(self, context: dg.OutputContext, obj: Artefact | None) -> None:
        """The artefact is in the store already. That of a what-if run comes as None, and is not shown."""
        stages = self._study.stages_named([context.asset_key.to_user_string()])
        partition = (
            partition_of(context.asset_partition_key, stages) if context.has_asset_partitions else None
        )
        with plain_failures():
            if obj and isinstance(partition, Cell | Pool):
                publish_partition(self._study, partition)
            elif obj and any(stage in self._study.roll_up for stage in stages):
                publish_study(self._study)

    def load_input(self, context: dg.InputContext) -> Any:
        """One value, or a dict by partition key where the asset takes in several partitions."""
        name = context.asset_key.to_user_string()
        keys = context.asset_partition_keys if context.has_asset_partitions else None
        with plain_failures():
            # An edit of the settings file makes stored work stale, even before a command has adopted it.
            study = as_it_stands(self._study.home)
            if keys is None:
                return load_current(study, name, None)
            partitions = {key: partition_of(key, study.stages_named([name])) for key in keys}
            if context.has_partition_key and len(keys) == 1:
                return load_current(study, name, partitions[keys[0]])
            return {
                key: load_current(study, name, part)
                for key, part in partitions.items()
                if can_have(study, name, part)
            }


@dg.io_manager(required_resource_keys={"study"}, description=StoreIOManager.__doc__)
def store_io_manager(context: dg.InitResourceContext) -> StoreIOManager:
    return StoreIOManager(context.resources.study)
