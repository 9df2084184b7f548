"""The crypto × fold grid. Both sides are dynamic, so new files need no new code."""

from collections.abc import Iterable

import dagster as dg

from cvn_assets.errors import InputError
from cvn_assets.pipeline.sources import Source
from cvn_assets.pipeline.stage import Scope, Stage
from cvn_assets.store.home import Cell, Partition, Pool, crypto_of, key_of

PARTITION_TAG = "dagster/partition"
CRYPTOS = dg.DynamicPartitionsDefinition(name="crypto")
FOLDS = dg.DynamicPartitionsDefinition(name="fold")
CELLS = dg.MultiPartitionsDefinition({"crypto": CRYPTOS, "fold": FOLDS})
PARTITIONS: dict[Scope, dg.PartitionsDefinition | None] = {
    "study": None,
    "crypto": CRYPTOS,
    "pool": FOLDS,
    "cell": CELLS,
}


def partition_key(partition: Partition) -> str | None:
    if isinstance(partition, Cell):
        return dg.MultiPartitionKey({"crypto": key_of(partition.crypto), "fold": str(partition.fold)})
    if isinstance(partition, Pool):
        return str(partition.fold)
    return partition and key_of(partition)


def partition_of(key: str | None, stages: Iterable[Stage]) -> Partition:
    """`stages` are those that work on it, which tell a pool from a crypto that is named by a number."""
    if key is None:
        return None
    if "|" in key:
        crypto, fold = key.split("|")
        return Cell(crypto_of(crypto), _fold_number(key, fold))
    return Pool(_fold_number(key, key)) if any(stage.scope == "pool" for stage in stages) else crypto_of(key)


def _fold_number(key: str, fold: str) -> int:
    if not fold.removeprefix("-").isdecimal():
        raise InputError(f"the partition {key} is no cell of the study: a fold is a number, not {fold!r}")
    return int(fold)


def sync_partitions(instance: dg.DagsterInstance, source: Source) -> None:
    """Make the grid hold exactly the source's cryptos and folds."""
    wanted = {
        "crypto": sorted(map(key_of, source.cryptos)),
        "fold": [str(fold) for fold in sorted({cell.fold for cell in source.cells})],
    }
    for name, keys in wanted.items():
        present = set(instance.get_dynamic_partitions(name))
        if added := [key for key in keys if key not in present]:
            instance.add_dynamic_partitions(name, added)
        for key in present.difference(keys):
            instance.delete_dynamic_partition(name, key)


def describe_partition(key: str | None, stages: Iterable[Stage]) -> str | None:
    """Its name, with the crypto's as the user wrote it. The key may be any text that a run was given."""
    prefix = "pooled fold " if any(stage.scope == "pool" for stage in stages) else ""
    return key and prefix + crypto_of(key.replace("|", " fold "))
