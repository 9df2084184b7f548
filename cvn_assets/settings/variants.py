"""From the variants that a user writes to whole ones: each is the baseline, with what it names changed."""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Any

from cvn_assets.settings.training import BASELINE, BUILT_IN_VARIANTS, Loss, Variant

MAX_VARIANTS = 1_000

_FOCAL_DEFAULTS = {key: Loss.model_fields[key].default for key in ("gamma", "alpha")}


def merge_variants(given: Any) -> Any:
    """The built-in five with the user's changes to each, then the user's own, laid over the baseline."""
    if not isinstance(given, Mapping):
        return given
    tables = {name: _as_table(name, fields) for name, fields in given.items()}
    count = sum(prod(map(len, _lists(fields).values())) for fields in tables.values())
    count += sum(name not in tables or bool(_lists(tables[name])) for name in BUILT_IN_VARIANTS)
    if count > MAX_VARIANTS:
        raise ValueError(
            f"these make {count:,} variants, and the limit is {MAX_VARIANTS:,}; list fewer values"
        )
    named: dict[str, Mapping[str, Any]] = {}
    for stem, fields in tables.items():
        for name, point in _points(stem, fields):
            if name in named:
                raise ValueError(f"two variants are named {name!r}; rename one, or remove a repeated value")
            named[name] = {**BUILT_IN_VARIANTS.get(stem, {}), **fields, **point}
    named = {**BUILT_IN_VARIANTS, **named}
    return {
        name: fields if name in BUILT_IN_VARIANTS else _laid_over(named[BASELINE], fields)
        for name, fields in named.items()
    }


def check_variants(variants: dict[str, Variant]) -> dict[str, Variant]:
    """Refuse a set of variants that could not be compared with log loss."""
    if variants[BASELINE].is_focal or not variants[BASELINE].enabled:
        raise ValueError(f"the baseline '{BASELINE}' must stay enabled, at gamma 0 and alpha 0.5")
    if sum(variant.enabled for variant in variants.values()) < 2:
        raise ValueError("enable at least one variant beside the baseline")
    for name in variants:
        if not re.fullmatch(r"[a-z0-9_]{1,80}", name):
            raise ValueError(f"the name {name!r} may hold only lower-case letters, digits and underscores")
    return variants


def _as_table(name: str, fields: Any) -> Mapping[str, Any]:
    table = fields.model_dump() if isinstance(fields, Variant) else fields
    if not isinstance(table, Mapping) or not isinstance(table.get("trees", {}), Mapping):
        raise ValueError(
            f"variant {name!r} must be a table of keys, such as gamma = 2 or trees.max_depth = 3"
        )
    if not all(_lists(table).values()):
        raise ValueError(f"variant {name!r} has an empty list of values")
    return table


def _lists(fields: Mapping[str, Any]) -> dict[str, list[Any]]:
    return {key: fields[key] for key in Loss.model_fields if isinstance(fields.get(key), list)}


def _points(stem: str, fields: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """A name and the values for each combination of the lists."""
    lists = _lists(fields)
    for values in product(*lists.values()):
        point = dict(zip(lists, values, strict=True))
        yield stem + re.sub(r"\W", "_", "".join(f"_{key}_{value}" for key, value in point.items())), point


def _laid_over(baseline: Mapping[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    focus = _FOCAL_DEFAULTS if _FOCAL_DEFAULTS.keys() & fields.keys() else {}
    return {**baseline, **focus, **fields, "trees": {**baseline.get("trees", {}), **fields.get("trees", {})}}
