"""Questions to Dagster's history: what it has recorded, and what is still under way."""

import dagster as dg

from cvn_assets.pipeline.sources import Market, Source
from cvn_assets.runtime.assets.forensics import FINGERPRINT, VERDICT
from cvn_assets.runtime.recovery import UNFINISHED
from cvn_assets.store.artefact import Artefact
from cvn_assets.store.home import key_of

_DATA_VERSION_TAG = "dagster/data_version"


def is_recorded(instance: dg.DagsterInstance, asset: str, partition: str | None, stored: Artefact) -> bool:
    """Whether the work is stored and Dagster shows it too. A kill or a new database can part the two."""
    records = instance.fetch_materializations(_latest(asset, partition), limit=1).records
    tags = records and records[0].asset_materialization and records[0].asset_materialization.tags
    return bool(tags and tags.get(_DATA_VERSION_TAG) == stored.fingerprint) and stored.is_current()


def is_recorded_as_blocked(instance: dg.DagsterInstance, partition: str, verdict: Artefact) -> bool:
    """Whether the last word on a cell's verdict is the one that blocked it."""
    observed = instance.fetch_observations(_latest(VERDICT, partition), limit=1).records
    cleared = instance.fetch_materializations(_latest(VERDICT, partition), limit=1).records
    if not observed or (cleared and cleared[0].storage_id > observed[0].storage_id):
        return False
    observation = observed[0].asset_observation
    return observation is not None and observation.metadata[FINGERPRINT].value == verdict.fingerprint


def unrecorded_candles(instance: dg.DagsterInstance, source: Source) -> dict[str, Artefact]:
    """The candles that are new or changed, by partition key."""
    if not isinstance(source, Market):
        return {}
    expected = {key_of(crypto): source.expected_candles(crypto) for crypto in source.cryptos}
    return {
        key: stored for key, stored in expected.items() if not is_recorded(instance, "candles", key, stored)
    }


def _latest(asset: str, partition: str | None) -> dg.AssetRecordsFilter:
    return dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[partition] if partition else None)


def active_backfills(instance: dg.DagsterInstance) -> set[str]:
    """Between its runs a backfill has none in progress, so it is asked directly."""
    recent = instance.get_backfills(limit=50)
    return {
        backfill.backfill_id for backfill in recent if backfill.status.value in ("REQUESTED", "CANCELING")
    }


def is_busy(instance: dg.DagsterInstance) -> bool:
    return bool(instance.get_runs(dg.RunsFilter(statuses=UNFINISHED), limit=1) or active_backfills(instance))
