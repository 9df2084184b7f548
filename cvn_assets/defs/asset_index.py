"""Dagster's index of asset events, from which the UI takes the colour of each partition and check.

Dagster keeps a partition green once it has been materialised, turns red whatever a failed run had planned,
and cannot wipe one partition. So this file, alone, edits its tables. Nothing is taken from a run's log.
"""

import logging
from collections.abc import Collection, Iterable
from typing import NamedTuple, cast

import dagster as dg
import sqlalchemy as sql
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as CheckTarget,
)
from dagster._core.events import AssetMaterializationPlannedData
from dagster._core.storage.event_log import SqlEventLogStorage
from dagster._core.storage.event_log.schema import (
    AssetCheckExecutionsTable,
    AssetEventTagsTable,
    AssetKeyTable,
    SqlEventLogStorageTable,
)

DATA_VERSION_TAG = "dagster/data_version"
_RESULT_TYPES = ("ASSET_MATERIALIZATION", "ASSET_OBSERVATION")
_EVENT_TYPES = (*_RESULT_TYPES, "ASSET_MATERIALIZATION_PLANNED")
_EVENTS, _TAGS, _CHECKS = SqlEventLogStorageTable, AssetEventTagsTable, AssetCheckExecutionsTable
_IS_PLAN = _EVENTS.c.dagster_event_type == "ASSET_MATERIALIZATION_PLANNED"


class Entry(NamedTuple):
    """What one run said of one partition of an asset."""

    asset: str
    partition: str
    run_id: str
    version: str | None
    """None if the run only planned the partition, or only checked it."""

    @property
    def place(self) -> tuple[str, str]:
        return self.asset, self.partition


def entries(instance: dg.DagsterInstance, assets: Iterable[str], partition: str | None = None) -> list[Entry]:
    """Those that are in force, of one partition or of all."""
    names = {_column_value(name): name for name in assets}
    tagged = _EVENTS.outerjoin(_TAGS, (_TAGS.c.event_id == _EVENTS.c.id) & (_TAGS.c.key == DATA_VERSION_TAG))
    queries = {
        _EVENTS: sql.select(*_identity(_EVENTS), sql.func.max(_TAGS.c.value).label("version"))
        .select_from(tagged)
        .where(_EVENTS.c.dagster_event_type.in_(_EVENT_TYPES)),
        _CHECKS: sql.select(*_identity(_CHECKS), sql.null().label("version")),
    }
    versions: dict[tuple[str, str, str], str | None] = {}
    with _storage(instance).index_connection() as database:
        for table, query in queries.items():
            key = table.c.partition
            wanted = key == partition if partition else key.is_not(None)
            rows = query.where(table.c.asset_key.in_(names), wanted).group_by(*_identity(table))
            for row in database.execute(rows).all():
                versions.setdefault((names[row.asset_key], row.partition, row.run_id), row.version)
    return [Entry(*identity, version) for identity, version in versions.items()]


def withdraw(instance: dg.DagsterInstance, withdrawn: Collection[Entry]) -> None:
    """Take them from their assets. A partition with no entry left shows as missing."""
    if not withdrawn:
        return
    values = [{"a": _column_value(one.asset), "p": one.partition, "r": one.run_id} for one in withdrawn]
    events, checks = (
        [column == sql.bindparam(name) for column, name in zip(_identity(table), "apr", strict=True)]
        for table in (_EVENTS, _CHECKS)
    )
    with _storage(instance).index_transaction() as database:
        database.execute(sql.update(_EVENTS).where(*events).values(asset_key=None), values)
        database.execute(sql.delete(_CHECKS).where(*checks), values)
    forget_cached_colours(instance, {one.asset for one in withdrawn})


def withdrawn_partitions(instance: dg.DagsterInstance) -> set[str]:
    """Those in which an asset has lost a result."""
    lost = sql.select(_EVENTS.c.partition).where(
        _EVENTS.c.asset_key.is_(None), _EVENTS.c.dagster_event_type.in_(_RESULT_TYPES)
    )
    with _storage(instance).index_connection() as database:
        return set(database.scalars(lost.distinct()))


def forget_cached_colours(instance: dg.DagsterInstance, assets: Iterable[str]) -> None:
    _update_assets(instance, assets, cached_status_data=None)


def runs_with_unevaluated_checks(instance: dg.DagsterInstance, assets: Iterable[str]) -> set[str]:
    with _storage(instance).index_connection() as database:
        return set(database.scalars(sql.select(_CHECKS.c.run_id).where(*_unevaluated(assets)).distinct()))


def drop_unevaluated_checks(instance: dg.DagsterInstance, assets: Iterable[str], run_id: str) -> None:
    """Those that the run planned and never reached would show as failed, if the run fails."""
    with _storage(instance).index_connection() as database:
        database.execute(sql.delete(_CHECKS).where(*_unevaluated(assets), _CHECKS.c.run_id == run_id))


def record_fault(
    context: dg.AssetExecutionContext | dg.OpExecutionContext, fault: dg.AssetMaterialization
) -> None:
    """A partition shows only a materialisation's metadata, and is red if a failed run planned it later."""
    context.instance.report_runless_asset_event(fault)
    data = AssetMaterializationPlannedData(fault.asset_key, fault.partition)
    step = fault.asset_key.to_user_string()
    event = dg.DagsterEvent.build_asset_materialization_planned_event(context.job_name, step, data)
    context.instance.report_dagster_event(event, context.run.run_id, logging.DEBUG)


def check_target(instance: dg.DagsterInstance, asset: str, key: str) -> CheckTarget | None:
    """A partition shows a check's result only if that names its newest materialisation."""
    record = _newest_record(instance, asset, [key])
    return record and CheckTarget(
        storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
    )


def plans(instance: dg.DagsterInstance, assets: Iterable[str]) -> list[Entry]:
    """Each run that planned to materialise one of the assets, with or without partitions."""
    names = {_column_value(name): name for name in assets}
    planned = sql.select(*_identity(_EVENTS)).where(_EVENTS.c.asset_key.in_(names), _IS_PLAN).distinct()
    with _storage(instance).index_connection() as database:
        return [
            Entry(names[row.asset_key], row.partition, row.run_id, None) for row in database.execute(planned)
        ]


def drop_plans(instance: dg.DagsterInstance, dropped: Collection[Entry]) -> None:
    """The page of a whole asset is red if the last run to plan it failed, whatever that run failed at."""
    if values := [{"a": _column_value(one.asset), "r": one.run_id} for one in dropped]:
        own = (_EVENTS.c.asset_key == sql.bindparam("a"), _EVENTS.c.run_id == sql.bindparam("r"), _IS_PLAN)
        with _storage(instance).index_transaction() as database:
            database.execute(sql.update(_EVENTS).where(*own).values(asset_key=None), values)


def set_overview(instance: dg.DagsterInstance, asset: str, live: list[str], red: list[str]) -> None:
    """The page of a whole asset shows one event. Make it a red partition's, or else the newest in force."""
    newest, fault = (_newest_record(instance, asset, keys) for keys in (live, red))
    if newest and fault:
        # It keeps the newest's number, from which Dagster tells what has changed since.
        newest = newest._replace(event_log_entry=fault.event_log_entry)
    _update_assets(instance, [asset], last_materialization=newest and dg.serialize_value(newest))


def bring_failed_checks_forward(instance: dg.DagsterInstance, assets: Iterable[str]) -> None:
    """A check's own colour is that of its last row, whichever partition that is of."""
    newest_id = sql.func.max(_CHECKS.c.id)
    newest_failed_id = sql.func.max(sql.case((_CHECKS.c.execution_status == "FAILED", _CHECKS.c.id)))
    hidden = (
        sql.select(newest_failed_id)
        .where(_CHECKS.c.asset_key.in_(map(_column_value, assets)), _CHECKS.c.partition.is_not(None))
        .group_by(_CHECKS.c.asset_key, _CHECKS.c.check_name)
        .having(newest_failed_id < newest_id)
    )
    with _storage(instance).index_transaction() as database:
        for row in database.execute(sql.select(_CHECKS).where(_CHECKS.c.id.in_(hidden))).mappings().all():
            database.execute(sql.delete(_CHECKS).where(_CHECKS.c.id == row["id"]))
            database.execute(sql.insert(_CHECKS).values({key: row[key] for key in row if key != "id"}))


def last_failure(instance: dg.DagsterInstance, asset: str, check: str) -> int | None:
    own = _CHECKS.c.asset_key == _column_value(asset), _CHECKS.c.check_name == check
    with _storage(instance).index_connection() as database:
        return database.scalar(
            sql.select(sql.func.max(_CHECKS.c.id)).where(*own, _CHECKS.c.execution_status == "FAILED")
        )


def _newest_record(instance: dg.DagsterInstance, asset: str, keys: list[str]) -> dg.EventLogRecord | None:
    wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=keys)
    return next(iter(instance.fetch_materializations(wanted, limit=1).records), None) if keys else None


def _update_assets(instance: dg.DagsterInstance, assets: Iterable[str], **values: object) -> None:
    named = AssetKeyTable.c.asset_key.in_(map(_column_value, assets))
    with _storage(instance).index_connection() as database:
        database.execute(sql.update(AssetKeyTable).where(named).values(values))


def _unevaluated(assets: Iterable[str]) -> list[sql.ColumnElement[bool]]:
    return [_CHECKS.c.asset_key.in_(map(_column_value, assets)), _CHECKS.c.execution_status == "PLANNED"]


def _identity(table: sql.Table) -> list[sql.Column[str]]:
    return [table.c.asset_key, table.c.partition, table.c.run_id]


def _column_value(asset: str) -> str:
    return dg.AssetKey(asset).to_string()


def _storage(instance: dg.DagsterInstance) -> SqlEventLogStorage:
    return cast("SqlEventLogStorage", instance.event_log_storage)
