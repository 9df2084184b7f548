"""The crypto × fold grid. Both sides are dynamic, so new files need no new code."""

from collections.abc import Sequence

import dagster as dg

from cvn_assets.store.home import Cell, crypto_of, key_of

CRYPTOS = dg.DynamicPartitionsDefinition(name="crypto")
FOLDS = dg.DynamicPartitionsDefinition(name="fold")
CELLS = dg.MultiPartitionsDefinition({"crypto": CRYPTOS, "fold": FOLDS})


def partition_key(cell: Cell) -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey({"crypto": key_of(cell.crypto), "fold": str(cell.fold)})


def cell_of(key: str) -> Cell:
    crypto, fold = key.split("|")
    return Cell(crypto_of(crypto), int(fold))


def sync_partitions(instance: dg.DagsterInstance, cells: Sequence[Cell]) -> None:
    """Make the grid hold exactly the cryptos and folds of `cells`."""
    wanted = {
        "crypto": sorted({key_of(cell.crypto) for cell in cells}),
        "fold": [str(fold) for fold in sorted({cell.fold for cell in cells})],
    }
    for name, keys in wanted.items():
        present = set(instance.get_dynamic_partitions(name))
        if added := [key for key in keys if key not in present]:
            instance.add_dynamic_partitions(name, added)
        for key in present.difference(keys):
            instance.delete_dynamic_partition(name, key)


def describe_partition(key: str | None) -> str | None:
    """A cell's or a crypto's name, as the user wrote it."""
    return key and (str(cell_of(key)) if "|" in key else crypto_of(key))
