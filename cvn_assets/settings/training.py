"""Settings that shape a model: the loss and its guardrails, trees, variants and calibration."""

import re
from collections.abc import Mapping
from itertools import product
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from cvn_assets.settings.base import Section

BASELINE = "none"

_Method = Literal["none", "isotonic", "platt", "temperature_scaling", "beta", "hybrid", "focal_inverse"]
CALIBRATIONS: tuple[_Method, ...] = get_args(_Method)
CalibrationMethod = Annotated[_Method, BeforeValidator(lambda name: "platt" if name == "sigmoid" else name)]


class Loss(Section):
    gamma: float = Field(default=2.0, ge=0, le=10)
    alpha: float = Field(default=0.25, ge=0, le=1)
    eps_buy: float = Field(default=0.0, ge=0, lt=0.5)
    eps_hold: float = Field(default=0.0, ge=0, lt=0.5)

    @property
    def is_log_loss(self) -> bool:
        return (self.gamma, self.alpha) == (0, 0.5)


class Trees(Section):
    max_depth: int = Field(default=4, ge=1, le=16)
    learning_rate: float = Field(default=0.05, gt=0, le=1)
    subsample: float = Field(default=0.8, gt=0, le=1)
    colsample_bytree: float = Field(default=0.5, gt=0, le=1)
    min_child_weight: float = Field(default=20.0, ge=0)
    reg_lambda: float = Field(default=1.0, ge=0)
    max_bin: int = Field(default=64, ge=2, le=1024)
    n_estimators: int = Field(default=400, ge=1, le=100_000)
    early_stopping_rounds: int = Field(default=30, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**31)

    @model_validator(mode="before")
    @classmethod
    def _refuse_class_weight(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and "scale_pos_weight" in given:
            raise ValueError("scale_pos_weight would weigh BUY a second time; set the loss's alpha instead")
        return given


class Variant(Loss):
    """A loss, and the tree settings in which it differs from the study's."""

    trees: dict[str, int | float] = Field(default_factory=dict)
    enabled: bool = True

    @model_validator(mode="after")
    def _overrides_are_tree_settings(self) -> Self:
        Trees.checked(self.trees, "trees")
        return self

    @property
    def loss(self) -> Loss:
        return Loss(**self.model_dump(include=set(Loss.model_fields)))


class Tuning(Section):
    trials: int = Field(default=0, ge=0, le=10_000)


class Calibration(Section):
    method: CalibrationMethod = "focal_inverse"


BUILT_IN_VARIANTS: Mapping[str, Mapping[str, float]] = {
    BASELINE: {"gamma": 0.0, "alpha": 0.5},
    "mild_focus": {"gamma": 1.0, "alpha": 0.25},
    "standard": {"gamma": 2.0, "alpha": 0.25},
    "aggressive_focus": {"gamma": 4.0, "alpha": 0.25},
    "class_balanced": {"gamma": 2.0, "alpha": 0.75},
}


def merge_variants(given: Any) -> Any:
    """Lay users' variants over the built-in five. A list of values makes one variant per value."""
    if not isinstance(given, Mapping):
        return given
    merged: dict[str, Any] = dict(BUILT_IN_VARIANTS)
    for name, fields in given.items():
        if not isinstance(fields, Mapping):
            merged[name] = fields
            continue
        swept = [key for key in Loss.model_fields if isinstance(fields.get(key), list)]
        if any(not fields[key] for key in swept):
            raise ValueError(f"variant '{name}' has an empty list of values")
        for values in product(*(fields[key] for key in swept)):
            point = dict(zip(swept, values, strict=True))
            suffix = "".join(f"_{key}_{value}" for key, value in point.items())
            merged[name + re.sub(r"\W", "_", suffix)] = {**BUILT_IN_VARIANTS.get(name, {}), **fields, **point}
    return merged


def check_variants(variants: dict[str, Variant]) -> dict[str, Variant]:
    """Refuse a set of variants that could not be compared with plain log loss."""
    if not (variants[BASELINE].is_log_loss and variants[BASELINE].enabled):
        raise ValueError(f"the baseline '{BASELINE}' must stay enabled, at gamma 0 and alpha 0.5")
    if sum(variant.enabled for variant in variants.values()) < 2:
        raise ValueError("enable at least one variant beside the baseline")
    for name, variant in variants.items():
        if not re.fullmatch(r"[a-z0-9_]{1,80}", name):
            raise ValueError(f"the name {name!r} may hold only lower-case letters, digits and underscores")
        if name != BASELINE and variant.is_log_loss:
            raise ValueError(f"'{name}' has gamma 0 and alpha 0.5, which is the baseline under another name")
    return variants
