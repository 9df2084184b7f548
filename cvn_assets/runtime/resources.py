"""What a run is given: the study as it stands when the run starts, and the launchpad's limits."""

import multiprocessing
import os
from collections.abc import Iterator

import dagster as dg
from pydantic import Field

from cvn_assets.boosters import import_without_sklearn
from cvn_assets.pipeline.study import Study
from cvn_assets.store.home import Home
from cvn_assets.store.leases import leased


class LimitOverrides(dg.ConfigurableResource):
    """Forensic limits for this run alone. An empty one comes from the study's settings."""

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


def study_resource(home: Home) -> dg.ResourceDefinition:
    @dg.resource(description="The study's settings, data and stored work.")
    def study(context: dg.InitResourceContext) -> Iterator[Study]:
        with leased(home, "runs", context.run.run_id if context.run else ""):
            opened = Study(home)
            is_run_process = multiprocessing.parent_process() is not None
            if is_run_process and not opened.settings.features.extra:
                import_without_sklearn("lightgbm", "xgboost")
            yield opened

    return study


def training_threads() -> int:
    return int(os.environ.get("OMP_NUM_THREADS") or 1)
