"""Making the UI agree with the store: green is current, red is a present fault, and the rest is missing."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import product, starmap

import dagster as dg

from cvn_assets.defs import asset_index
from cvn_assets.defs.asset_index import Entry
from cvn_assets.defs.inputs import INPUTS, USABLE
from cvn_assets.defs.partitions import partition_key, sync_partitions
from cvn_assets.defs.versions import HOLE, HOLE_METADATA, data_version
from cvn_assets.errors import InputError
from cvn_assets.pipeline.cell_status import cell_statuses
from cvn_assets.pipeline.names import COMPARISON
from cvn_assets.pipeline.stage import Scope
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.recovery import UNFINISHED
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.home import Cell, Partition

_Place = tuple[str, str | None]
"""An asset and a partition key."""
_Versions = dict[_Place, str | None]


def reconcile(instance: dg.DagsterInstance, study: Study, problem: str | None = None) -> None:
    """Withdraw what no longer holds. `problem` is why the user's settings or files cannot be used."""
    # Runs at work are left alone. They are asked for twice, as one may start or end in between.
    at_work = _unfinished_runs(instance)
    entries = asset_index.entries(instance, study.stages)
    unevaluated = asset_index.runs_with_unevaluated_checks(instance, study.stages)
    plans = asset_index.plans(instance, study.stages)
    at_work |= _unfinished_runs(instance)
    study, current, red = study.refreshed(), _Versions(), set[_Place]()
    # Data that cannot even be listed has no current work.
    with suppress(InputError):
        sync_partitions(instance, study.source)
        current, red = _current_versions(study), _red_places(study)
    holding = _holding(instance, entries, current, red)
    kept = holding | _of_runs(entries, at_work)
    asset_index.withdraw(instance, [one for one in entries if one not in kept])
    asset_index.drop_plans(
        instance, [one for one in plans if one.place not in red and one.run_id not in at_work]
    )
    for run_id in unevaluated - at_work:
        asset_index.drop_unevaluated_checks(instance, study.stages, run_id)
    _fill_holes(instance, current, holding)
    # The web server may have cached a colour in the moment in which a step withdrew it.
    asset_index.forget_cached_colours(instance, study.stages)
    # A run at work may have recorded more since, and its end brings another call.
    if not at_work:
        _set_overviews(instance, study, holding, red)
    record_inputs(instance, study, problem)


def record_inputs(instance: dg.DagsterInstance, study: Study, problem: str | None = None) -> None:
    """Give `study_inputs` a new version if anything has changed that a roll-up rests on."""
    version = fingerprint(problem)
    if not problem:
        # Dagster also counts scores that were recorded again as new.
        scores = sorted(entry for entry in asset_index.entries(instance, [COMPARISON]) if entry.version)
        version = fingerprint(study.settings.unscheduled, [cell.key for cell in cell_statuses(study)], scores)
    if version != latest_inputs_version(instance):
        metadata = {"problem": problem} if problem else {"data": study.source.description}
        tags = {asset_index.DATA_VERSION_TAG: version}
        instance.report_runless_asset_event(dg.AssetMaterialization(INPUTS, metadata=metadata, tags=tags))
        instance.report_runless_asset_event(
            dg.AssetCheckEvaluation(dg.AssetKey(INPUTS), USABLE, passed=not problem, description=problem)
        )


def latest_inputs_version(instance: dg.DagsterInstance) -> str | None:
    return latest_tags(instance, INPUTS).get(asset_index.DATA_VERSION_TAG)


def latest_tags(instance: dg.DagsterInstance, asset: str) -> Mapping[str, str]:
    """Of the last materialisation of an asset without partitions."""
    event = instance.get_latest_materialization_event(dg.AssetKey(asset))
    return (event and event.asset_materialization and event.asset_materialization.tags) or {}


def _current_versions(study: Study) -> _Versions:
    source = study.source
    grid = product(source.cryptos, {cell.fold for cell in source.cells})
    partitions: dict[Scope, Sequence[Partition]] = {
        "crypto": source.cryptos,
        "pool": study.partitions("pool"),
        "cell": list(starmap(Cell, grid)),
    }
    return {
        (name, partition_key(part)): data_version(study, name, part) if study.has(part) else HOLE
        for name, stage in study.stages.items()
        for part in partitions.get(stage.scope, ())
    }


def _red_places(study: Study) -> set[_Place]:
    return {
        (name, partition_key(part))
        for name, stage in study.stages.items()
        for part in study.partitions(stage.scope)
        if (status := study.status(name, part)).stage == name and status.state in ("blocked", "failed")
    }


def _holding(
    instance: dg.DagsterInstance, entries: list[Entry], current: _Versions, red: set[_Place]
) -> set[Entry]:
    """The entries that show the present state. A fault is red only through a run that ended as failed."""
    matching = {one for one in entries if one.version and one.version == current.get(one.place)}
    faults = {one for one in matching if one.place in red}
    failed_runs = {one.run_id for one in faults if _has_failed(instance, one.run_id)}
    return (matching - faults) | _of_runs(faults, failed_runs)


def _of_runs(entries: Collection[Entry], run_ids: set[str]) -> set[Entry]:
    """With the records of their faults, which Dagster keeps outside any run."""
    own = {one for one in entries if one.run_id in run_ids}
    places = {one.place for one in own}
    return own | {one for one in entries if not one.run_id and one.place in places}


def _fill_holes(instance: dg.DagsterInstance, current: _Versions, holding: set[Entry]) -> None:
    """A place in the grid that has no fold file is not missing, and Dagster has no other way to say so."""
    filled = {(entry.asset, entry.partition) for entry in holding}
    for (asset, key), version in current.items():
        if version == HOLE and (asset, key) not in filled:
            tags = {asset_index.DATA_VERSION_TAG: version}
            instance.report_runless_asset_event(
                dg.AssetMaterialization(asset, partition=key, metadata=HOLE_METADATA, tags=tags)
            )


def _set_overviews(instance: dg.DagsterInstance, study: Study, holding: set[Entry], red: set[_Place]) -> None:
    asset_index.bring_failed_checks_forward(instance, study.stages)
    for name, stage in study.stages.items():
        if stage.scope != "study":
            live = [one.partition for one in holding if one.asset == name and one.version != HOLE]
            asset_index.set_overview(instance, name, live, [key for key in live if (name, key) in red])


def _has_failed(instance: dg.DagsterInstance, run_id: str) -> bool:
    return bool(run_id and (run := instance.get_run_by_id(run_id)) and run.is_failure)


def _unfinished_runs(instance: dg.DagsterInstance) -> set[str]:
    return {run.run_id for run in instance.get_runs(dg.RunsFilter(statuses=UNFINISHED))}
