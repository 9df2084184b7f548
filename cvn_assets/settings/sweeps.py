"""Sweeps: a list in the place of a value makes one variant for each of its values."""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Any

from cvn_assets.settings.tables import Key, flattened, nested
from cvn_assets.settings.training import Loss

_TAKE_LISTS = {("features", key) for key in ("market", "timeframes", "drop", "keep")}
"""Only a list of lists sweeps these."""


def sweep_size(table: Mapping[str, Any]) -> int:
    return prod(map(len, swept(table).values()))


def swept(table: Mapping[str, Any]) -> dict[Key, list[Any]]:
    return {
        key: value
        for key, value in flattened(table).items()
        if isinstance(value, list) and (key not in _TAKE_LISTS or any(isinstance(one, list) for one in value))
    }


def sweep_points(stem: str, table: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """A name and a table for each combination of the lists."""
    # Gamma is named before alpha, wherever they stand, and the other keys in the order given.
    lists = dict(sorted(swept(table).items(), key=lambda item: _rank(item[0])))
    for values in product(*lists.values()):
        point = dict(zip(lists, values, strict=True))
        suffix = "".join(f"_{key[-1]}_{_spelt(value)}" for key, value in point.items())
        yield stem + re.sub(r"\W", "_", suffix.lower()), nested(flattened(table) | point)


def _rank(key: Key) -> int:
    first = list(Loss.model_fields)
    return first.index(key[0]) if key[0] in first else len(first)


def _spelt(value: object) -> str:
    return "_".join(map(str, value)) or "none" if isinstance(value, list) else str(value)
