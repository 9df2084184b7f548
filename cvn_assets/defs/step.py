"""One step of a run: it makes its stage, and tells Dagster what came of it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import dagster as dg

from cvn_assets.defs import asset_index
from cvn_assets.defs.failures import plain_failures
from cvn_assets.defs.jobs import STORED_CAPTURE_JOB
from cvn_assets.defs.metadata import presentation_of
from cvn_assets.defs.metadata.forensics import log_verdict, verdict_metadata
from cvn_assets.defs.metadata.presentation import CAUSE
from cvn_assets.defs.partitions import PARTITION_TAG, partition_of
from cvn_assets.defs.resources import WhatIfLimits
from cvn_assets.defs.run_log import logging_to
from cvn_assets.defs.versions import HOLE, HOLE_METADATA, data_version
from cvn_assets.pipeline.examining import VERDICT_FILE
from cvn_assets.pipeline.names import VERDICT
from cvn_assets.pipeline.publishing import publish_partition
from cvn_assets.pipeline.stage import Stage
from cvn_assets.pipeline.study import Made, Study
from cvn_assets.pipeline.what_if import what_if
from cvn_assets.store.home import Cell, Partition, Pool

REUSED = "reused"

Reported = dg.MaterializeResult | dg.AssetCheckResult | dg.AssetObservation


class Step:
    """A stage that passes turns green. One that finds a fault or raises turns red, and fails the run."""

    def __init__(
        self, stage: Stage, context: dg.AssetExecutionContext, standing: Study, limits: WhatIfLimits
    ) -> None:
        self.stage, self.context, self.standing, self.limits = stage, context, standing, limits
        self.shown = presentation_of(stage)
        self.run_key = context.run.tags.get(PARTITION_TAG)
        self.key = None if stage.scope == "study" else context.partition_key

    def run(self) -> Iterator[Reported]:
        with plain_failures():
            if not self.standing.has(self.partition):
                # Cryptos may differ in their folds, and a backfill fails unless it makes the whole grid.
                self.context.log.warning(
                    f"{self.partition} is not in {self.standing.source.description}, so it is skipped."
                )
                if self.context.selected_asset_keys:
                    note: dict[str, Any] = {**HOLE_METADATA, REUSED: True}
                    yield dg.MaterializeResult(value=None, metadata=note, data_version=dg.DataVersion(HOLE))
                return
            try:
                with logging_to(self.context.log):
                    made = self._make()
            except Exception:
                yield from self._report_error()
                raise
            if made.artefact.blocks:
                self._stop()
            yield from self._report(made)
            if self.is_what_if:
                self._withdraw({self.stage.name}, earlier_too=False)
            if made.artefact.blocks:
                raise dg.Failure(made.artefact.blocks, allow_retries=False)

    @cached_property
    def partition(self) -> Partition:
        return partition_of(self.key, [self.stage])

    @cached_property
    def study(self) -> Study:
        if self.shown.group != "forensics":
            return self.standing
        assert isinstance(self.partition, Cell | Pool)
        on_last_capture = self.context.job_name == STORED_CAPTURE_JOB
        return what_if(self.standing, self.partition, self.limits.given(), on_last_capture=on_last_capture)

    @property
    def is_what_if(self) -> bool:
        return self.study is not self.standing

    def _make(self) -> Made:
        made = self.study.make(self.stage.name, self.partition)
        if isinstance(self.partition, Cell) and VERDICT_FILE in made.artefact.objects:
            log_verdict(self.partition, made.artefact)
        return made

    def _report(self, made: Made) -> Iterator[Reported]:
        artefact = made.artefact
        metadata, results = self.shown.describe(self.study, self.partition, artefact)
        if self.study.source.is_synthetic:
            metadata["data"] = self.study.source.description
        if artefact.blocks:
            yield from self._fault({CAUSE: artefact.blocks, **metadata})
            if self.stage.kind != VERDICT and VERDICT_FILE in artefact.objects and not self.is_what_if:
                yield self._observation(self.stage.branch.name(VERDICT), verdict_metadata(artefact))
        elif self.is_what_if and self.stage.kind == VERDICT:
            # It clears nothing, so it is not materialised and the models are skipped.
            yield self._observation(self.stage.name, metadata)
        elif self.context.selected_asset_keys:
            yield dg.MaterializeResult(
                value=None if self.is_what_if else artefact,
                metadata=self._labelled({**metadata, REUSED: made.reused, "path": artefact.path()}),
                data_version=dg.DataVersion(self._version),
            )
        # Checks come after their asset: one that precedes it vanishes from the UI.
        asked_for = {key.name for key in self.context.selected_asset_check_keys}
        yield from (result for result in results if result.check_name in asked_for)

    def _report_error(self) -> Iterator[Reported]:
        """Only a stage that ran and raised turns red. One that an earlier stage holds up has not run."""
        status = self.standing.refreshed().status(self.stage.name, self.partition)
        if status.failure and status.stage == self.stage.name:
            self._stop()
            yield from self._fault({CAUSE: status.failure.message})
        else:
            self._withdraw({self.stage.name, *self._following}, earlier_too=False)

    def _fault(self, metadata: dict[str, Any]) -> Iterator[Reported]:
        yield self._observation(self.stage.name, metadata)
        if self.key and not self.is_what_if:
            # A wide table would push the sentences off the screen. The observation keeps it.
            sentences = {name: value for name, value in metadata.items() if isinstance(value, str)}
            fault = dg.AssetMaterialization(
                self.stage.name,
                partition=self.key,
                metadata={"failed_in": str(self.partition), **sentences},
                tags={asset_index.DATA_VERSION_TAG: self._version},
            )
            asset_index.record_fault(self.context, fault)

    def _stop(self) -> None:
        """Before the run fails, take back what it will not reach, and any result that no longer holds."""
        self._withdraw(self._following, earlier_too=not self.is_what_if)
        asset_index.drop_unevaluated_checks(self.context.instance, self.study.stages, self.context.run.run_id)
        if self.is_what_if or self.key is None:
            return
        own = asset_index.entries(self.context.instance, [self.stage.name], self.key)
        asset_index.withdraw(self.context.instance, [one for one in own if not self._is_own(one)])
        if isinstance(self.partition, Cell | Pool):
            publish_partition(self.study, self.partition)

    def _withdraw(self, assets: set[str], *, earlier_too: bool) -> None:
        if self.run_key:
            found = asset_index.entries(self.context.instance, assets, self.run_key)
            asset_index.withdraw(self.context.instance, [e for e in found if earlier_too or self._is_own(e)])

    def _is_own(self, entry: asset_index.Entry) -> bool:
        return entry.run_id == self.context.run.run_id

    @property
    def _following(self) -> set[str]:
        return self.standing.following(self.stage.name)

    @property
    def _version(self) -> str:
        return data_version(self.study, self.stage.name, self.partition) or ""

    def _observation(self, asset: str, metadata: dict[str, Any]) -> dg.AssetObservation:
        tags = {asset_index.DATA_VERSION_TAG: self._version}
        return dg.AssetObservation(asset, partition=self.key, metadata=self._labelled(metadata), tags=tags)

    def _labelled(self, metadata: dict[str, Any]) -> dict[str, Any]:
        return {"what_if": True, **metadata} if self.is_what_if else metadata
