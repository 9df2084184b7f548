"""One adopted recipe, with the evidence that it was adopted on."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic import Field

from cvn_assets.evaluation.results import HEADLINE
from cvn_assets.settings.base import Section
from cvn_assets.settings.dataset import Rows, Weights
from cvn_assets.settings.study import Settings
from cvn_assets.settings.tables import flattened
from cvn_assets.settings.training import (
    CalibrationMethod,
    LearnerName,
    Loss,
    Recipe,
    Trees,
    Tuning,
)


class Adoption(Section):
    """The parts of the recipe lie side by side, as format 1 laid those that it had."""

    variant: str
    loss: Loss
    calibration: CalibrationMethod
    trees: Trees
    tuning: Tuning
    """Each cell tuned its own trees from `trees`, so what was judged is this search, not one result of it."""
    learner: LearnerName = "xgboost"
    pooled: bool = False
    weights: Weights = Field(default_factory=Weights)
    rows: Rows | None = None
    """None where format 1 did not record them. They were then always the study's."""
    has_own_rows: bool = False
    """Whether its label or features are not those that its study set for all variants."""
    locked_at: datetime
    forced: bool
    synthetic: bool
    evidence: dict[str, Any]

    def recipe(self, study: Rows) -> Recipe:
        """The study's rows stand in only for those that were not recorded."""
        parts = {name: value for name, value in self if name in Recipe.model_fields}
        return Recipe.checked(
            {**parts, **dict(self.rows or study), "calibration": {"method": self.calibration}}
        )

    def __str__(self) -> str:
        return f"{self.variant} ({describe_recipe(self.recipe(Rows()))})"


def parts_of(recipe: Recipe) -> dict[str, Any]:
    """As an `Adoption` holds them."""
    parts = {name: value for name, value in recipe if name not in Rows.model_fields}
    return parts | {"rows": recipe.rows, "calibration": recipe.calibration.method}


def has_own_rows(recipe: Recipe, settings: Settings) -> bool:
    return (recipe.features, recipe.label) != (settings.features, settings.label)


def describe_recipe(recipe: Recipe) -> str:
    core = f"{recipe.loss.description}; calibration {recipe.calibration.method}"
    return ", ".join([core, *describe_choices(recipe)])


def describe_choices(recipe: Recipe) -> list[str]:
    """Its settings that are not the default, but for the loss, the calibration and the trees."""
    others = recipe.model_dump(mode="json", exclude={"loss", "calibration", "trees"}, exclude_defaults=True)
    return [
        f"{'.'.join(key)} {' '.join(value) if isinstance(value, list) else value}".removesuffix(" True")
        for key, value in flattened(others).items()
    ]


def evidence_of(decision: Mapping[str, Any], variant: str) -> dict[str, Any]:
    """What a decision says of one model. It is plain data, as the decision may be an earlier release's."""
    return {
        "cells": len(decision["cells"]),
        **{key: decision.get(key) for key in (*sorted(HEADLINE), "baseline", "missing")},
        "metric": decision.get("metric", "f1"),
        "is_profitable": variant in decision.get("profitable", ()),
        "variant": next((one for one in decision["variants"] if one["variant"] == variant), None),
    }
