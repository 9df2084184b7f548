"""Nested tables of settings, taken key by key."""

from collections.abc import Mapping
from typing import Any

Key = tuple[str, ...]


def flattened(table: Mapping[str, Any]) -> dict[Key, Any]:
    flat: dict[Key, Any] = {}
    for name, value in table.items():
        if isinstance(value, Mapping):
            flat |= {(name, *key): inner for key, inner in flattened(value).items()}
        else:
            flat[name,] = value
    return flat


def nested(flat: Mapping[Key, Any]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for (*path, name), value in flat.items():
        inner = table
        for part in path:
            inner = inner.setdefault(part, {})
        inner[name] = value
    return table


def laid_over(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base`, with only the keys that `changes` names replaced, at any depth."""
    return dict(base) | {
        name: laid_over(base[name], value)
        if isinstance(value, Mapping) and isinstance(base.get(name), Mapping)
        else value
        for name, value in changes.items()
    }
