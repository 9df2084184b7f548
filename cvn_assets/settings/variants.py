"""From the variants that a user writes to whole ones: each is its base, with what it names changed."""

import re
from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from cvn_assets.settings.base import Section
from cvn_assets.settings.dataset import Features, Label, Weights
from cvn_assets.settings.sweeps import sweep_points, sweep_size, swept
from cvn_assets.settings.tables import laid_over
from cvn_assets.settings.training import BASELINE, BUILT_IN_VARIANTS, LearnerName, Loss, Recipe, Trees

MAX_VARIANTS = 1_000

_FOCAL_DEFAULTS = {key: Loss.model_fields[key].default for key in ("gamma", "alpha")}
_SECTIONS: dict[str, type[Section]] = {
    "trees": Trees,
    "features": Features,
    "label": Label,
    "weights": Weights,
}
Table = Mapping[str, Any]


class Variant(Loss):
    """A loss, and the settings in which it differs from the study's, those of its base included."""

    base: str | None = None
    learner: LearnerName | None = None
    pooled: bool | None = None
    trees: dict[str, Any] = Field(default_factory=dict)
    features: dict[str, Any] = Field(default_factory=dict)
    label: dict[str, Any] = Field(default_factory=dict)
    weights: dict[str, Any] = Field(default_factory=dict)
    enabled: bool = True

    @model_validator(mode="after")
    def _changes_are_settings(self) -> Self:
        for name, changes in self.model_dump(include=set(_SECTIONS)).items():
            _SECTIONS[name].checked(changes, name)
        return self

    @property
    def loss(self) -> Loss:
        return Loss(**self.model_dump(include=set(Loss.model_fields)))

    def applied_to(self, study: Recipe) -> Recipe:
        changes = self.model_dump(include=set(Recipe.model_fields), exclude_none=True)
        return Recipe.checked({**laid_over(study.model_dump(), changes), "loss": self.loss})


def expand_variants(given: Table, baseline: str) -> dict[str, Table]:
    """The built-in five and the user's own, each laid over its base."""
    tables = {name: _as_table(name, fields) for name, fields in given.items()}
    sweeps = {name for name, table in tables.items() if swept(table)}
    count = sum(map(sweep_size, tables.values())) + len(BUILT_IN_VARIANTS.keys() - (tables.keys() - sweeps))
    if count > MAX_VARIANTS:
        raise ValueError(
            f"these make {count:,} variants, and the limit is {MAX_VARIANTS:,}; list fewer values"
        )
    named: dict[str, Table] = {}
    for stem, table in tables.items():
        for name, point in sweep_points(stem, {**BUILT_IN_VARIANTS.get(stem, {}), **table}):
            if name in named:
                raise ValueError(f"two variants are named {name!r}; rename one, or remove a repeated value")
            if not re.fullmatch(r"[a-z0-9_]{1,80}", name):
                raise ValueError(
                    f"the name {name!r} may hold only lower-case letters, digits and underscores, 80 at most"
                )
            named[name] = point
    return _on_their_bases({**BUILT_IN_VARIANTS, **named}, baseline)


def _as_table(name: str, fields: Any) -> Table:
    table = fields.model_dump() if isinstance(fields, Variant) else fields
    if not isinstance(table, Mapping) or not all(
        isinstance(table.get(key, {}), Mapping) for key in _SECTIONS
    ):
        raise ValueError(
            f"variant {name!r} must be a table of keys, such as gamma = 2 or trees.max_depth = 3"
        )
    if not sweep_size(table):
        raise ValueError(f"variant {name!r} has an empty list of values")
    return {key: value for key, value in table.items() if value is not None}


def _on_their_bases(named: Mapping[str, Table], baseline: str) -> dict[str, Table]:
    if baseline not in named:
        raise ValueError(f"gate.baseline is {baseline!r}, which is no variant; use one of {_some(named)}")
    # The baseline cannot rest on itself, so it and the bases under it rest on plain log loss.
    under_baseline = _lineage(baseline, {name: table.get("base") for name, table in named.items()})
    defaults = {name: BASELINE if name in under_baseline else baseline for name in named}
    bases = {
        name: table.get("base", None if name in BUILT_IN_VARIANTS else defaults[name])
        for name, table in named.items()
    }
    whole: dict[str, Table] = {}
    for name in named:
        for each in reversed(_lineage(name, bases)):
            if each not in whole:
                base = bases[each]
                whole[each] = _on_base(whole[base], base, named[each]) if base else named[each]
    return {name: whole[name] for name in named}


def _lineage(name: str, bases: Mapping[str, Any]) -> list[str]:
    """The variant, its base, and so on."""
    lineage = {name: None}
    while (base := bases[name]) is not None:
        if not isinstance(base, str) or base not in bases:
            raise ValueError(
                f"the base of {name!r} is {base!r}, which is no variant; use one of {_some(bases)}"
            )
        if base in lineage:
            raise ValueError(f"{base!r} rests on itself: {' → '.join([*lineage, base])}; change a base")
        lineage[name := base] = None
    return list(lineage)


def _on_base(base: Table, base_name: str, own: Table) -> Table:
    is_focal = any(base[key] != plain for key, plain in BUILT_IN_VARIANTS[BASELINE].items())
    focus = _FOCAL_DEFAULTS if _FOCAL_DEFAULTS.keys() & own.keys() and not is_focal else {}
    return laid_over({**base, **focus, "base": base_name, "enabled": True}, own)


def _some(names: Table) -> str:
    return ", ".join(list(names)[:20])
