"""One Dagster run, executed by the calling process."""

import os
from collections.abc import Sequence
from functools import cached_property

import dagster as dg

from cvn_assets.runtime.activity import GROUP_TAG, GROUP_VARIABLE
from cvn_assets.runtime.assembly import assemble, job_of
from cvn_assets.runtime.recovery import BATCH_TAG
from cvn_assets.store.bucket import patiently
from cvn_assets.store.home import Home

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Launcher:
    """Keeps the instance and the resolved jobs, which cost more to build than a small run does."""

    def __init__(self, home: Home, instance: dg.DagsterInstance, batch: str) -> None:
        self.home, self.instance, self.tags = home, instance, {BATCH_TAG: batch}
        if group := os.environ.get(GROUP_VARIABLE):
            self.tags[GROUP_TAG] = group

    @cached_property
    def _definitions(self) -> dg.Definitions:
        return assemble(self.home)

    @patiently()
    def run_here(
        self, job: str, partition: str | None = None, assets: Sequence[str] = ()
    ) -> dg.ExecuteInProcessResult:
        return self._definitions.resolve_job_def(job).execute_in_process(
            QUIET,
            self.instance,
            partition_key=partition,
            asset_selection=[dg.AssetKey(name) for name in assets] or None,
            tags=self.tags,
            raise_on_error=False,
        )

    @patiently()
    def run_on_workers(self, job: str, partition: str, assets: Sequence[str]) -> dg.JobExecutionResult:
        recipe = dg.build_reconstructable_job(
            job_of.__module__,
            job_of.__name__,
            reconstructable_kwargs={"name": job},
        )
        return dg.execute_job(
            recipe,
            self.instance,
            QUIET,
            tags={**self.tags, "dagster/partition": partition},
            asset_selection=[dg.AssetKey(name) for name in assets],
        )
